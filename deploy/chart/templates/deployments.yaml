{{- $repository := required "set image.repository to where you have pushed the image that the Dockerfile builds" .Values.image.repository }}
{{- $image := print $repository ":" (.Values.image.tag | default .Chart.AppVersion) }}
{{- range $component := list "trigger" "worker" }}
{{- $own := get $.Values $component }}
{{- $isWorker := eq $component "worker" }}

{{- $env := include "pawl.env" $ | fromYamlArray }}
{{- $files := include "pawl.temporalFiles" $ | fromYamlArray }}
{{- if not $isWorker }}
  {{- $env = append $env (dict "name" "PAWL_LEADER_ELECT" "value" "true") }}
{{- else if $.Values.vault.address }}
  {{- $env = concat $env (include "pawl.vaultEnv" $ | fromYamlArray) }}
  {{- $files = concat $files (include "pawl.vaultFiles" $ | fromYamlArray) }}
{{- end }}

{{- $volumes := $own.extraVolumes }}
{{- $mounts := $own.extraVolumeMounts }}
{{- if $files }}
  {{- $volumes = append $volumes (dict "name" "credentials" "projected" (dict "sources" $files)) }}
  {{- $mounts = append $mounts (dict "name" "credentials" "mountPath" "/etc/pawl" "readOnly" true) }}
{{- end }}
{{- if $isWorker }}
  {{- $volumes = append $volumes (dict "name" "scratch" "emptyDir" (dict "sizeLimit" $own.scratchSize)) }}
  {{- $mounts = append $mounts (dict "name" "scratch" "mountPath" "/tmp") }}
{{- end }}

{{- $container := dict
  "image" $image "imagePullPolicy" $.Values.image.pullPolicy "env" (concat $env $own.extraEnv) "volumeMounts" $mounts "resources" $own.resources
  "securityContext" (include "pawl.containerSecurity" $ | fromYaml) "terminationMessagePolicy" "FallbackToLogsOnError"
}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pawl.metadata" (list $ $component) | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels: {{- include "pawl.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "pawl.selector" $component | fromYaml) $own.podLabels (include "pawl.labels" $ | fromYaml) | toYaml | nindent 8 }}
      {{- with $own.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: pawl-{{ $component }}
      # The variables of a Service named vault or temporal would pass for settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- if $isWorker }}
      # A worker that stops waits for its writes.
      terminationGracePeriodSeconds: 60
      # A hook could not do this: it would run either before the bundled Temporal exists, or after the wait for ready workers.
      initContainers:
        - name: prepare
          args: [install, --skip-manifests, --wait]
          {{- toYaml $container | nindent 10 }}
      {{- end }}
      containers:
        - name: {{ $component }}
          args: [{{ $component }}]
          ports: [{name: http, containerPort: 8080}]
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            # The check itself gives Temporal 5 seconds.
            timeoutSeconds: 8
          {{- toYaml $container | nindent 10 }}
      volumes: {{- toYaml $volumes | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "pawl.selector" $component | nindent 14 }}
      {{- range $field, $value := pick $own "nodeSelector" "tolerations" "affinity" "priorityClassName" | merge (pick $.Values "imagePullSecrets") }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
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
