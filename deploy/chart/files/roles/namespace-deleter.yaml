# Bound in a namespace, as one of an owner's clusterRoles, this allows deleting that namespace and no other.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl:namespace-deleter
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [delete]
