# Whoever may edit a namespace may already act as its ServiceAccounts, which is all that a TenantResource does.
# Viewers get nothing, because a spec can hold Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl:tenant-resources
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [pawl.dev]
    resources: [tenantresources]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
