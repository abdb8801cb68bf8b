# Monitoring for every Strimzi Kafka that exports metrics, in a namespace that asks for it.
# A Kafka with the annotation pawl.dev/managed=false is left alone: it gets no monitoring, and keeps what it has.
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: kafka-monitoring
spec:
  for:
    apiVersion: kafka.strimzi.io/v1
    kind: Kafka
    namespaceSelector: {matchLabels: {example.com/monitoring: "true"}}
    when: has(object.spec.kafka.metricsConfig) # Without it the pods have no port for metrics.
  serviceAccountName: monitoring-automation
  steps:
    - name: monitor
      onDelete: Delete # Pawl cannot know that these two kinds hold no data, and would ask before deleting them.
      apply: # With no namespace, it goes into that of the Kafka.
        apiVersion: monitoring.coreos.com/v1
        kind: PodMonitor
        metadata: {name: "${object.metadata.name}-kafka"}
        spec:
          selector:
            matchLabels:
              strimzi.io/kind: Kafka
              strimzi.io/cluster: ${object.metadata.name}
              strimzi.io/name: ${object.metadata.name}-kafka # The brokers and controllers, of every node pool.
          podMetricsEndpoints: [{port: tcp-prometheus, path: /metrics}]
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
                - alert: KafkaNodeDown # The job of a PodMonitor's targets is NAMESPACE/NAME.
                  expr: up{job="${object.metadata.namespace}/${object.metadata.name}-kafka"} == 0
                  for: 5m
                - alert: KafkaNotScraped
                  expr: absent(up{job="${object.metadata.namespace}/${object.metadata.name}-kafka"})
                  for: 10m
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: monitoring-automation, namespace: pawl-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: monitoring-automation}
rules:
  - {apiGroups: [monitoring.coreos.com], resources: [podmonitors, prometheusrules], verbs: [get, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: monitoring-automation}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: monitoring-automation}
subjects: [{kind: ServiceAccount, name: monitoring-automation, namespace: pawl-system}]
