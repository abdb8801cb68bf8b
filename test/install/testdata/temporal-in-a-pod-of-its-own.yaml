{{- with .Values.temporal.bundled }}
{{- if .enabled }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "pawl.metadata" (list $ "temporal") | nindent 2 }}
spec:
  replicas: 1
  serviceName: pawl-temporal
  selector:
    matchLabels: {{- include "pawl.selector" "temporal" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "pawl.selector" "temporal" | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- merge (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) (.podSecurityContext | default dict) | toYaml | nindent 8 }}
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      containers:
        - name: temporal
          image: {{ quote .image }}
          args:
            - server
            - start-dev
            - --ip=0.0.0.0
            - --port=7233
            # Only `kubectl port-forward` reaches the UI.
            - --ui-ip=127.0.0.1
            - --ui-port=8233
            - --db-filename=/data/temporal.db
            - --sqlite-pragma=journal_mode=WAL
            - --sqlite-pragma=synchronous=NORMAL
            # With its one shard, the default rate adds 100 ms to every regular activity.
            - --dynamic-config-value=history.transferProcessorMaxPollRPS=1000
            - --dynamic-config-value=system.enableActivityEagerExecution=true
            # With more partitions, queued workflows can sit for a minute after a crash.
            - --dynamic-config-value=matching.numTaskqueueReadPartitions=1
            - --dynamic-config-value=matching.numTaskqueueWritePartitions=1
          env: [{name: HOME, value: /tmp}]
          ports: [{name: grpc, containerPort: 7233}]
          readinessProbe:
            tcpSocket: {port: grpc}
          resources: {{- toYaml .resources | nindent 12 }}
          securityContext: {{- include "pawl.containerSecurity" $ | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ quote .storage.size }}}
        {{- with .storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "pawl.metadata" (list $ "temporal") | nindent 2 }}
spec:
  selector: {{- include "pawl.selector" "temporal" | nindent 4 }}
  ports: [{name: grpc, port: 7233, targetPort: grpc}]
---
# Whoever reaches Temporal acts with Pawl's rights, and this one asks nobody who they are.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "pawl.metadata" (list $ "temporal") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "pawl.selector" "temporal" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: pawl}
      ports: [{port: grpc}]
{{- end }}
{{- end }}
