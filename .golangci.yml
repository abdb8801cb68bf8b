version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - usestdlibvars
  settings:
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
      # The library has moved to another module. Only this package imports it.
      - path: activities/clients/git/gitlab/
        linters: [staticcheck]
        text: SA1019
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [pawl.dev/pawl]
