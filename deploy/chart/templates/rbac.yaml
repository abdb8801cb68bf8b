{{- range $account := ternary (list "api") list .Values.api.enabled | concat (list "trigger" "worker") }}
{{- /* The pod of the bundled Temporal does the work of both, and a pod has one account. */}}
{{- $holder := ternary "worker" $account (and $.Values.temporal.bundled.enabled (ne $account "api")) }}
{{- if eq $holder $account }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pawl.metadata" (list $ $account) | nindent 2 }}
  {{- with (get $.Values $account).serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- range $namespace, $rules := include "pawl.rules" (list $ $account) | fromYaml }}
{{- $kind := ternary "ClusterRole" "Role" (eq $namespace "*") }}
{{- $metadata := dict "name" (print "pawl:" $account) "labels" (include "pawl.labels" $ | fromYaml) }}
{{- if eq $kind "Role" }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: pawl-{{ $holder }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
