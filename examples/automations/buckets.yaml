# A bucket for each region in a Cluster's fact, as in `regions: eu-west-1, us-east-2`. Crossplane makes the buckets.
# The bucket of a region that leaves the fact waits for `pawl confirm`, because it holds data.
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata: {name: buckets}
spec:
  for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, when: has(object.spec.facts) && has(object.spec.facts.regions)}
  serviceAccountName: buckets-automation
  steps:
    - name: buckets
      forEach: object.spec.facts.regions.split(',').map(r, r.trim()).filter(r, r != '')
      apply:
        apiVersion: s3.aws.upbound.io/v1beta1
        kind: Bucket
        metadata: {name: "${object.metadata.name}-backup-${item}"}
        spec: {forProvider: {region: "${item}"}}
      readyWhen: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    - name: list
      apply:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${object.metadata.name}-buckets", namespace: default}
        data: {buckets: "${steps.buckets.map(b, b.object.metadata.name).join(' ')}"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: buckets-automation}
rules:
  - {apiGroups: [s3.aws.upbound.io], resources: [buckets], verbs: [get, create, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: buckets-automation}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: buckets-automation}
subjects: [{kind: ServiceAccount, name: buckets-automation, namespace: pawl-system}]
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: buckets-automation, namespace: pawl-system}}
