# The label decides whose Secrets and role bindings a namespace gets, so changing it takes a right on both Tenants.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: namespace-tenant.pawl.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    # This matches if either the old or the new namespace has the label.
    objectSelector:
      matchExpressions: [{key: pawl.dev/tenant, operator: Exists}]
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        # Both subresources can change labels too.
        resources: [namespaces, namespaces/status, namespaces/finalize]
  variables:
    - name: before
      expression: "oldObject == null ? '' : oldObject.metadata.?labels[?'pawl.dev/tenant'].orValue('')"
    - name: after
      expression: "object.metadata.?labels[?'pawl.dev/tenant'].orValue('')"
  validations:
    - expression: >-
        variables.before in ['', variables.after] ||
        authorizer.group('pawl.dev').resource('tenants').name(variables.before).check('join').allowed()
      messageExpression: "'taking a namespace out of Tenant ' + variables.before + ' takes the verb join on it, which its owners have'"
      reason: Forbidden
    - expression: >-
        variables.after in ['', variables.before] ||
        authorizer.group('pawl.dev').resource('tenants').name(variables.after).check('join').allowed()
      messageExpression: "'adding a namespace to Tenant ' + variables.after + ' takes the verb join on it, which its owners have'"
      reason: Forbidden
    # A namespace with no Tenant may be the platform's. Whoever may edit a Tenant is an administrator.
    - expression: >-
        oldObject == null || variables.before != '' || variables.after == '' ||
        authorizer.group('pawl.dev').resource('tenants').name(variables.after).check('patch').allowed()
      messageExpression: >-
        'claiming an existing namespace for Tenant ' + variables.after +
        ' takes an administrator, who may patch that Tenant. Its owners can create a new namespace with the label'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: namespace-tenant.pawl.dev
spec:
  policyName: namespace-tenant.pawl.dev
  validationActions: [Deny]
