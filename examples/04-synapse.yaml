# A Matrix homeserver on SQLite. Its bridges live in its namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: matrix
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: pawl.dev/v1alpha1
kind: Synapse
metadata:
  name: chat
  namespace: matrix
spec:
  homeserver:
    values:
      serverName: chat.example.test
      reportStats: false
