# Each Cluster with the label example.com/database=managed gets a password that changes every 30 days.
# `pawl rotate --secret TENANT/CLUSTER/database` changes it now.
apiVersion: v1
kind: Namespace
metadata: {name: databases}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: rotating-password, namespace: databases}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: rotating-password, namespace: pawl-system}]
---
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: rotating-password
spec:
  for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, selector: {matchLabels: {example.com/database: managed}}}
  serviceAccountName: rotating-password
  steps:
    - name: database
      vaultSecret:
        path: ${object.spec.tenantRef.name}/${object.metadata.name}/database
        generate: [password]
        rotateEvery: 30d
    - name: login
      onDelete: Delete # Vault keeps the password.
      apply:
        apiVersion: v1
        kind: Secret
        metadata:
          name: ${object.metadata.name}-login
          namespace: databases
          annotations: {example.com/rotated-at: "${steps.database.rotatedAt}"} # In a pod template, it restarts the pods.
        stringData:
          password: ${steps.database.secrets.password}
          previous: ${steps.database.secrets['password.previous']} # Accept it too, until all clients have the new one.
