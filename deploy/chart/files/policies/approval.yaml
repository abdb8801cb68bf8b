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
        operations: [CREATE, DELETE]
        resources: [approvals]
  variables:
    - name: deleting
      expression: request.operation == 'DELETE'
  validations:
    - expression: variables.deleting || object.spec.by == request.userInfo.username
      messageExpression: "'spec.by must be your own name, ' + request.userInfo.username"
      reason: Forbidden
    - expression: >-
        variables.deleting ||
        authorizer.group('pawl.dev').resource('automations').name(object.spec.automation).check('approve').allowed()
      messageExpression: "'answering for Automation ' + object.spec.automation + ' takes the verb approve on it'"
      reason: Forbidden
    # An approver who could delete a rejection could override it, whatever role gave them that right.
    - expression: >-
        !variables.deleting ||
        authorizer.group('pawl.dev').resource('automationruns').name(oldObject.spec.run).check('delete').allowed()
      message: deleting an answer takes the right to delete its AutomationRun
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: approval.pawl.dev
spec:
  policyName: approval.pawl.dev
  validationActions: [Deny]
