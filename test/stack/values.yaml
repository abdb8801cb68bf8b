# The values with which the stack renders the chart's RBAC. It uses nothing else of the chart.
image: {repository: pawl}
temporal: {address: "localhost:7233"}
api: {publicURL: "https://fleet.example.com", ingress: {enabled: true}}

# The kinds that the examples and the tests copy, or that their Automations read. Those in example.com are the tests' own.
rbac:
  bundleSecrets: true
  copiedKinds:
    - {apiGroups: [""], resources: [bindings, limitranges, persistentvolumeclaims, resourcequotas, serviceaccounts, services]}
    - {apiGroups: [apps], resources: [deployments]}
    - {apiGroups: [networking.k8s.io], resources: [networkpolicies]}
    - {apiGroups: ["*"], resources: [widgets]}
  automationKinds:
    - {apiGroups: [""], resources: [configmaps]}
    - {apiGroups: [batch], resources: [jobs]}
    - {apiGroups: [s3.aws.upbound.io], resources: [buckets]}
    - {apiGroups: [kafka.strimzi.io], resources: [kafkas]}
    - {apiGroups: [monitoring.coreos.com], resources: [prometheusrules, podmonitors]}
    - {apiGroups: [hive.openshift.io], resources: [clusterdeployments]}
    - {apiGroups: [database.example.com], resources: [postgresqlinstances]}
    - {apiGroups: ["*"], resources: [gadgets]}
