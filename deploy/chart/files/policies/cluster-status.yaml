# RBAC cannot limit a right to some fields. A Cluster's own account may write its status,
# and this policy narrows that to the fields which are the cluster's to report. A service that may redeem a Cluster can
# mark its bootstrap token as spent.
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
    # A Tenant's account writes this status too, and must not get at the repo with a key of its own.
    - name: isAgent
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:') &&
        request.userInfo.username.endsWith(':' + request.name)
    - name: reported
      expression: >-
        authorizer.group('pawl.dev').resource('clusters').name(request.name).check('redeem').allowed()
          ? ['bootstrapToken']
          : ['facts', 'compileMeta', 'lastReport'] + (variables.isAgent ? ['deployKey'] : [])
    - name: before
      expression: "dyn(oldObject).?status.orValue({})"
    - name: after
      expression: "dyn(object).?status.orValue({})"
  validations:
    - expression: >-
        variables.after.all(field, field in variables.reported ||
          (field in variables.before && variables.before[field] == variables.after[field])) &&
        variables.before.all(field, field in variables.reported || field in variables.after)
      message: >-
        this account may change only status.facts, status.compileMeta and status.lastReport,
        or as the cluster's agent also status.deployKey, or as the fleet API only status.bootstrapToken
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cluster-status.pawl.dev
spec:
  policyName: cluster-status.pawl.dev
  validationActions: [Deny]
