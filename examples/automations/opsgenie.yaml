# An Opsgenie heartbeat for every Cluster that alerts there. Opsgenie's API ends on 5 April 2027: see jsm.yaml.
#
#   kubectl -n pawl-system create secret generic opsgenie --from-literal=url=https://api.opsgenie.com/v2 \
#     --from-literal=header=Authorization --from-literal=value='GenieKey ...'
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: opsgenie-heartbeat
spec:
  for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, when: "object.spec.?facts.?alerting.orValue('') == 'opsgenie'"}
  steps:
    - name: heartbeat
      http:
        connectionRef: {name: opsgenie}
        look: {path: "/heartbeats/${object.metadata.name}", select: reply.data}
        create:
          path: /heartbeats
          body: {name: "${object.metadata.name}", interval: 10, intervalUnit: minutes, enabled: true}
        update:
          method: PATCH
          path: /heartbeats/${object.metadata.name}
          body:
            description: ${object.spec.?displayName.orValue(object.metadata.name)}
            interval: 10
            intervalUnit: minutes
        delete: {path: "/heartbeats/${object.metadata.name}"}
