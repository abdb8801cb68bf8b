apiVersion: v1
kind: Namespace
metadata: {name: acme-a, labels: {pawl.dev/tenant: acme}}
---
apiVersion: v1
kind: Namespace
metadata: {name: stray}
---
apiVersion: v1
kind: Secret
metadata: {name: git, namespace: pawl-system, labels: {shared: 'yes'}}
---
apiVersion: v1
kind: Secret
metadata: {name: password, namespace: pawl-system, labels: {shared: 'yes'}}
---
apiVersion: v1
kind: Secret
metadata: {name: database, namespace: acme-a, labels: {shared: 'yes'}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: roots, namespace: pawl-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config, namespace: acme-a}
---
apiVersion: pawl.dev/v1alpha1
kind: TenantTemplate
metadata: {name: default, generation: 1}
spec: {gitRepoRevision: main}
---
apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata: {name: acme, generation: 1}
spec:
  gitRepoTemplate: {apiSecretRef: {name: git}, path: acme, repoName: acme}
  clusterTemplate: {displayName: "{{ .Name }} of Acme"}
  additionalResources:
    copyFrom: [{kind: Secret, name: password}]
status:
  replication:
    observedGeneration: 1
    conditions: [{type: Ready, status: "True", reason: Succeeded, message: Up to date}]
---
apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata: {name: leaving, generation: 1, deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [pawl.dev/teardown]}
spec: {}
---
apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata: {name: left, generation: 1, deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [pawl.dev/teardown]}
spec: {}
---
apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata:
  name: protected
  generation: 1
  deletionTimestamp: "2026-01-01T00:00:00Z"
  finalizers: [pawl.dev/teardown]
  annotations: {pawl.dev/protected-delete: 'true'}
spec: {}
---
apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata: {name: suspended, generation: 1}
spec: {suspend: true}
---
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata: {name: prod, generation: 1, annotations: {pawl.dev/replay: once, pawl.dev/rotate: once}}
spec:
  tenantRef: {name: acme}
  gitRepoTemplate: {apiSecretRef: {name: git}, path: acme, repoName: prod}
  secrets: [{path: db, fromSecret: {name: password}}, {path: lost, fromSecret: {name: absent}}]
---
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata: {name: deleted, generation: 1, deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [pawl.dev/teardown]}
spec: {tenantRef: {name: acme}, gitRepoTemplate: {apiSecretRef: {name: git}, path: acme, repoName: deleted}}
---
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata: {name: last, generation: 1}
spec: {tenantRef: {name: leaving}, enableCompilePipeline: true}
---
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata: {name: orphan, generation: 1}
spec: {tenantRef: {name: absent}}
---
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata: {name: suspended, generation: 1}
spec: {tenantRef: {name: acme}, suspend: true}
---
apiVersion: pawl.dev/v1alpha1
kind: GitRepo
metadata: {name: docs, generation: 1}
spec: {tenantRef: {name: acme}, apiSecretRef: {name: git}, path: acme, repoName: docs}
---
apiVersion: pawl.dev/v1alpha1
kind: TenantResource
metadata: {name: new, namespace: acme-a, generation: 1}
spec:
  additionalResources:
    copyFrom: [{kind: ConfigMap, name: config}]
---
apiVersion: pawl.dev/v1alpha1
kind: TenantResource
metadata: {name: reported, namespace: acme-a, generation: 1}
spec:
  additionalResources:
    copyFrom: [{kind: ConfigMap, name: config}]
status: {observedGeneration: 1}
---
apiVersion: pawl.dev/v1alpha1
kind: TenantResource
metadata: {name: outside, namespace: stray, generation: 1}
spec:
  additionalResources:
    copyFrom: [{kind: ConfigMap, name: config}]
---
apiVersion: pawl.dev/v1alpha1
kind: GlobalTenantResource
metadata: {name: shared, generation: 1, annotations: {pawl.dev/protected-delete: 'true'}}
spec:
  deletionPolicy: Delete
  additionalResources:
    copyFrom: [{kind: Secret, selector: {matchLabels: {shared: 'yes'}}}]
    items: [{apiVersion: example.com/v1, kind: Unserved, metadata: {name: a}}]
