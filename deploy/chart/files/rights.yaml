# The rights of the accounts: by account, then by the group that needs them, then by where they hold.
#
#   cluster        everywhere
#   system         the system namespace
#   default        the namespace default, where events about cluster-scoped objects go
#   credentials    the setting secret-namespaces
#   sources        the setting trust-namespace, or else the system namespace
#   anyuid         the setting anyuid-namespaces
#   homeservers    rbac.matrixNamespaces, or else everywhere
#   bundleSecrets  everywhere if rbac.bundleSecrets is set, or else nowhere
#
# templates/_rbac.tpl adds the rules for the kinds and roles that the values name.

trigger:
  always:
    system:
      - {apiGroups: [""], resources: [configmaps, secrets], verbs: &watch [get, list, watch]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pawl-trigger], verbs: [get, update]}
      - &events {apiGroups: [""], resources: [events], verbs: [create]}
    default: [*events]

  onboarding:
    cluster:
      - {apiGroups: [pawl.dev], resources: [clusters, gitrepos, tenants, tenanttemplates], verbs: *watch}
      - &watchClusterRoles {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: *watch}
    system:
      - {apiGroups: [""], resources: [serviceaccounts], verbs: *watch}
    credentials:
      - &watchSecrets {apiGroups: [""], resources: [secrets], verbs: *watch}

  replication:
    cluster:
      - {apiGroups: [pawl.dev], resources: [tenants, tenanttemplates, tenantresources, globaltenantresources], verbs: *watch}
      - {apiGroups: [""], resources: [namespaces, configmaps, secrets], verbs: *watch}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings, rolebindings], verbs: *watch}
      - &watchCRDs {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: *watch}
      - *events

  trust:
    cluster:
      - {apiGroups: [pawl.dev], resources: [bundles], verbs: *watch}
      - {apiGroups: [""], resources: [namespaces, configmaps], verbs: *watch}
    sources: [*watchSecrets]
    bundleSecrets: [*watchSecrets]

  matrix:
    cluster:
      - {apiGroups: [pawl.dev], resources: [synapses, heisenbridges, mautrixsignals, bridges], verbs: *watch}
      - &watchWorkloads {apiGroups: [""], resources: [configmaps, secrets, serviceaccounts, services, persistentvolumeclaims, pods], verbs: *watch}
      - &watchDeployments {apiGroups: [apps], resources: [deployments], verbs: *watch}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: *watch}
      - {apiGroups: [postgres-operator.crunchydata.com], resources: [postgresclusters], verbs: *watch}
      - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: *watch}
      - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: *watch}
      - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: *watch}
      - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: *watch}
      - *events

  automations:
    cluster:
      - {apiGroups: [pawl.dev], resources: [automations, approvals, notifiers], verbs: *watch}
      - {apiGroups: [pawl.dev], resources: [automationruns], verbs: [get, list, watch, create, patch]}
      - {apiGroups: [""], resources: [namespaces], verbs: *watch}
      - *watchCRDs

  operators:
    cluster:
      - {apiGroups: [pawl.dev], resources: [catalogs, operators], verbs: *watch}
      - *watchWorkloads
      - *watchDeployments
      - *watchClusterRoles
      - *watchCRDs
      - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: *watch}
      - {apiGroups: [admissionregistration.k8s.io], resources: &webhooks [validatingwebhookconfigurations, mutatingwebhookconfigurations], verbs: *watch}
      - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: *watch}
      - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *watch}
      - {apiGroups: [core.rukpak.io], resources: [bundledeployments], verbs: *watch}
      - {apiGroups: [operators.coreos.com], resources: [operatorconditions], verbs: *watch}

