apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: no fixtures}
automation: everything
passes:
  - object: {metadata: {name: web}}
    now: 2027-01-04T09:00:00Z
    stalls: found
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: it feeds itself}
automation: counter
passes:
  - now: 2027-01-04T09:00:00Z
    found: {last: null}
    made: {next: [{data: {count: i}}]}
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: wrong value}
automation: counter
passes:
  - now: 2027-01-04T09:00:00Z
    found: {last: null}
    made:
      next:
        - data:
            count: "1"
    deleted: [ConfigMap default/count]
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: a write that is not named}
automation: counter
passes:
  - {now: 2027-01-04T09:00:00Z, found: {last: null}}
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: misspelt step}
automation: counter
passes:
  - found: {lats: null}
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: misspelt field}
automation: counter
passes:
  - maed: {}
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: bad object}
automation: everything
passes:
  - now: 2027-01-04T09:00:00Z
    object: {metadata: {name: web}, sepc: {}}
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: unknown Automation}
automation: nothing
passes: [{}]
