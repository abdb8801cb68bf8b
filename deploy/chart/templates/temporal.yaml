{{- with .Values.temporal.bundled }}
{{- if .enabled }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "pawl.metadata" (list $ "temporal") | nindent 2 }}
spec:
  replicas: 1
  # There is no such Service. Kubernetes refuses a change of this field, as of the selector and the claim.
  serviceName: pawl-temporal
  selector:
    matchLabels: {{- include "pawl.selector" "temporal" | nindent 6 }}
  template: {{- include "pawl.pod" (list $ "temporal") | nindent 4 }}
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
{{- end }}
{{- end }}
