apiVersion: capsule.clastix.io/v1beta2
kind: Tenant
metadata: {name: TENANT, labels: {moved: TENANT}, finalizers: [controller.projectcapsule.dev/finalize]}
spec:
  owners:
    - {kind: User, name: alice}
    - {kind: ServiceAccount, name: "system:serviceaccount:TENANT-web:replicator", clusterRoles: [admin]}
  permissions: {matchOwners: [{matchLabels: {team: TENANT}}]}
  ingressOptions: {}
  networkPolicies:
    items: [{podSelector: {}, policyTypes: [Ingress]}]
status:
  size: 2
  conditions: []
  owners: [{kind: User, name: alice}, {kind: User, name: in-status, clusterRoles: [view]}]
---
apiVersion: capsule.clastix.io/v1beta2
kind: TenantOwner
metadata: {name: matched, labels: {team: TENANT}}
spec: {kind: User, name: matched}
---
apiVersion: capsule.clastix.io/v1beta2
kind: TenantOwner
metadata: {name: stranger}
spec: {kind: User, name: stranger}
---
apiVersion: capsule.clastix.io/v1beta2
kind: CapsuleConfiguration
metadata: {name: default}
spec: {users: [{kind: Group, name: projectcapsule.dev}]}
---
apiVersion: capsule.clastix.io/v1beta2
kind: GlobalTenantResource
metadata: {name: TENANT, finalizers: [controller.projectcapsule.dev/finalize]}
spec:
  tenantSelector: {matchLabels: {moved: TENANT}}
  resyncPeriod: 60s
  resources:
    - rawItems:
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: whereami}, data: {host: "{{namespace}}.{{tenant.name}}.example.com", script: "echo ${HOME}"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: capsule-namespace-provisioner}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capsule-namespace-provisioner}
subjects: [{kind: Group, name: projectcapsule.dev}]
---
apiVersion: trust.cert-manager.io/v1alpha1
kind: Bundle
metadata: {name: TENANT}
spec:
  sources: [{inLine: "ROOT"}]
  target:
    configMap: {key: roots.pem}
    namespaceSelector: {matchLabels: {trust: TENANT}}
# Then
apiVersion: v1
kind: Namespace
metadata:
  name: TENANT-web
  labels: {capsule.clastix.io/tenant: TENANT, trust: TENANT}
  OWNER(tenants.capsule.clastix.io/TENANT)
---
apiVersion: v1
kind: Namespace
metadata:
  name: TENANT-db
  labels: {capsule.clastix.io/tenant: TENANT, trust: TENANT}
  OWNER(tenants.capsule.clastix.io/TENANT)
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: replicator, namespace: TENANT-web}
---
apiVersion: capsule.clastix.io/v1beta2
kind: TenantResource
metadata: {name: logins, namespace: TENANT-web, finalizers: [controller.projectcapsule.dev/finalize]}
spec:
  serviceAccount: {name: replicator}
  resources:
    - rawItems: [{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: password-of-TENANT}}]
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: TENANT-web, labels: {projectcapsule.dev/created-by: replications}}
stringData: {password: password-of-TENANT}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: TENANT-db, labels: {projectcapsule.dev/created-by: replications}}
stringData: {password: password-of-TENANT}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capsule:managed:8f0c6f2a
  namespace: TENANT-web
  labels: {capsule.clastix.io/role-binding: 8f0c6f2a}
  OWNER(tenants.capsule.clastix.io/TENANT)
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects: [{kind: User, name: alice}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: capsule-TENANT-0
  namespace: TENANT-web
  OWNER(tenants.capsule.clastix.io/TENANT)
spec: {podSelector: {}, policyTypes: [Ingress]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: whereami
  namespace: TENANT-web
  labels: {projectcapsule.dev/created-by: replications}
  OWNER(globaltenantresources.capsule.clastix.io/TENANT)
data: {host: TENANT-web.TENANT.example.com, script: "echo ${HOME}"}
---
# Nothing adopts this one, so its end shows that the garbage collector has been by.
apiVersion: v1
kind: ConfigMap
metadata:
  name: collected
  namespace: TENANT-db
  OWNER(bundles.trust.cert-manager.io/TENANT)
# Then, by trust-manager
apiVersion: v1
kind: ConfigMap
metadata:
  name: TENANT
  namespace: TENANT-db
  labels: {trust.cert-manager.io/bundle: TENANT}
  OWNER(bundles.trust.cert-manager.io/TENANT)
data: {roots.pem: "ROOT"}
