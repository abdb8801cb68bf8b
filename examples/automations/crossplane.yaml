# A database from Crossplane 2 for every namespace with the label example.com/database, and a Secret with its URL.
# PostgreSQLInstance is a composite resource of your own CompositeResourceDefinition, with `scope: Namespaced`.
# Its Composition must compose the Secret that spec.connectionSecretName names, with username, password, endpoint and port.
#
# The step has no onDelete, so a label that is removed or mistyped deletes no database. The run is held until the label
# matches again, or until someone runs `pawl confirm automationrun/NAME`.
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: database
spec:
  for:
    apiVersion: v1
    kind: Namespace
    selector: {matchExpressions: [{key: example.com/database, operator: In, values: [small, large]}]}
  serviceAccountName: database-automation
  steps:
    - name: database
      timeout: 1h
      readyWhen: >-
        ['Synced', 'Ready'].all(wanted, self.status.conditions.exists(c,
          c.type == wanted && c.status == 'True' &&
          c.?observedGeneration.orValue(self.metadata.generation) == self.metadata.generation))
      apply:
        apiVersion: database.example.com/v1alpha1
        kind: PostgreSQLInstance
        metadata: {name: main, namespace: "${object.metadata.name}"}
        spec:
          storageGB: "${object.metadata.labels['example.com/database'] == 'large' ? 200 : 20}"
          connectionSecretName: main-connection
    - name: connection
      after: [database]
      wait: {apiVersion: v1, kind: Secret, namespace: "${object.metadata.name}", name: main-connection}
    - name: url
      apply:
        apiVersion: v1
        kind: Secret
        metadata: {name: database-url, namespace: "${object.metadata.name}"}
        stringData:
          url: "postgres://${urlEncode(steps.connection.secrets.username)}:${urlEncode(steps.connection.secrets.password)}\
            @${steps.connection.secrets.endpoint}:${steps.connection.secrets.port}/app"
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: database-automation, namespace: pawl-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: database-automation}
rules:
  - {apiGroups: [database.example.com], resources: [postgresqlinstances], verbs: [get, create, patch, delete]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [main-connection], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [database-url], verbs: [get, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: database-automation}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: database-automation}
subjects: [{kind: ServiceAccount, name: database-automation, namespace: pawl-system}]
