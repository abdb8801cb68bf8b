version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - gocyclo
    - intrange
    - lll
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - usestdlibvars
  settings:
    # From the top: cmd, worker, trigger and workflows, activities, internal, api.
    depguard:
      rules:
        api:
          files: ["${base-path}/api/**"]
          deny:
            - {pkg: pawl.dev/pawl/, desc: other programs import the API}
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: pawl.dev/pawl/activities, desc: imports point downwards}
            - {pkg: pawl.dev/pawl/workflows, desc: imports point downwards}
            - {pkg: pawl.dev/pawl/trigger, desc: imports point downwards}
            - {pkg: pawl.dev/pawl/worker, desc: imports point downwards}
        activities:
          files: ["${base-path}/activities/**", "!$test"]
          deny:
            - {pkg: pawl.dev/pawl/workflows, desc: imports point downwards}
            - {pkg: pawl.dev/pawl/trigger, desc: imports point downwards}
            - {pkg: pawl.dev/pawl/worker, desc: imports point downwards}
        workflows:
          files: ["${base-path}/workflows/**", "!$test"]
          deny:
            - {pkg: pawl.dev/pawl/trigger, desc: imports point downwards}
            - {pkg: pawl.dev/pawl/worker, desc: imports point downwards}
            - {pkg: os, desc: a workflow must replay the same}
            - {pkg: net, desc: a workflow must replay the same}
            - {pkg: sync, desc: a workflow must replay the same}
            - {pkg: math/rand, desc: a workflow must replay the same}
            - {pkg: crypto/rand, desc: a workflow must replay the same}
        trigger:
          files: ["${base-path}/trigger/**", "!$test"]
          deny:
            - {pkg: pawl.dev/pawl/workflows, desc: imports point downwards}
            - {pkg: pawl.dev/pawl/worker, desc: imports point downwards}
        engine:
          files:
            - "${base-path}/internal/core/**"
            - "${base-path}/activities/clients/**"
            - "${base-path}/activities/engine/**"
            - "${base-path}/workflows/engine/**"
            - "${base-path}/trigger/*.go"
            - "!$test"
          deny:
            - {pkg: pawl.dev/pawl/internal/onboarding, desc: the engine knows no feature}
            - {pkg: pawl.dev/pawl/internal/replication, desc: the engine knows no feature}
            - {pkg: pawl.dev/pawl/internal/trust, desc: the engine knows no feature}
            - {pkg: pawl.dev/pawl/internal/matrix, desc: the engine knows no feature}
            - {pkg: pawl.dev/pawl/internal/automations, desc: the engine knows no feature}
            - {pkg: pawl.dev/pawl/internal/operators, desc: the engine knows no feature}
            - {pkg: pawl.dev/pawl/activities/onboarding, desc: the engine knows no feature}
            - {pkg: pawl.dev/pawl/activities/replication, desc: the engine knows no feature}
            - {pkg: pawl.dev/pawl/activities/trust, desc: the engine knows no feature}
            - {pkg: pawl.dev/pawl/activities/matrix, desc: the engine knows no feature}
            - {pkg: pawl.dev/pawl/activities/automations, desc: the engine knows no feature}
            - {pkg: pawl.dev/pawl/activities/operators, desc: the engine knows no feature}
    # workflowcheck does not follow the calls through engine.Runner.
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After)$', msg: a workflow has a clock of its own}
    lll:
      line-length: 120
      tab-width: 4
    gocyclo:
      min-complexity: 20
    errcheck:
      exclude-functions:
        # Progress and hints on a terminal, and replies to probes, have nowhere to report a failure.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        # These are closed after reading, or after their last write was checked.
        - (io.ReadCloser).Close
        - (*os.File).Close
    testifylint:
      disable:
        # A table of cases reports all that fail, not only the first.
        - require-error
  exclusions:
    rules:
      - path-except: ^workflows/
        linters: [forbidigo]
      # The engine's tasks are the words that workflows are written in.
      - path: ^workflows/
        linters: [revive, staticcheck]
        text: dot.imports
      # golines wraps the tests, but cannot split a manifest in a string. A marker must stay on one line.
      - path: ^test/|_test\.go$
        linters: [lll]
      - source: ^\s*// \+
        linters: [lll]
      # The library has moved to another module. Only this package imports it.
      - path: activities/clients/git/gitlab/
        linters: [staticcheck]
        text: SA1019
formatters:
  enable:
    - gofmt
    - goimports
    - golines
  settings:
    golines:
      max-len: 120
      tab-len: 4
      reformat-tags: false
    goimports:
      local-prefixes: [pawl.dev/pawl]
