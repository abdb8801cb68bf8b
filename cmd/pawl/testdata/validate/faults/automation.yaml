apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: typos
spec:
  for:
    apiVersion: pawl.dev/v1alpha1
    kind: Cluster
    when: object.spec.tenant.name == 'a'
  serviceAccountName: typos
  steps:
    - name: note
      apply:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${object.metadata.name}", namespace: default}
        dta: {}
        data:
          app.properties: ${cluster.metadata.name}
          other: ${object.metadata.nmae}
    - name: homeless
      apply:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec: {replicas: "${size(object.metadata.name)}"}
      readyWhen: self.status.readyReplica > 0
    - name: call
      http:
        connectionRef: {name: api}
        look: {path: things}
    - name: follows-a-broken-step
      after: [call]
      wait: {duration: 1m}
    - name: greet
      apply:
        apiVersion: greeter.example.com/v1
        kind: Greeting
        metadata: {name: hello, namespace: default}
        spec: {mesage: hello}
