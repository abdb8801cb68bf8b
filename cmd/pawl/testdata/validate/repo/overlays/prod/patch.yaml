apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata: {name: main}
spec:
  tenantRef: {name: t-acme}
  tokenLifeTime: 1h
