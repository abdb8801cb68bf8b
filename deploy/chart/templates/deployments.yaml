{{- /* With the bundled Temporal, Pawl runs in that pod. */}}
{{- range $component := ternary list (list "trigger" "worker") .Values.temporal.bundled.enabled }}
{{- $own := get $.Values $component }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pawl.metadata" (list $ $component) | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels: {{- include "pawl.selector" $component | nindent 6 }}
  template: {{- include "pawl.pod" (list $ $component) | nindent 4 }}
{{- if $own.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "pawl.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: {{ $own.disruptionBudget.maxUnavailable }}
  # While Temporal is down no pod is ready, which must not keep a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "pawl.selector" $component | nindent 6 }}
{{- end }}
{{- end }}
