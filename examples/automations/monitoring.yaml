# Monitoring for every Strimzi Kafka in a namespace that asks for it.
# A Kafka with the annotation pawl.dev/managed=false is left alone: it gets no monitoring, and keeps what it has.
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: kafka-monitoring
spec:
  for:
    apiVersion: kafka.strimzi.io/v1beta2
    kind: Kafka
    namespaceSelector: {matchLabels: {example.com/monitoring: "true"}}
  serviceAccountName: monitoring-automation
  steps:
    - name: monitor
      onDelete: Delete # Pawl cannot know that these two kinds hold no data, and would ask before deleting them.
      apply: # With no namespace, it goes into that of the Kafka.
        apiVersion: monitoring.coreos.com/v1
        kind: ServiceMonitor
        metadata: {name: "${object.metadata.name}-kafka"}
        spec:
          selector: {matchLabels: {strimzi.io/cluster: "${object.metadata.name}"}}
          endpoints: [{port: tcp-prometheus}]
    - name: rules
      onDelete: Delete
      apply:
        apiVersion: monitoring.coreos.com/v1
        kind: PrometheusRule
        metadata: {name: "${object.metadata.name}-kafka"}
        spec:
          groups:
            - name: kafka
              rules:
                - alert: KafkaBrokerDown
                  expr: sum(up{namespace="${object.metadata.namespace}", service="${object.metadata.name}-kafka-brokers"}) < ${object.spec.kafka.replicas}
                  for: 5m
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: monitoring-automation, namespace: pawl-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: monitoring-automation}
rules:
  - {apiGroups: [monitoring.coreos.com], resources: [servicemonitors, prometheusrules], verbs: [get, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: monitoring-automation}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: monitoring-automation}
subjects: [{kind: ServiceAccount, name: monitoring-automation, namespace: pawl-system}]
