# A Cluster for a real cluster to join as. docs/how-to/clusters.md goes on from here.
apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata:
  name: t-edge
---
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata:
  name: c-north
  labels: {site: edge}
spec:
  tenantRef: {name: t-edge}
  facts: {region: north}
