apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata:
  name: t-acme
spec:
  displayName: Acme Corp.
