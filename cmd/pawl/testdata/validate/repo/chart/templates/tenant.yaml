apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata:
  name: {{ .Values.name }}