---
apiVersion: pawl.dev/v1alpha1
kind: GlobalTenantResource
metadata: {name: deleted, generation: 1, deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [pawl.dev/teardown]}
spec: {}
---
apiVersion: pawl.dev/v1alpha1
kind: Bundle
metadata: {name: trust, generation: 1}
spec:
  sources: [{configMap: {name: roots, key: ca.pem}}, {useDefaultCAs: true}]
  target: {configMap: {key: ca.pem}}
---
apiVersion: pawl.dev/v1alpha1
kind: Synapse
metadata: {name: chat, namespace: acme-a, generation: 1, annotations: {pawl.dev/protected-delete: 'true'}}
spec:
  homeserver: {configMap: {name: config}}
  database: {secretRef: {name: database}}
status:
  bridges: [{kind: Heisenbridge, name: irc, state: Registered}]
---
apiVersion: pawl.dev/v1alpha1
kind: Heisenbridge
metadata: {name: irc, namespace: acme-a, generation: 1}
spec: {synapse: {name: chat}, configMap: {name: config}}
status: {registration: abc}
---
apiVersion: pawl.dev/v1alpha1
kind: MautrixSignal
metadata:
  name: signal
  namespace: acme-a
  generation: 1
  deletionTimestamp: "2026-01-01T00:00:00Z"
  finalizers: [pawl.dev/teardown]
spec: {synapse: {name: chat}}
---
apiVersion: pawl.dev/v1alpha1
kind: Bridge
metadata: {name: lonely, namespace: acme-a, generation: 1}
spec: {synapse: {name: absent}}
---
apiVersion: pawl.dev/v1alpha1
kind: Catalog
metadata: {name: stock, generation: 1}
spec: {source: {configMap: {name: roots}}}
status: {fingerprint: old, content: {}}
---
apiVersion: pawl.dev/v1alpha1
kind: Operator
metadata: {name: keeper, generation: 1}
spec: {packageName: base}
status: {bundles: [{package: app, installedVersion: 1.0.0}]}
---
apiVersion: pawl.dev/v1alpha1
kind: Operator
metadata: {name: user, generation: 1}
spec: {packageName: base}
---
apiVersion: pawl.dev/v1alpha1
kind: Operator
metadata: {name: deleted, generation: 1, deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [pawl.dev/teardown]}
spec: {packageName: base}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pawl-resolution, namespace: pawl-system, labels: {pawl.dev/managed-as: operator-record}}
data:
  record.json: |
    {"question": "old", "choices": {"base": {"package": "base", "name": "base.v2", "from": "base.v0"}}, "verdicts": [
      {"operator": "keeper", "asked": "ASKED", "packages": ["app", "base"]},
      {"operator": "user", "asked": "ASKED", "packages": ["base"]}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pawl-package.base, namespace: pawl-system, labels: {pawl.dev/managed-as: operator-record}}
data:
  record.json: |
    {"users": [{"name": "keeper", "requests": true}, {"name": "user"}], "ready": true,
     "current": {"package": "base", "name": "base.v1"}, "settled": {"package": "base", "name": "base.v1"}}
---
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata: {name: labels, generation: 1, annotations: {pawl.dev/teardown: confirmed}}
spec: {for: {apiVersion: v1, kind: Namespace}}
---
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata: {name: suspended, generation: 1}
spec: {suspend: true, for: {apiVersion: example.com/v1, kind: Unserved}}
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationRun
metadata: {name: of-cluster, generation: 1}
spec: {automation: labels, object: {group: pawl.dev, kind: Cluster, name: prod}}
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationRun
metadata:
  name: held
  generation: 1
  deletionTimestamp: "2026-01-01T00:00:00Z"
  finalizers: [pawl.dev/teardown]
  annotations: {pawl.dev/teardown: held/held}
spec: {automation: labels, object: {kind: ConfigMap, namespace: acme-a, name: config}}
