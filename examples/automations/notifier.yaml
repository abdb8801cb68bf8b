# A message in Slack when a cause has held up objects for 5 minutes, an approval waits, or an undo is held.
#
#   kubectl -n pawl-system create secret generic slack --from-literal=url=https://hooks.slack.com/services/...
apiVersion: pawl.dev/v1alpha1
kind: Notifier
metadata:
  name: platform
spec:
  type: Slack
  connectionRef: {name: slack}
---
# One Tenant's approvals for production, in its own Matrix room. The token's user must have joined the room.
#
#   kubectl -n pawl-system create secret generic matrix --from-literal=url=https://matrix.example.com \
#     --from-literal=token=...
apiVersion: pawl.dev/v1alpha1
kind: Notifier
metadata:
  name: acme-approvals
spec:
  type: Matrix
  connectionRef: {name: matrix}
  room: "!approvals:example.com"
  after: 30s
  events: [Approval]
  tenants: [t-acme]
  selector: {matchLabels: {tier: prod}}
