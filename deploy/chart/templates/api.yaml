{{- if .Values.api.enabled }}
{{- $api := .Values.api }}
{{- $metadata := include "pawl.metadata" (list . "api") }}
{{- $selector := include "pawl.selector" "api" | fromYaml }}
{{- $url := required "api.enabled needs api.publicURL, such as https://fleet.example.com" $api.publicURL | urlParse }}
{{- if not .Values.groups.onboarding }}{{ fail "api.enabled needs the group onboarding" }}{{ end }}
{{- if not (or $api.tls.secretName $api.ingress.enabled) }}
  {{- fail "tokens pass through the API, so it needs api.tls.secretName, or api.ingress.enabled to end TLS there" }}
{{- end }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $api.tls.secretName) }}
{{- $repository := required "set image.repository to where you have pushed the image that `make image` builds" .Values.image.repository }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- $metadata | nindent 2 }}
spec:
  replicas: {{ $api.replicas }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $selector $api.podLabels (include "pawl.labels" . | fromYaml) | toYaml | nindent 8 }}
      {{- with $api.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: pawl-api
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: api
          image: {{ print $repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - api
            - --listen=:8080
            - {{ print "--public-url=" $api.publicURL | quote }}
            - {{ print "--system-namespace=" (include "pawl.systemNamespace" .) | quote }}
            {{- range $flag, $value := pick .Values.settings "log-level" "log-format" }}
            - --{{ $flag }}={{ $value }}
            {{- end }}
            {{- range $flag, $value := dict "steward-image" $api.stewardImage "oidc-client-id" $api.oidc.clientID "oidc-discovery-url" $api.oidc.discoveryURL }}
            {{- with $value }}
            - {{ print "--" $flag "=" . | quote }}
            {{- end }}
            {{- end }}
            {{- if $api.tls.secretName }}
            - --tls-cert-file=/etc/pawl/tls.crt
            - --tls-key-file=/etc/pawl/tls.key
          volumeMounts: [{name: tls, mountPath: /etc/pawl, readOnly: true}]
            {{- end }}
          {{- with $api.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          # The PodMonitor scrapes only ports named http, and the API has no metrics.
          ports: [{name: api, containerPort: 8080}]
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
          resources: {{- toYaml $api.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{- include "pawl.containerSecurity" . | nindent 12 }}
      {{- with $api.tls.secretName }}
      volumes: [{name: tls, secret: {secretName: {{ quote . }}}}]
      {{- end }}
      {{- range $field, $value := pick $api "nodeSelector" "tolerations" "affinity" "priorityClassName" | merge (pick .Values "imagePullSecrets") }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- $metadata | nindent 2 }}
  {{- with $api.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if and (ne $api.service.type "ClusterIP") (not $api.tls.secretName) }}
    {{- fail "a Service that is reached from outside needs api.tls.secretName" }}
  {{- end }}
  type: {{ $api.service.type }}
  selector: {{- toYaml $selector | nindent 4 }}
  ports: [{name: api, port: {{ $api.service.port }}, targetPort: api, appProtocol: {{ lower $scheme }}}]
{{- with $api.ingress }}
{{- if .enabled }}
{{- $host := $url.hostname | quote }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- $metadata | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ $host }}]
      {{- with .tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          - path: {{ $url.path | default "/" | quote }}
            pathType: Prefix
            backend: {service: {name: pawl-api, port: {name: api}}}
{{- end }}
{{- end }}
{{- end }}
