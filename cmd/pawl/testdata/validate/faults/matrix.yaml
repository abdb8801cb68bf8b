apiVersion: pawl.dev/v1alpha1
kind: Synapse
metadata: {name: chat}
spec:
  homeserver:
    configMap: {name: homeserver}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: homeserver}
data:
  homeserver.yaml: |
    server_name: chat.example.com
    report_stats: false
    daemonize: true
---
apiVersion: pawl.dev/v1alpha1
kind: Bridge
metadata: {name: hooks}
spec:
  synapse: {name: chat}
  image: example.com/hooks:1
  port: 9000
  config:
    secret: {name: not-in-git}
    template: |
      password: ${secret.password}
      token: ${astoken}
---
apiVersion: pawl.dev/v1alpha1
kind: Heisenbridge
metadata: {name: irc}
spec:
  synapse:
    name: chat
    namespace: elsewhere
---
apiVersion: pawl.dev/v1alpha1
kind: Synapse
metadata: {name: with-settings}
spec:
  homeserver:
    values: {serverName: example.com, reportStats: false}
    settingsFrom: [{secretKeyRef: {name: not-in-git, key: mail.yaml}}]
    settings: {send_federation: false}
