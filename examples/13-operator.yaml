# postcard depends on greeter, which is installed first.
apiVersion: pawl.dev/v1alpha1
kind: Operator
metadata:
  name: postcard
spec:
  packageName: postcard
  channel: stable
  version: ">=0.1.0"
  installNamespace: operators
