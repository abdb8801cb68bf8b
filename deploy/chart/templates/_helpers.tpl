{{/* The CRDs make Pawl one of a kind in a cluster, so no name holds that of the release. */}}

{{- define "pawl.labels" -}}
app.kubernetes.io/name: pawl
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the component: trigger, worker, api or temporal. */}}
{{- define "pawl.selector" -}}
app.kubernetes.io/name: pawl
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "pawl.metadata" -}}
{{- $root := first . -}}
name: pawl-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "pawl.labels" $root | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "pawl.systemNamespace" -}}
{{ .Values.systemNamespace | default .Release.Namespace }}
{{- end }}

{{/* The groups that are on, with commas between. */}}
{{- define "pawl.groups" -}}
{{- $on := list }}
{{- range $name, $isOn := .Values.groups }}
  {{- if $isOn }}{{ $on = append $on $name }}{{ end }}
{{- end }}
{{- join "," $on | required "every group is off: switch on at least one under groups" }}
{{- end }}

{{- define "pawl.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
