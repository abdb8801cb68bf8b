# A bridge to IRC. Invite @irc-bot:chat.example.test to a direct chat, and say "help".
apiVersion: pawl.dev/v1alpha1
kind: Heisenbridge
metadata:
  name: irc
spec:
  synapse:
    name: chat
  owner: "@alice:chat.example.test"
