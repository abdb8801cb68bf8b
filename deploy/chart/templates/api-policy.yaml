{{- if .Values.api.enabled }}
# RBAC cannot limit a right to the names that end in a suffix. This narrows what the API may write to what a redemption needs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: api-secrets.pawl.dev
  labels: {{- include "pawl.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ include "pawl.systemNamespace" . | quote }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets]}
  matchConditions:
    - name: is-the-api
      expression: "request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:pawl-api'"
  validations:
    - expression: >-
        object.type == 'Opaque' && (oldObject == null
          ? object.metadata.name.endsWith('-kubeconfig')
          : 'pawl.dev/join' in oldObject.metadata.?annotations.orValue({}) ||
            object.metadata.name.endsWith('-bootstrap-token') && object.data == oldObject.data)
      message: the fleet API may write only the kubeconfig of a join, and the mark on a bootstrap token
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: api-secrets.pawl.dev
  labels: {{- include "pawl.labels" . | nindent 4 }}
spec:
  policyName: api-secrets.pawl.dev
  validationActions: [Deny]
{{- end }}
