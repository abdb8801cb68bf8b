# Lets someone see the requests of every Automation and answer them, and change nothing else.
# For only some Automations, copy this role and give its last rule resourceNames.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl:approver
rules:
  - apiGroups: [pawl.dev]
    resources: [automationruns]
    verbs: [get, list, watch]
  - apiGroups: [pawl.dev]
    resources: [approvals]
    verbs: [get, list, watch, create]
  - apiGroups: [pawl.dev]
    resources: [automations]
    verbs: [approve]
