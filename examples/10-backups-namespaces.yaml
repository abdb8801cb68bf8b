# The Automation backups may write only here.
apiVersion: v1
kind: Namespace
metadata: {name: backups}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: backups, namespace: pawl-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: automation-backups, namespace: backups}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: backups, namespace: pawl-system}]
