apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: an entry that follows its Cluster}
automation: fleet-entry
passes:
  - object:
      metadata: {name: c-prod}
      spec: {tenantRef: {name: t-acme}, facts: {fleet: "true"}}
    made:
      entry:
        - entry: {at: [clusters, c-prod], value: {tenant: t-acme, region: unknown}}
  - object: {spec: {facts: {region: north}}}
    made:
      entry:
        - entry: {value: {tenant: t-acme, region: north}}
undo:
  deleted: [entry clusters.c-prod of file clusters.yaml in repo catalogs/fleet]
