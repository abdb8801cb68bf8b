# RBAC cannot narrow a create to some names, and does not record who made an object.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: approval.pawl.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [pawl.dev]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [approvals]
  validations:
    - expression: object.spec.by == request.userInfo.username
      messageExpression: "'spec.by must be your own name, ' + request.userInfo.username"
      reason: Forbidden
    - expression: authorizer.group('pawl.dev').resource('automations').name(object.spec.automation).check('approve').allowed()
      messageExpression: "'answering for Automation ' + object.spec.automation + ' takes the verb approve on it'"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: approval.pawl.dev
spec:
  policyName: approval.pawl.dev
  validationActions: [Deny]
