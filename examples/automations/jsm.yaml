# A heartbeat in Jira Service Management for every Cluster that alerts there.
#
#   kubectl -n pawl-system create secret generic jsm \
#     --from-literal=url=https://api.atlassian.com/jsm/ops/api/CLOUD_ID/v1/teams/TEAM_ID \
#     --from-literal=username=bot@example.com --from-literal=password=API_TOKEN
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: jsm-heartbeat
spec:
  for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, when: "object.spec.?facts.?alerting.orValue('') == 'jsm'"}
  steps:
    - name: heartbeat
      http:
        connectionRef: {name: jsm}
        look:
          path: /heartbeats
          query: &this {name: "${object.metadata.name}"}
          select: reply.values.filter(heartbeat, heartbeat.name == object.metadata.name)
        create:
          path: /heartbeats
          body: {name: "${object.metadata.name}", interval: 10, intervalUnit: minutes, enabled: true}
        update:
          method: PATCH
          path: /heartbeats
          query: *this
          body:
            description: ${object.spec.?displayName.orValue(object.metadata.name)}
            interval: 10
            intervalUnit: minutes
        delete: {path: /heartbeats, query: *this}
