apiVersion: capsule.clastix.io/v1beta2
kind: Tenant
metadata:
  name: oil
  labels: {energy: fossil}
spec:
  cordoned: false
  preventDeletion: true
  owners:
    - {kind: User, name: alice, proxySettings: [{kind: Nodes, operations: [List]}]}
    - {kind: Group, name: auditors, clusterRoles: [view]}
  additionalRoleBindings:
    - clusterRoleName: edit
      subjects: [{kind: Group, name: developers, apiGroup: rbac.authorization.k8s.io}]
  rules:
    - namespaceSelector: {matchLabels: {production: ""}}
      permissions:
        bindings: [{clusterRoleName: view, subjects: [{kind: Group, name: on-call}]}]
    - namespaceSelector: {matchLabels: {env: test}}
      permissions:
        bindings: [{clusterRoleName: admin, subjects: [{kind: Group, name: testers}]}]
  namespaceOptions: {quota: 3}
  nodeSelector: {gpu: ""}
  ingressOptions: {}
  networkPolicies:
    items: [{podSelector: {}, policyTypes: [Ingress]}]
  limitRanges: {}
  resourceQuotas:
    scope: Tenant
    items: [{hard: {pods: "10"}}]
  permissions: {matchOwners: [{matchLabels: {team: platform}}], allowOwnerPromotion: true}
status:
  size: 1
  state: Active
  namespaces: [oil-web]
  owners: [{kind: ServiceAccount, name: "system:serviceaccount:oil-web:promoted", clusterRoles: [capsule-namespace-deleter]}]
---
apiVersion: capsule.clastix.io/v1beta2
kind: TenantOwner
metadata: {name: platform, labels: {team: platform}}
spec: {kind: Group, name: platform, aggregate: true}
---
apiVersion: capsule.clastix.io/v1beta2
kind: GlobalTenantResource
metadata: {name: basics}
spec:
  tenantSelector: {matchLabels: {energy: fossil}}
  scope: Namespace
  resyncPeriod: 60s
  pruningOnDelete: false
  dependsOn: [{name: crds}]
  resources:
    - additionalMetadata: {labels: {tenant: "{{ tenant.name }}"}}
      rawItems:
        - apiVersion: v1
          kind: ConfigMap
          metadata: {name: whereami}
          data: {host: "{{namespace}}.example.com", script: "echo ${HOME}", alert: "{{ $labels.pod }}"}
    - namespaceSelector: {matchLabels: {pull: "true"}}
      namespacedItems:
        - {apiVersion: v1, kind: Secret, namespace: registry, selector: {matchLabels: {shared: "true"}}, optional: true}
        - {apiVersion: v1, kind: Secret, namespace: "{{tenant.name}}-system", name: own}
      generators: [{template: "kind: ConfigMap"}]
---
apiVersion: capsule.clastix.io/v1beta2
kind: TenantResource
metadata: {name: logins, namespace: oil-web}
spec:
  serviceAccount: {name: replicator}
  resyncPeriod: 10m
  resources:
    - rawItems:
        - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hush-login}}
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: database}, data: {url: "postgres://app:hush-url@db/app"}}
---
apiVersion: capsule.clastix.io/v1beta2
kind: CapsuleConfiguration
metadata: {name: default}
spec: {userGroups: [projectcapsule.dev], administrators: [{kind: User, name: root}]}
