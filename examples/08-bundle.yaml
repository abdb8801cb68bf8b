# The public roots of the system, in each namespace of the Tenant.
apiVersion: pawl.dev/v1alpha1
kind: Bundle
metadata:
  name: public-roots
spec:
  sources:
    - useDefaultCAs: true
  filterExpiredCertificates: true
  target:
    configMap: {key: ca-certificates.crt}
    namespaceSelector:
      matchLabels: {pawl.dev/tenant: t-acme}
