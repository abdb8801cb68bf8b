apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: things.PACKAGE.example.com
  OF_CRD
spec:
  group: PACKAGE.example.com
  names: {kind: Thing, plural: things}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: string}}}}}]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: PACKAGE
  namespace: HOME
  labels: {MARKS}
  OWNER(INSTALLER)
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: PACKAGE
  namespace: HOME
  OWNER(INSTALLER)
data: {a: b, added: by a user}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: PACKAGE-old, labels: {MARKS}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: PACKAGE
  namespace: HOME
  labels: {MARKS}
  OWNER(INSTALLER)
spec:
  selector: {matchLabels: {app: PACKAGE}}
  template:
    metadata: {labels: {app: PACKAGE}}
    spec:
      serviceAccountName: PACKAGE
      containers: [{name: PACKAGE, image: "registry.k8s.io/pause:3.10", args: [v1.0.0]}]
