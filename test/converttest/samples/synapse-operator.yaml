apiVersion: synapse.opdev.io/v1alpha1
kind: Synapse
metadata: {name: chat, namespace: matrix}
spec:
  createNewPostgreSQL: true
  isOpenshift: false
  homeserver:
    values: {serverName: chat.example.com, reportStats: false, enableRegistration: true}
status:
  state: RUNNING
  databaseConnectionInfo: {user: synapse, password: hush-postgres}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: chat, namespace: matrix}
spec:
  template:
    spec:
      containers: [{name: synapse, image: "matrixdotorg/synapse:v1.143.0"}]
---
apiVersion: synapse.opdev.io/v1alpha1
kind: Synapse
metadata: {name: own, namespace: matrix}
spec:
  homeserver:
    configMap: {name: homeserver, namespace: configs}
---
apiVersion: synapse.opdev.io/v1alpha1
kind: Heisenbridge
metadata: {name: libera, namespace: matrix, finalizers: [synapse.opdev.io/finalizer]}
spec:
  synapse: {name: chat}
  configMap: {name: ""}
  verboseLevel: 1
---
apiVersion: synapse.opdev.io/v1alpha1
kind: MautrixSignal
metadata: {name: signal, namespace: matrix}
spec:
  synapse: {name: chat, namespace: matrix}
