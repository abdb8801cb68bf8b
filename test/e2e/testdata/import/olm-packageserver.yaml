apiVersion: apps/v1
kind: Deployment
metadata:
  name: packageserver
  namespace: HOME
  labels: {olm.owner: packageserver, olm.owner.kind: ClusterServiceVersion}
spec:
  replicas: 0
  selector: {matchLabels: {app: packageserver}}
  template:
    metadata: {labels: {app: packageserver}}
    spec:
      containers: [{name: packageserver, image: "registry.k8s.io/pause:3.10"}]
---
# Its Service does not exist, so the API server calls nothing.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.packages.operators.coreos.com
  labels: {olm.owner: packageserver, olm.owner.kind: ClusterServiceVersion}
spec:
  group: packages.operators.coreos.com
  version: v1
  groupPriorityMinimum: 2000
  versionPriority: 15
  service: {namespace: HOME, name: packageserver-service, port: 5443}
