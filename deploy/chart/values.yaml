# docs/how-to/install.md explains these values, and docs/reference/security.md the rights that follow from them.

image:
  # Where you have pushed the image that `make image` or the Dockerfile builds. Required.
  repository: ""
  # Defaults to the chart's appVersion. It may end in a digest: 0.1.0@sha256:...
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A group that is off gets neither its CRDs nor its rights.
groups:
  onboarding: true   # Cluster, GitRepo, and a Tenant's account, repo and secrets
  replication: true  # TenantResource, GlobalTenantResource, and a Tenant's namespaces
  trust: true        # Bundle
  matrix: true       # Synapse and its bridges
  automations: true  # Automation, Notifier
  operators: true    # Catalog and Operator

# Holds credentials, records and the Clusters' accounts. Defaults to the release's namespace; any other must exist.
systemNamespace: ""

# Pawl's other settings, by the names of their flags. For example:
#   resync: 1h
#   secret-namespaces: [git-credentials]
settings:
  log-format: json

temporal:
  # HOST:PORT of an existing Temporal. Required, unless bundled.enabled is set.
  address: ""
  namespace: default
  tls:
    # Any other value under tls, and an API key, turn it on too.
    enabled: false
    serverName: ""
    # The CA of the server, if that is not a public one.
    caSecret: {name: "", key: ca.crt}
    # For mTLS: a Secret with tls.crt and tls.key.
    clientSecret: {name: ""}
  apiKeySecret: {name: "", key: api-key}
  # For a trial: one node of Temporal's development server, with SQLite on a volume.
  # Pawl then runs in the same pod, with the values under worker. Replicas, budgets and the values under trigger are ignored.
  bundled:
    enabled: false
    # Another tag starts with an empty database, so name a fixed version.
    image: temporalio/temporal:1.7.0
    # Kubernetes refuses a later change of these two.
    storage: {size: 5Gi, className: ""}
    resources:
      requests: {cpu: 200m, memory: 512Mi}
    # On OpenShift, set these three to null.
    podSecurityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}

vault:
  # Without it, nothing is stored in Vault.
  address: ""
  namespace: ""
  mount: kv
  caSecret: {name: "", key: ca.crt}
  auth:
    # kubernetes, approle or token
    method: kubernetes
    # Where the method is mounted, if not at its name.
    path: ""
    kubernetes:
      role: pawl
      # If the role demands one, a token for it is projected.
      audience: ""
    approle:
      roleID: ""
      secretIDSecret: {name: "", key: secret-id}
    token:
      secret: {name: "", key: token}

rbac:
  # replication: what may be copied, beside ConfigMaps, Secrets and RoleBindings.
  copiedKinds:
    - {apiGroups: [""], resources: [limitranges, resourcequotas, serviceaccounts]}
    - {apiGroups: [networking.k8s.io], resources: [networkpolicies]}
  # replication: the roles that may be bound in a Tenant's namespaces. Empty means any.
  bindableRoles: []
  # trust: whether Bundles may write Secrets, which takes the right to read all of them.
  bundleSecrets: false
  # matrix: the namespaces in which Synapses and bridges may run. Empty means all.
  matrixNamespaces: []
  # automations: the kinds that Automations are for, beside Pawl's own, and those whose changes their steps should see at once.
  automationKinds: []

trigger:
  # One leads, and the others stand by.
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  serviceAccountAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

worker:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # Room in /tmp, where catalogs and bundles are unpacked.
  scratchSize: 4Gi
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  serviceAccountAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# The fleet API, for Steward, Commodore and `pawl join`: docs/reference/fleet-api.md.
api:
  enabled: false
  # Where the clusters reach it, such as https://fleet.example.com. Required.
  publicURL: ""
  # It needs one of these two: a Secret with tls.crt and tls.key, or an Ingress that ends TLS.
  tls: {secretName: ""}
  ingress: {enabled: false, className: "", tlsSecretName: "", annotations: {}}
  service: {type: ClusterIP, port: 8080, annotations: {}}
  # In place of the Steward that `pawl api --help` names.
  stewardImage: ""
  # Where Commodore's users sign in. The API server must accept that provider's tokens.
  oidc: {clientID: "", discoveryURL: ""}
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  serviceAccountAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  extraEnv: []

# These take the CRDs of the Prometheus Operator.
monitoring:
  podMonitor: false
  prometheusRule: false
  # For Prometheus to select the two by.
  labels: {}
