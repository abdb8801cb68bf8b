# One chat message when a Cluster is first Ready. The webhook takes Slack's format:
#   kubectl -n pawl-system create secret generic chat --from-literal=url=https://chat.example.com/hooks/SECRET
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata: {name: announce}
spec:
  for:
    apiVersion: pawl.dev/v1alpha1
    kind: Cluster
    selector: {matchLabels: {example.com/announce: "true"}}
  steps:
    - name: announce
      when: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      once: object.metadata.name
      http:
        connectionRef: {name: chat}
        send:
          body: {text: "Cluster ${object.metadata.name} of ${object.spec.tenantRef.name} is ready"}
