# A tenant's own wish. It is carried out with the rights of the ServiceAccount, which the Tenant names as an owner.
apiVersion: pawl.dev/v1alpha1
kind: TenantResource
metadata:
  name: team-settings
  namespace: acme-web
spec:
  serviceAccount: {name: replicator}
  additionalResources:
    items:
      - |
        apiVersion: v1
        kind: ConfigMap
        data:
          greeting: Hello, {{name}}
