# The overlay names the Tenant.
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata: {name: main}
spec:
  displayName: Main
