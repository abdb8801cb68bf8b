# A Matrix homeserver on SQLite. Its bridges live in its namespace.
apiVersion: pawl.dev/v1alpha1
kind: Synapse
metadata:
  name: chat
spec:
  homeserver:
    values:
      serverName: chat.example.test
      reportStats: false
  # Her password is in the Secret chat-user-alice.
  users:
    - name: alice
      admin: true
