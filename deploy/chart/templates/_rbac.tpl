{{/* Takes the root and an account. Returns its rules by namespace, with "*" for those of the whole cluster. */}}
{{- define "pawl.rules" -}}
{{- $root := first . }}
{{- $account := last . }}
{{- $values := $root.Values }}
{{- $system := include "pawl.systemNamespace" $root }}
{{- $places := dict
  "cluster" (list "*")
  "system" (list $system)
  "default" (list "default")
  "credentials" (get $values.settings "secret-namespaces" | default list)
  "sources" (get $values.settings "trust-namespace" | default $system | list)
  "anyuid" (get $values.settings "anyuid-namespaces" | default list)
  "homeservers" ($values.rbac.matrixNamespaces | default (list "*"))
  "bundleSecrets" (ternary (list "*") (list) $values.rbac.bundleSecrets)
}}
{{- $rights := get ($root.Files.Get "files/rights.yaml" | fromYaml) $account }}
{{- $rules := dict "*" (ternary list (include "pawl.chosenRules" . | fromYamlArray) (eq $account "api")) }}
{{- range $group := include "pawl.groups" $root | splitList "," | concat (list "always") }}
  {{- range $place, $needed := get $rights $group | default dict }}
    {{- range $namespace := index $places $place }}
      {{- $_ := concat (get $rules $namespace | default list) $needed | uniq | set $rules $namespace }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toYaml $rules }}
{{- end }}

{{/* Takes the root and an account. Returns the rules for the kinds and roles that the values name. */}}
{{- define "pawl.chosenRules" -}}
{{- $values := (first .).Values }}
{{- $isWorker := eq (last .) "worker" }}
{{- $watch := list "get" "list" "watch" }}
{{- $rules := list }}
{{- if $values.groups.replication }}
  {{- range $values.rbac.copiedKinds }}
    {{- $verbs := ternary (list "get" "list" "create" "patch" "delete") $watch $isWorker }}
    {{- if and $isWorker (has "roles" .resources) }}{{ $verbs = append $verbs "escalate" }}{{ end }}
    {{- $rules = append $rules (merge (dict "verbs" $verbs) .) }}
  {{- end }}
  {{- if $isWorker }}
    {{- $bind := dict "apiGroups" (list "rbac.authorization.k8s.io") "resources" (list "clusterroles" "roles") "verbs" (list "bind") }}
    {{- with $values.rbac.bindableRoles }}{{ $_ := set $bind "resourceNames" . }}{{ end }}
    {{- $rules = append $rules $bind }}
  {{- end }}
{{- end }}
{{- if $values.groups.automations }}
  {{- range $values.rbac.automationKinds }}
    {{- $rules = append $rules (merge (dict "verbs" (ternary (list "get" "list") $watch $isWorker)) .) }}
  {{- end }}
{{- end }}
{{- toYaml $rules }}
{{- end }}
