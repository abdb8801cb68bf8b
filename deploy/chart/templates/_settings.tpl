{{/* The variables that the trigger and the workers share. */}}
{{- define "pawl.env" -}}
- {name: PAWL_GROUPS, value: {{ include "pawl.groups" . | quote }}}
- {name: PAWL_SYSTEM_NAMESPACE, value: {{ include "pawl.systemNamespace" . | quote }}}
- {name: PAWL_LISTEN, value: ":8080"}
{{- $settings := deepCopy .Values.settings }}
{{- if ne (include "pawl.systemNamespace" .) .Release.Namespace }}
  {{- /* Whoever is admin where Pawl's pods run has Pawl's rights. */}}
  {{- $protected := get $settings "protected-namespaces" | default list }}
  {{- $_ := append $protected .Release.Namespace | uniq | set $settings "protected-namespaces" }}
{{- end }}
{{- range $flag, $value := $settings }}
- name: PAWL_{{ $flag | upper | replace "-" "_" }}
  {{- if kindIs "slice" $value }}
  value: {{ join "," $value | quote }}
  {{- else if kindIs "string" $value }}
  value: {{ quote $value }}
  {{- else }}
  value: {{ toJson $value | quote }}
  {{- end }}
{{- end }}
{{- with .Values.vault }}
{{- if .address }}
- {name: VAULT_ADDR, value: {{ quote .address }}}
- {name: PAWL_VAULT_MOUNT, value: {{ quote .mount }}}
{{- end }}
{{- end }}
{{- with include "pawl.ownSecrets" . }}
- {name: PAWL_OWN_SECRETS, value: {{ quote . }}}
{{- end }}
{{ include "pawl.temporalEnv" . }}
{{- end }}

{{/* The Secrets with which Pawl signs in. It lets no object have them copied. */}}
{{- define "pawl.ownSecrets" -}}
{{- $temporal := .Values.temporal }}
{{- $vault := .Values.vault.auth }}
{{- $own := list }}
{{- range list $temporal.tls.clientSecret $temporal.apiKeySecret $vault.token.secret $vault.approle.secretIDSecret }}
{{- with .name }}
{{- $own = append $own (printf "%s/%s" $.Release.Namespace .) }}
{{- end }}
{{- end }}
{{- join "," $own }}
{{- end }}

{{- define "pawl.temporalEnv" -}}
{{- with .Values.temporal }}
{{- $tls := or .tls.enabled .tls.serverName .tls.caSecret.name .tls.clientSecret.name .apiKeySecret.name }}
{{- if and .bundled.enabled (or .address $tls) }}
  {{- fail "temporal.bundled.enabled goes with no temporal.address, TLS or API key: use either the bundled Temporal or an existing one" }}
{{- else if .bundled.enabled }}
- {name: TEMPORAL_ADDRESS, value: "127.0.0.1:7233"}
{{- else }}
- {name: TEMPORAL_ADDRESS, value: {{ required "name a Temporal in temporal.address, or set temporal.bundled.enabled for a trial" .address | quote }}}
{{- end }}
- {name: TEMPORAL_NAMESPACE, value: {{ quote .namespace }}}
{{- if $tls }}
- {name: TEMPORAL_TLS, value: "true"}
{{- end }}
{{- with .tls.serverName }}
- {name: TEMPORAL_TLS_SERVER_NAME, value: {{ quote . }}}
{{- end }}
{{- if .tls.caSecret.name }}
- {name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /etc/pawl/temporal-ca.crt}
{{- end }}
{{- if .tls.clientSecret.name }}
- {name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/pawl/temporal.crt}
- {name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/pawl/temporal.key}
{{- end }}
{{- if .apiKeySecret.name }}
- {name: TEMPORAL_API_KEY, valueFrom: {secretKeyRef: {{ toJson .apiKeySecret }}}}
{{- end }}
{{- end }}
{{- end }}

{{/* What /etc/pawl holds for Temporal, as the sources of a projected volume. */}}
{{- define "pawl.temporalFiles" -}}
{{- with .Values.temporal.tls }}
{{- if .caSecret.name }}
{{ include "pawl.secretFile" (list .caSecret "temporal-ca.crt") }}
{{- end }}
{{- with .clientSecret.name }}
- secret: {name: {{ quote . }}, items: [{key: tls.crt, path: temporal.crt}, {key: tls.key, path: temporal.key}]}
{{- end }}
{{- end }}
{{- end }}

{{/* Only workers sign in to Vault. They read its secrets from files, and so follow a rotation. */}}
{{- define "pawl.vaultEnv" -}}
{{- with .Values.vault }}
{{- with .namespace }}
- {name: VAULT_NAMESPACE, value: {{ quote . }}}
{{- end }}
{{- if .caSecret.name }}
- {name: VAULT_CACERT, value: /etc/pawl/vault-ca.crt}
{{- end }}
{{- with .auth }}
- {name: PAWL_VAULT_AUTH, value: {{ .method }}}
{{- with .path }}
- {name: PAWL_VAULT_AUTH_PATH, value: {{ quote . }}}
{{- end }}
{{- if eq .method "token" }}
- {name: PAWL_VAULT_TOKEN_FILE, value: /etc/pawl/vault-token}
{{- else if eq .method "approle" }}
- {name: PAWL_VAULT_ROLE_ID, value: {{ required "vault.auth.method approle needs vault.auth.approle.roleID" .approle.roleID | quote }}}
- {name: PAWL_VAULT_SECRET_ID_FILE, value: /etc/pawl/vault-secret-id}
{{- else }}
- {name: PAWL_VAULT_ROLE, value: {{ quote .kubernetes.role }}}
{{- if .kubernetes.audience }}
- {name: PAWL_VAULT_JWT_FILE, value: /etc/pawl/vault-jwt}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "pawl.vaultFiles" -}}
{{- with .Values.vault }}
{{- if .caSecret.name }}
{{ include "pawl.secretFile" (list .caSecret "vault-ca.crt") }}
{{- end }}
{{- with .auth }}
{{- if eq .method "token" }}
{{- $_ := required "vault.auth.method token needs vault.auth.token.secret.name" .token.secret.name }}
{{ include "pawl.secretFile" (list .token.secret "vault-token") }}
{{- else if eq .method "approle" }}
{{- $_ := required "vault.auth.method approle needs vault.auth.approle.secretIDSecret.name" .approle.secretIDSecret.name }}
{{ include "pawl.secretFile" (list .approle.secretIDSecret "vault-secret-id") }}
{{- else if .kubernetes.audience }}
- serviceAccountToken: {audience: {{ quote .kubernetes.audience }}, path: vault-jwt}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes a Secret's name and key, and the name of the file. */}}
{{- define "pawl.secretFile" -}}
- secret: {name: {{ quote (first .).name }}, items: [{key: {{ quote (first .).key }}, path: {{ last . }}}]}
{{- end }}
