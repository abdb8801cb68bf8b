apiVersion: v1
kind: Namespace
metadata: {name: HOME}
---
apiVersion: olm.operatorframework.io/v1
kind: ClusterCatalog
metadata: {name: HOME, labels: {scene: SCENE}}
spec:
  source: {type: Image, image: {ref: "IMAGE"}}
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata: {name: all, namespace: HOME}
spec: {upgradeStrategy: Default}
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: SUBSCRIBED, namespace: HOME, labels: {scene: SCENE}}
spec: {name: SUBSCRIBED, channel: stable, source: HOME, sourceNamespace: olm, installPlanApproval: Manual}
status: {installedCSV: SUBSCRIBED.v1.0.0, lastUpdated: "2024-03-01T10:00:00Z"}
---
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: SUBSCRIBED.v1.0.0, namespace: HOME, finalizers: [operators.coreos.com/csv-cleanup]}
spec: {version: 1.0.0, displayName: SUBSCRIBED, install: {strategy: deployment}}
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: EARLY, namespace: HOME, labels: {scene: SCENE}}
spec: {name: EARLY, source: HOME, sourceNamespace: olm}
status: {installedCSV: EARLY.v1.0.0, lastUpdated: "2024-03-01T10:00:00Z"}
---
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: EARLY.v1.0.0, namespace: HOME, finalizers: [operators.coreos.com/csv-cleanup]}
spec:
  version: 1.0.0
  displayName: EARLY
  install: {strategy: deployment}
  # No OLM runs, so this reaches no CRD.
  webhookdefinitions:
    - {type: ConversionWebhook, generateName: convert, containerPort: 9443, admissionReviewVersions: [v1], sideEffects: None, conversionCRDs: [things.EARLY.example.com]}
---
apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata: {name: EXTENSION, labels: {scene: SCENE}, finalizers: [olm.operatorframework.io/cleanup-unpack-cache]}
spec:
  namespace: HOME
  source: {sourceType: Catalog, catalog: {packageName: EXTENSION}}
status:
  install: {bundle: {name: EXTENSION.v1.0.0, version: 1.0.0}}