worker:
  always:
    system:
      - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}
      - {apiGroups: [""], resources: [secrets], verbs: &own [get, list, create, update, delete]}
      # A backup is patched, one entry of the record at a time. A new token's Secret is watched until it is filled.
      - {apiGroups: [""], resources: [secrets], verbs: [patch, watch]}
      - *events
    default: [*events]

  # Kubernetes lets an account grant only what it holds itself. So this group takes neither escalate nor bind.
  onboarding:
    cluster:
      - {apiGroups: [pawl.dev], resources: [clusters, gitrepos, tenants], verbs: &run [get, list, patch]}
      - {apiGroups: [pawl.dev], resources: [gitrepos/status, tenants/status], verbs: [update]}
      - {apiGroups: [pawl.dev], resources: [clusters/status], verbs: [get, update, patch]}
      - &readTemplates {apiGroups: [pawl.dev], resources: [tenanttemplates], verbs: [get, list]}
      - &ownClusterRoles {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: *own}
      # An account is adopted only if it has no other rights.
      - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [list]}
    system:
      - {apiGroups: [""], resources: [serviceaccounts], verbs: *own}
    credentials:
      - {apiGroups: [""], resources: [secrets], verbs: [get]}

  replication:
    cluster:
      - {apiGroups: [pawl.dev], resources: [tenants, tenantresources, globaltenantresources], verbs: *run}
      - {apiGroups: [pawl.dev], resources: [tenants/status, tenantresources/status, globaltenantresources/status], verbs: [update]}
      - {apiGroups: [pawl.dev], resources: [tenants], verbs: [join]}
      - *readTemplates
      - *ownClusterRoles
      - &watchNamespaces {apiGroups: [""], resources: [namespaces], verbs: *watch}
      - {apiGroups: [""], resources: [configmaps, secrets], verbs: &copy [get, list, create, patch, delete]}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: *copy}
      # A TenantResource is carried out as its own account.
      - &impersonate {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
      - *events

  trust:
    cluster:
      - {apiGroups: [pawl.dev], resources: [bundles], verbs: *run}
      - {apiGroups: [pawl.dev], resources: [bundles/status], verbs: [update]}
      - *watchNamespaces
      - {apiGroups: [""], resources: [configmaps], verbs: *copy}
    sources:
      - {apiGroups: [""], resources: [secrets], verbs: [get, list]}
    bundleSecrets:
      - {apiGroups: [""], resources: [secrets], verbs: *copy}

  matrix:
    cluster:
      - {apiGroups: [pawl.dev], resources: [synapses, heisenbridges, mautrixsignals, bridges], verbs: *run}
      - {apiGroups: [pawl.dev], resources: [synapses/status, heisenbridges/status, mautrixsignals/status, bridges/status], verbs: [update]}
      # A teardown must know whether the namespace goes too.
      - {apiGroups: [""], resources: [namespaces], verbs: [get]}
      - *events
    homeservers:
      - {apiGroups: [pawl.dev], resources: [heisenbridges, mautrixsignals, bridges], verbs: [create, delete]}
      - {apiGroups: [""], resources: [configmaps, secrets, serviceaccounts, services, persistentvolumeclaims], verbs: *own}
      - &listPods {apiGroups: [""], resources: [pods], verbs: [list]}
      - {apiGroups: [apps], resources: [deployments], verbs: *own}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, delete]}
      - {apiGroups: [postgres-operator.crunchydata.com], resources: [postgresclusters], verbs: *own}
      - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: *own}
      - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: *own}
      - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: *own}
      - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: *own}
    anyuid:
      - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create, update]}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: ["system:openshift:scc:anyuid"], verbs: [bind]}

  automations:
    cluster:
      - {apiGroups: [pawl.dev], resources: [automations, notifiers], verbs: *run}
      - {apiGroups: [pawl.dev], resources: [notifiers/status], verbs: [update]}
      - {apiGroups: [pawl.dev], resources: [automationruns], verbs: [get, list, patch, delete]}
      - {apiGroups: [pawl.dev], resources: [automations/status, automationruns/status], verbs: [update, patch]}
      - {apiGroups: [pawl.dev], resources: [approvals], verbs: [get, list, patch, delete]}
      - {apiGroups: [""], resources: [namespaces], verbs: [get, list]}
    system: [*impersonate]

  # A bundle brings RBAC of its own, so these amount to an administrator's rights.
  operators:
    cluster:
      - {apiGroups: [pawl.dev], resources: [catalogs, operators], verbs: *run}
      - {apiGroups: [pawl.dev], resources: [catalogs/status, operators/status], verbs: [update]}
      - {apiGroups: [operators.coreos.com], resources: [catalogsources], verbs: [get]}
      - {apiGroups: [""], resources: [namespaces], verbs: [get, create, patch]}
      - {apiGroups: [""], resources: [configmaps, secrets, serviceaccounts, services], verbs: &install [get, list, create, update, patch, delete]}
      - *listPods
      - {apiGroups: [apps], resources: [deployments], verbs: *install}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings, roles, rolebindings], verbs: *install}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, roles], verbs: [escalate, bind]}
      - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: *install}
      - {apiGroups: [admissionregistration.k8s.io], resources: *webhooks, verbs: *install}
      - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: *install}
      - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: *install}
      - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *install}
      - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: *install}
      - {apiGroups: [monitoring.coreos.com], resources: [servicemonitors, podmonitors, prometheusrules], verbs: *install}
      - {apiGroups: [console.openshift.io], resources: [consoleclidownloads, consolelinks, consoleplugins, consolequickstarts, consoleyamlsamples], verbs: *install}
      - {apiGroups: [core.rukpak.io], resources: [bundledeployments], verbs: *install}
      - {apiGroups: [operators.coreos.com], resources: [operatorconditions], verbs: *install}
      # An upgrade is judged by the stored objects of a bundle's kinds, which can be in any group.
      - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
      - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions/status], verbs: [update]}

# Every other call is made with its caller's token. templates/api-policy.yaml narrows the writes.
api:
  always:
    cluster:
      - {apiGroups: [pawl.dev], resources: [clusters], verbs: [get, redeem]}
      - {apiGroups: [pawl.dev], resources: [clusters/status], verbs: [patch]}
      # A join must not name this cluster.
      - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
    system:
      - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update]}
