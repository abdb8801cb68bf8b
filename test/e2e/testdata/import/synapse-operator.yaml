apiVersion: synapse.opdev.io/v1alpha1
kind: Synapse
metadata: {name: chat, namespace: NAMESPACE}
spec:
  homeserver:
    values: {serverName: chat.test, reportStats: false}
---
apiVersion: synapse.opdev.io/v1alpha1
kind: Heisenbridge
metadata: {name: libera, namespace: NAMESPACE, finalizers: [synapse.opdev.io/finalizer]}
spec: {synapse: {name: chat}}
---
apiVersion: synapse.opdev.io/v1alpha1
kind: MautrixSignal
metadata: {name: signal, namespace: NAMESPACE, finalizers: [synapse.opdev.io/finalizer]}
spec: {synapse: {name: chat}}
# Then
apiVersion: v1
kind: ConfigMap
metadata:
  name: chat
  namespace: NAMESPACE
  OWNER(synapses.synapse.opdev.io/chat -n NAMESPACE)
data:
  homeserver.yaml: |
    server_name: chat.test
    report_stats: false
    listeners: [{port: 8008, type: http, bind_addresses: ["0.0.0.0"], resources: [{names: [client, federation]}]}]
    database: {name: sqlite3, args: {database: /data/homeserver.db}}
    media_store_path: /data/media_store
    signing_key_path: /data/chat.test.signing.key
    registration_shared_secret: SHARED
    macaroon_secret_key: macaroon-SHARED
    trusted_key_servers: []
    app_service_config_files: ["/data-heisenbridge/heisenbridge.yaml"]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: libera
  namespace: NAMESPACE
  OWNER(heisenbridges.synapse.opdev.io/libera -n NAMESPACE)
data:
  heisenbridge.yaml: |
    id: heisenbridge
    url: null
    as_token: public-as-token
    hs_token: public-hs-token
    sender_localpart: heisenbridge
    namespaces: {users: [{regex: "@irc_.*", exclusive: true}]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: signal
  namespace: NAMESPACE
  OWNER(mautrixsignals.synapse.opdev.io/signal -n NAMESPACE)
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: chat
  namespace: NAMESPACE
  OWNER(synapses.synapse.opdev.io/chat -n NAMESPACE)
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: signal
  namespace: NAMESPACE
  OWNER(mautrixsignals.synapse.opdev.io/signal -n NAMESPACE)
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chat
  namespace: NAMESPACE
  OWNER(synapses.synapse.opdev.io/chat -n NAMESPACE)
---
apiVersion: v1
kind: Service
metadata:
  name: chat
  namespace: NAMESPACE
  OWNER(synapses.synapse.opdev.io/chat -n NAMESPACE)
spec:
  selector: {app: synapse, synapse_cr: chat}
  ports: [{name: synapse-unsecure, port: 8008, targetPort: 8008}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
  namespace: NAMESPACE
  OWNER(synapses.synapse.opdev.io/chat -n NAMESPACE)
spec:
  selector: {matchLabels: {app: synapse, synapse_cr: chat}}
  template:
    # With the last label, the scene checks that this pod and Pawl's are never there at once.
    metadata: {labels: {app: synapse, synapse_cr: chat, pawl.dev/workload: chat}}
    spec:
      serviceAccountName: chat
      automountServiceAccountToken: false
      containers:
        - name: synapse
          image: matrixdotorg/synapse:v1.143.0
          # The operator copies the file in an init container, which the stand-in does not run. Synapse makes the signing key.
          command: [python, -c, "import os, shutil, sys; shutil.copy(*sys.argv[1:3]); os.execv(sys.argv[3], sys.argv[3:])", /data-homeserver/homeserver.yaml, /data/homeserver.yaml, /start.py]
          args: [run, -c, /data/homeserver.yaml]
          ports: [{containerPort: 8008}]
          volumeMounts: [{name: homeserver, mountPath: /data-homeserver}, {name: data, mountPath: /data}, {name: irc, mountPath: /data-heisenbridge}]
      volumes:
        - {name: homeserver, configMap: {name: chat}}
        - {name: data, persistentVolumeClaim: {claimName: chat}}
        - {name: irc, configMap: {name: libera}}
---
# The old bridges need not run for Pawl to find them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: libera
  namespace: NAMESPACE
  OWNER(heisenbridges.synapse.opdev.io/libera -n NAMESPACE)
spec:
  replicas: 0
  selector: {matchLabels: {app: heisenbridge, heisenbridge_cr: libera}}
  template:
    metadata: {labels: {app: heisenbridge, heisenbridge_cr: libera}}
    spec: {containers: [{name: heisenbridge, image: "hif1/heisenbridge:1.15"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: signal
  namespace: NAMESPACE
  OWNER(mautrixsignals.synapse.opdev.io/signal -n NAMESPACE)
spec:
  replicas: 0
  selector: {matchLabels: {app: mautrix-signal, mautrixsignal_cr: signal}}
  template:
    metadata: {labels: {app: mautrix-signal, mautrixsignal_cr: signal}}
    spec: {containers: [{name: mautrix-signal, image: "dock.mau.dev/mautrix/signal:v25.11"}]}
