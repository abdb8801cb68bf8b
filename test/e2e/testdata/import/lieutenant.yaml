apiVersion: syn.tools/v1alpha1
kind: Tenant
metadata: {name: TENANT, namespace: pawl-system}
spec:
  displayName: Moved
  creationPolicy: Create
  gitRepoTemplate:
    apiSecretRef: {name: gitea}
    accessToken: {}
    path: catalogs
    repoName: TENANT
    creationPolicy: Create
    templateFiles: {common.yml: "", CLUSTER.yml: "classes:\n- TENANT.common\n", c-gone.yml: "{delete}"}
# Then
apiVersion: syn.tools/v1alpha1
kind: Cluster
metadata:
  name: CLUSTER
  namespace: pawl-system
  finalizers: [cluster.lieutenant.syn.tools, cluster.lieutenant.syn.tools/pipelines]
  OWNER(tenants.syn.tools/TENANT -n pawl-system)
spec:
  tenantRef: {name: TENANT}
  deletionPolicy: Delete
  gitRepoTemplate:
    apiSecretRef: {name: gitea}
    path: catalogs
    repoName: CLUSTER
    creationPolicy: Create
    generatedDeployKeys: {ci: {type: ssh-ed25519}}
    ciVariables: [{name: GH_PAT, value: VARIABLE}]
status:
  bootstrapToken: {token: BOOTSTRAP, tokenValid: true}
---
apiVersion: syn.tools/v1alpha1
kind: Cluster
metadata:
  name: EARLY
  namespace: pawl-system
  finalizers: [cluster.lieutenant.syn.tools]
  OWNER(tenants.syn.tools/TENANT -n pawl-system)
spec:
  tenantRef: {name: TENANT}
  gitRepoTemplate: {apiSecretRef: {}, repoType: auto}
status:
  bootstrapToken: {token: BOOTSTRAP, validUntil: "2099-01-01T00:00:00Z"}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: TENANT
  namespace: pawl-system
  labels: {app.kubernetes.io/managed-by: lieutenant}
  OWNER(tenants.syn.tools/TENANT -n pawl-system)
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: TENANT
  namespace: pawl-system
  labels: {app.kubernetes.io/managed-by: lieutenant}
  annotations: {kubernetes.io/service-account.name: TENANT}
  OWNER(tenants.syn.tools/TENANT -n pawl-system)
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: TENANT
  namespace: pawl-system
  OWNER(tenants.syn.tools/TENANT -n pawl-system)
rules: [{apiGroups: [syn.tools], resources: [tenants], resourceNames: [TENANT], verbs: [get]}]
# Then
apiVersion: syn.tools/v1alpha1
kind: GitRepo
metadata:
  name: CLUSTER
  namespace: pawl-system
  finalizers: [cluster.lieutenant.syn.tools]
  OWNER(clusters.syn.tools/CLUSTER -n pawl-system)
spec: {apiSecretRef: {name: gitea}, path: catalogs, repoName: CLUSTER, tenantRef: {name: TENANT}}
status: {phase: created, url: "ssh://git@localhost/catalogs/CLUSTER.git"}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: CLUSTER
  namespace: pawl-system
  OWNER(clusters.syn.tools/CLUSTER -n pawl-system)
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: CLUSTER
  namespace: pawl-system
  annotations: {kubernetes.io/service-account.name: CLUSTER}
  OWNER(clusters.syn.tools/CLUSTER -n pawl-system)
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: CLUSTER
  namespace: pawl-system
  OWNER(clusters.syn.tools/CLUSTER -n pawl-system)
rules: [{apiGroups: [syn.tools], resources: [clusters, clusters/status], resourceNames: [CLUSTER], verbs: [get, update, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: CLUSTER
  namespace: pawl-system
  OWNER(clusters.syn.tools/CLUSTER -n pawl-system)
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: CLUSTER}
subjects: [{kind: ServiceAccount, name: CLUSTER, namespace: pawl-system}]
---
# Before 1.24, Kubernetes made this token itself.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: EARLY
  namespace: pawl-system
  OWNER(clusters.syn.tools/EARLY -n pawl-system)
secrets: [{name: EARLY-token-x7k2p}]
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: EARLY-token-x7k2p
  namespace: pawl-system
  annotations: {kubernetes.io/service-account.name: EARLY}
# Then
apiVersion: v1
kind: Secret
metadata:
  name: CLUSTER-deploy-key-ci
  namespace: pawl-system
  OWNER(gitrepos.syn.tools/CLUSTER -n pawl-system)
data: {privateKey: PRIVATE}
stringData: {publicKey: PUBLIC}
