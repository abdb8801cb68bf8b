apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: community, namespace: olm}
spec:
  sourceType: grpc
  image: registry.example.com/catalog:latest
  displayName: Community
  priority: -100
  secrets: [registry-login]
  grpcPodConfig: {securityContextConfig: restricted}
  updateStrategy: {registryPoll: {interval: 60m}}
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata: {name: databases, namespace: databases}
spec: {targetNamespaces: [shop], upgradeStrategy: Default}
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: my-etcd
  namespace: databases
  labels: {operators.coreos.com/etcd.databases: ""}
spec:
  name: etcd
  channel: stable
  source: community
  sourceNamespace: olm
  installPlanApproval: Manual
  startingCSV: etcdoperator.v0.9.0
  config: {env: [{name: API_TOKEN, value: hush-env}]}
status: {installedCSV: etcdoperator.v0.9.4}
---
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: etcdoperator.v0.9.4, namespace: databases}
spec: {version: 0.9.4-clusterwide}
---
apiVersion: olm.operatorframework.io/v1
kind: ClusterCatalog
metadata:
  name: ours
  labels: {olm.operatorframework.io/metadata.name: ours}
spec:
  availabilityMode: Available
  priority: 10
  source: {type: Image, image: {ref: "registry.example.com/ours:v4", pollIntervalMinutes: 10}}
---
apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata: {name: argocd}
spec:
  namespace: argocd
  serviceAccount: {name: installer}
  install: {preflight: {crdUpgradeSafety: {enforcement: None}}}
  config: {configType: Inline, inline: {watchNamespace: apps}}
  source:
    sourceType: Catalog
    catalog: {packageName: argocd-operator, version: ">=0.6", channels: [alpha], upgradeConstraintPolicy: SelfCertified}
status:
  install: {bundle: {name: argocd-operator.v0.8.0, version: 0.8.0}}
---
apiVersion: operators.operatorframework.io/v1alpha1
kind: Operator
metadata: {name: green}
spec: {packageName: kube-green, version: 0.5.x, upgradeConstraintPolicy: Enforce}
