# RBAC cannot limit a right to some fields. A Cluster's own account may write its status,
# and this policy narrows that to the fields which are the cluster's to report.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cluster-status.pawl.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [pawl.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [clusters/status]
  matchConditions:
    - name: may-not-edit-the-cluster
      expression: "!authorizer.group('pawl.dev').resource('clusters').name(request.name).check('patch').allowed()"
  variables:
    - name: reported
      expression: "['facts', 'compileMeta']"
    - name: before
      expression: "dyn(oldObject).?status.orValue({})"
    - name: after
      expression: "dyn(object).?status.orValue({})"
  validations:
    - expression: >-
        variables.after.all(field, field in variables.reported ||
          (field in variables.before && variables.before[field] == variables.after[field])) &&
        variables.before.all(field, field in variables.reported || field in variables.after)
      message: this account may change only status.facts and status.compileMeta
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cluster-status.pawl.dev
spec:
  policyName: cluster-status.pawl.dev
  validationActions: [Deny]
