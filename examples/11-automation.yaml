# Every Cluster on AWS gets a backup password in Vault, and a ConfigMap that says where.
# In production that waits for `pawl approve cluster/NAME`.
# The password outlives the Cluster and this Automation, and is the same when either is applied again.
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: backups
spec:
  for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, when: "object.spec.?facts.?cloud.orValue('') == 'aws'"}
  serviceAccountName: backups
  steps:
    - name: password
      vaultSecret: {path: "${object.spec.tenantRef.name}/${object.metadata.name}/backup", generate: [password]}
    - name: signoff
      when: "object.spec.facts.?env.orValue('') == 'prod'"
      approval: {timeout: 72h}
    - name: schedule
      after: [signoff]
      apply:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${object.metadata.name}-backup", namespace: backups}
        data: {vaultPath: "${steps.password.path}"}
