{{/*
Takes the root and a component, and returns the template of its pods. That of the component temporal is a worker's pod
which also has the trigger and the bundled Temporal, so that Temporal need listen only on loopback.
*/}}
{{- define "pawl.pod" -}}
{{- $root := first . }}
{{- $values := $root.Values }}
{{- $component := last . }}
{{- $isBundled := eq $component "temporal" }}
{{- $account := ternary "worker" $component $isBundled }}
{{- $isWorker := eq $account "worker" }}
{{- $own := get $values $account }}
{{- $repository := required "set image.repository to where you have pushed the image that `make image` builds" $values.image.repository }}
{{- $image := print $repository ":" ($values.image.tag | default $root.Chart.AppVersion) }}

{{- $env := include "pawl.env" $root | fromYamlArray }}
{{- $files := include "pawl.temporalFiles" $root | fromYamlArray }}
{{- if not $isWorker }}
  {{- $env = append $env (dict "name" "PAWL_LEADER_ELECT" "value" "true") }}
{{- else if $values.vault.address }}
  {{- $env = concat $env (include "pawl.vaultEnv" $root | fromYamlArray) }}
  {{- $files = concat $files (include "pawl.vaultFiles" $root | fromYamlArray) }}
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

{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- if $isBundled }}
  {{- $volumes = append $volumes (dict "name" "temporal-scratch" "emptyDir" dict) }}
  {{- $security = merge $security ($values.temporal.bundled.podSecurityContext | default dict) }}
{{- end }}

{{- $container := dict
  "image" $image "imagePullPolicy" $values.image.pullPolicy "env" (concat $env $own.extraEnv)
  "volumeMounts" $mounts "resources" $own.resources "terminationMessagePolicy" "FallbackToLogsOnError"
  "securityContext" (include "pawl.containerSecurity" $root | fromYaml)
}}
{{- $selector := include "pawl.selector" $component | fromYaml -}}
metadata:
  labels: {{- merge (dict) $selector $own.podLabels (include "pawl.labels" $root | fromYaml) | toYaml | nindent 4 }}
  {{- with $own.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: pawl-{{ $account }}
  # The variables of a Service named vault or temporal would pass for settings.
  enableServiceLinks: false
  securityContext: {{- toYaml $security | nindent 4 }}
  {{- if $isWorker }}
  # A worker that stops waits for its writes.
  terminationGracePeriodSeconds: 60
  initContainers:
    {{- if $isBundled }}
    {{- include "pawl.temporalContainer" $root | nindent 4 }}
    {{- end }}
    # A hook could not do this: it would run either before Temporal is up, or after the wait for ready workers.
    - name: prepare
      {{- /* The development server creates its own namespace, which keeps runs for a day. */}}
      args: [install, --skip-manifests, --wait{{ if $isBundled }}, --retention=720h{{ end }}]
      {{- toYaml $container | nindent 6 }}
  {{- end }}
  containers:
    - name: {{ ternary "pawl" $component $isBundled }}
      args: [{{ ternary "run" $component $isBundled }}]
      ports: [{name: http, containerPort: 8080}]
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        # The check itself gives Temporal 5 seconds.
        timeoutSeconds: 8
      {{- toYaml $container | nindent 6 }}
  volumes: {{- toYaml $volumes | nindent 4 }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- toYaml $selector | nindent 10 }}
  {{- range $field, $value := pick $own "nodeSelector" "tolerations" "affinity" "priorityClassName" | merge (pick $values "imagePullSecrets") }}
  {{- with $value }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* A sidecar, which starts before Pawl and stops after it. Pawl's own probe tells whether it answers. */}}
{{- define "pawl.temporalContainer" -}}
- name: temporal
  image: {{ quote .Values.temporal.bundled.image }}
  restartPolicy: Always
  args:
    - server
    - start-dev
    # Whoever reaches Temporal acts with Pawl's rights, and this server asks nobody who they are.
    - --ip=127.0.0.1
    - --port=7233
    - --ui-port=8233
    - --db-filename=/data/{{ include "pawl.temporalDatabase" . }}
    - --sqlite-pragma=journal_mode=WAL
    - --sqlite-pragma=synchronous=NORMAL
    # With its one shard, the default rate adds 100 ms to every regular activity.
    - --dynamic-config-value=history.transferProcessorMaxPollRPS=1000
    - --dynamic-config-value=system.enableActivityEagerExecution=true
    # On one node, more partitions only add the work of forwarding tasks between them.
    - --dynamic-config-value=matching.numTaskqueueReadPartitions=1
    - --dynamic-config-value=matching.numTaskqueueWritePartitions=1
  env: [{name: HOME, value: /tmp}]
  resources: {{- toYaml .Values.temporal.bundled.resources | nindent 4 }}
  securityContext: {{- include "pawl.containerSecurity" . | nindent 4 }}
  volumeMounts:
    - {name: data, mountPath: /data}
    - {name: temporal-scratch, mountPath: /tmp}
{{- end }}

{{/*
The development server never migrates its schema, so each version gets a database of its own. That loses no work: the
trigger starts every unfinished run again. Volumes have the database of 1.7.0 under the plain name.
*/}}
{{- define "pawl.temporalDatabase" -}}
{{- $image := .Values.temporal.bundled.image | base }}
{{- $version := $image | splitList "@" | first | regexFind ":.+" | default $image | splitList ":" | last }}
{{- ternary "temporal.db" (printf "temporal-%s.db" $version) (eq $version "1.7.0") }}
{{- end }}
