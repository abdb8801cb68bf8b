---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusters.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.displayName
      name: Display name
      priority: 1
      type: string
    - jsonPath: .spec.tenantRef.name
      name: Tenant
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.connection.reachable
      name: Reachable
      priority: 1
      type: boolean
    - jsonPath: .status.connection.version
      name: Version
      priority: 1
      type: string
    - jsonPath: .status.lastReport
      name: Last report
      priority: 1
      type: date
    - jsonPath: .status.gitRepoURL
      name: Repo
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Cluster is a Kubernetes cluster of a Tenant. Pawl gives it a catalog repo, a ServiceAccount
          whose token is stored in Vault, and a bootstrap token.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the desired state.
            properties:
              creationPolicy:
                description: |-
                  CreationPolicy says what happens when the repo, Vault secret or ServiceAccount already exists:
                  Create (the default) reports a conflict, and Adopt takes it over.
                enum:
                - Create
                - Adopt
                type: string
              deletionPolicy:
                description: |-
                  DeletionPolicy says what deleting this Cluster does to its repo and to everything under its
                  Vault path: Archive (the default), Delete or Retain.
                enum:
                - Archive
                - Delete
                - Retain
                type: string
              displayName:
                description: DisplayName is a human-readable name. It may change freely.
                maxLength: 255
                type: string
              enableCompilePipeline:
                description: EnableCompilePipeline includes the Cluster in its Tenant's
                  compile pipeline.
                type: boolean
              facts:
                additionalProperties:
                  type: string
                description: |-
                  Facts describe the cluster, such as its cloud or region, for its agent and other tools to read. There may be
                  4,096, of 256 KiB in all.
                maxProperties: 4096
                type: object
                x-kubernetes-validations:
                - message: the facts are limited to 256 KiB in all, because the status
                    repeats them
                  rule: self.map(k, size(k) + size(self[k])).sum() <= 262144
              gitHostKeys:
                description: GitHostKeys are the SSH host keys for gitRepoURL. They
                  are copied to the status.
                maxLength: 16384
                type: string
              gitRepoTemplate:
                description: GitRepoTemplate describes the catalog repo. Without it
                  Pawl makes none.
                properties:
                  accessToken:
                    description: AccessToken asks for a token that may push to the
                      repo, and is renewed before it expires. Only GitLab has them.
                    properties:
                      secretRef:
                        description: SecretRef names the Secret in the system namespace
                          to which Pawl writes the token, under the key "token".
                        maxLength: 253
                        type: string
                    type: object
                  apiSecretRef:
                    description: APISecretRef names the Secret that holds the git
                      host's endpoint, token and type.
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\{\{
                        type: string
                      namespace:
                        description: Namespace of the object. Defaults to Pawl's system
                          namespace.
                        maxLength: 63
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$|\{\{
                        type: string
                    required:
                    - name
                    type: object
                  ciVariables:
                    description: CIVariables are set on the repo. Variables of other
                      names are left alone.
                    items:
                      description: |-
                        CIVariable is a CI variable on GitLab. On GitHub and Gitea it is an Actions secret if it is masked or comes from a
                        Secret, and otherwise an Actions variable.
                      properties:
                        gitlabOptions:
                          description: GitlabOptions are GitLab's settings for the
                            variable.
                          properties:
                            description:
                              description: Description of the variable.
                              maxLength: 255
                              type: string
                            masked:
                              description: Masked hides it in job logs.
                              type: boolean
                            protected:
                              description: Protected gives it only to pipelines of
                                protected branches and tags.
                              type: boolean
                            raw:
                              description: Raw keeps $ in the value from being expanded.
                              type: boolean
                          type: object
                        name:
                          description: Name of the variable.
                          maxLength: 255
                          minLength: 1
                          type: string
                        value:
                          description: Value of the variable.
                          type: string
                        valueFrom:
                          description: ValueFrom takes the value from a Secret, and
                            follows its edits.
                          properties:
                            secretKeyRef:
                              description: SecretKeyRef names a key of a Secret in
                                the system namespace.
                              properties:
                                key:
                                  description: Key within the Secret.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                name:
                                  description: Name of the Secret.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                optional:
                                  description: Optional makes the value empty if the
                                    Secret or the key is missing.
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                          required:
                          - secretKeyRef
                          type: object
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set value or valueFrom, not both
                        rule: '!has(self.value) || !has(self.valueFrom)'
                    maxItems: 200
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  creationPolicy:
                    description: CreationPolicy overrides the Cluster's or Tenant's
                      creationPolicy for this repo.
                    enum:
                    - Create
                    - Adopt
                    type: string
                  deletionPolicy:
                    description: DeletionPolicy overrides the Cluster's or Tenant's
                      deletionPolicy for this repo.
                    enum:
                    - Archive
                    - Delete
                    - Retain
                    type: string
                  deployKeys:
                    additionalProperties:
                      description: DeployKey is a public SSH key.
                      properties:
                        key:
                          description: Key is the public key in base64.
                          maxLength: 8192
                          type: string
                        type:
                          description: Type of the key, such as ssh-ed25519. It may
                            be left out if key holds a whole line of authorized_keys.
                          maxLength: 64
                          type: string
                        writeAccess:
                          description: WriteAccess lets the key push.
                          type: boolean
                      required:
                      - key
                      type: object
                    description: DeployKeys are public SSH keys with access to the
                      repo, by title. Keys with other titles are left alone.
                    maxProperties: 200
                    type: object
                  displayName:
                    description: DisplayName becomes the repo's description. Defaults
                      to the owner's displayName.
                    maxLength: 255
                    type: string
                  generatedDeployKeys:
                    additionalProperties:
                      description: GeneratedDeployKey describes a key for Pawl to
                        generate.
                      properties:
                        type:
                          description: Type is ssh-rsa for RSA. Anything else means
                            Ed25519.
                          maxLength: 64
                          type: string
                        writeAccess:
                          description: WriteAccess lets the key push.
                          type: boolean
                      type: object
                    description: |-
                      GeneratedDeployKeys are generated once. Each is stored in the Secret <owner>-deploy-key-<name>, and has the title
                      generated-<name>.
                    maxProperties: 20
                    type: object
                  path:
                    description: Path is the organisation, group or user that holds
                      the repo.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: 'must name an organisation, group or user on the git
                        host: use up to 255 letters, digits, ''_'', ''-'' and ''.'',
                        with ''/'' only between groups'
                      rule: self.contains('{{') || (self.size() <= 255 && self.matches('^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$'))
                  repoName:
                    description: RepoName is the name of the repo.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: 'is not a valid repo name: use only up to 100 letters,
                        digits, ''_'', ''-'' and single dots, and leave out the ending
                        .git'
                      rule: self.contains('{{') || (self.size() <= 100 && self.matches('^[A-Za-z0-9_.-]+$')
                        && !self.contains('..') && self != '.' && !self.endsWith('.git'))
                  repoType:
                    description: RepoType is auto (the default), or unmanaged for
                      a repo that Pawl never touches.
                    enum:
                    - auto
                    - unmanaged
                    type: string
                  templateFiles:
                    additionalProperties:
                      type: string
                    description: |-
                      TemplateFiles are created if they are absent, and updated until someone else edits them. The content {delete}
                      removes a file.
                    maxProperties: 200
                    type: object
                type: object
              gitRepoURL:
                description: |-
                  GitRepoURL is the URL of a catalog repo that Pawl does not manage. It is copied to the status,
                  unless gitRepoTemplate asks for a managed repo.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: 'must not hold a password or token, because it is copied
                    to the status: leave out any query, and for HTTP the user'
                  rule: '!self.matches(''(?i)://[^/]*:[^/]*@|https?://[^/]*@|[?#]'')'
              globalGitRepoRevision:
                description: GlobalGitRepoRevision is the ref of the global repo to
                  compile. Defaults to the Tenant's globalGitRepoRevision.
                maxLength: 255
                type: string
              secrets:
                description: Secrets are stored in Vault, under <tenant>/<cluster>/.
                items:
                  description: VaultSecret is an additional secret under the Vault
                    path of a Cluster or a Tenant. Other writers' keys are kept.
                  properties:
                    fromSecret:
                      description: FromSecret copies keys from a Kubernetes Secret,
                        and keeps them in sync.
                      properties:
                        keys:
                          description: Keys to take. Defaults to all of them.
                          items:
                            type: string
                          maxItems: 100
                          type: array
                          x-kubernetes-list-type: set
                        name:
                          description: Name of the object.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\{\{
                          type: string
                        namespace:
                          description: Namespace of the object. Defaults to Pawl's
                            system namespace.
                          maxLength: 63
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$|\{\{
                          type: string
                      required:
                      - name
                      type: object
                    generate:
                      additionalProperties:
                        description: GeneratedType is a kind of value that Pawl can
                          generate. An SSHKey also gives the key <name>.pub.
                        enum:
                        - Password
                        - Token
                        - SSHKey
                        type: string
                      description: Generate names the keys that are generated, each
                        with its type. Only a rotation replaces their values.
                      maxProperties: 20
                      type: object
                    path:
                      description: 'Path of the secret, relative to its owner''s.
                        A Tenant''s secret cannot use ''/'': subfolders belong to
                        its Clusters.'
                      maxLength: 255
                      minLength: 1
                      type: string
                    rotateEvery:
                      description: RotateEvery replaces the generated values this
                        often, as in 30d. The value before stays in <key>.previous.
                      maxLength: 18
                      type: string
                      x-kubernetes-validations:
                      - message: must be a time of at least 1m, such as 30d, 720h
                          or 1h30m
                        rule: self.matches('^[1-9][0-9]{0,3}d$') || self.matches('^([0-9]{1,5}[hms]){1,3}$')
                          && duration(self) >= duration('1m')
                  required:
                  - path
                  type: object
                  x-kubernetes-validations:
                  - message: set generate, fromSecret or both
                    rule: has(self.generate) || has(self.fromSecret)
                  - message: rotateEvery goes with generate
                    rule: '!has(self.rotateEvery) || has(self.generate)'
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - path
                x-kubernetes-list-type: map
              suspend:
                description: Suspend stops all work on this object, its teardown included,
                  until it is set to false.
                type: boolean
              tenantGitRepoRevision:
                description: TenantGitRepoRevision is the ref of the Tenant's repo
                  to compile. Defaults to the Tenant's gitRepoRevision.
                maxLength: 255
                type: string
              tenantRef:
                description: TenantRef names the Tenant that owns this Cluster. It
                  cannot change.
                properties:
                  name:
                    description: Name of the Tenant. It is also the first folder of
                      the Vault path.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Tenant''s name, which becomes part of a
                        Vault path: use lower-case letters, digits, ''-'' and single
                        dots, and begin and end with a letter or digit'
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: 'tenantRef cannot change, because the Cluster''s Vault
                    path is under its Tenant''s: create a new Cluster for the other
                    Tenant'
                  rule: self == oldSelf
              tokenLifeTime:
                description: TokenLifeTime is how long after it was issued the bootstrap
                  token expires, as a Go duration. Defaults to 24h.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be a positive duration in h, m or s, such as 30m or
                    24h (for 7 days write 168h)
                  rule: self == '' || self.contains('{{') || (self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                    && !self.matches('[0-9]{7}h') && duration(self) > duration('0s'))
            required:
            - tenantRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status is the observed state, and what the cluster's own
              agent reports.
            properties:
              accessToken:
                description: AccessToken describes the present access token without
                  holding it.
                properties:
                  expiresAt:
                    description: ExpiresAt is when it stops working.
                    format: date-time
                    type: string
                  id:
                    description: ID is the token's ID on the git host.
                    format: int64
                    type: integer
                  renewAt:
                    description: RenewAt is when Pawl issues the next token.
                    format: date-time
                    type: string
                  secretRef:
                    description: SecretRef names the Secret that holds it, under the
                      key "token".
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\{\{
                        type: string
                      namespace:
                        description: Namespace of the object. Defaults to Pawl's system
                          namespace.
                        maxLength: 63
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$|\{\{
                        type: string
                    required:
                    - name
                    type: object
                required:
                - expiresAt
                - id
                - renewAt
                - secretRef
                type: object
              bootstrapToken:
                description: BootstrapToken describes the token with which the cluster's
                  agent is installed.
                properties:
                  rotation:
                    description: Rotation is the rotation request for which this token
                      was issued, if it replaced an earlier token.
                    maxLength: 128
                    type: string
                  secretRef:
                    description: SecretRef names the Secret that holds the value under
                      the key "token", for as long as it is valid.
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\{\{
                        type: string
                      namespace:
                        description: Namespace of the object. Defaults to Pawl's system
                          namespace.
                        maxLength: 63
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$|\{\{
                        type: string
                    required:
                    - name
                    type: object
                  tokenValid:
                    description: TokenValid is false once the token has expired or
                      was spent. The service that redeems it may set it to false.
                    type: boolean
                  validUntil:
                    description: ValidUntil is when the token expires.
                    format: date-time
                    type: string
                required:
                - tokenValid
                - validUntil
                type: object
                x-kubernetes-validations:
                - message: a bootstrap token that was spent cannot become valid again
                  rule: oldSelf.tokenValid || !self.tokenValid || (has(self.rotation)
                    && (!has(oldSelf.rotation) || self.rotation != oldSelf.rotation))
              compileMeta:
                description: CompileMeta is reported by the catalog compiler.
                properties:
                  commodoreBuildInfo:
                    additionalProperties:
                      description: ReportedText is a value that another program writes
                        into a status.
                      maxLength: 4096
                      type: string
                    description: CommodoreBuildInfo describes the compiler.
                    maxProperties: 64
                    type: object
                  global:
                    description: Global is the version of the global configuration.
                    properties:
                      gitSha:
                        description: GitSHA is the commit.
                        maxLength: 4096
                        type: string
                      path:
                        description: Path is the folder within the repo.
                        maxLength: 4096
                        type: string
                      url:
                        description: URL of the repo.
                        maxLength: 4096
                        type: string
                      version:
                        description: Version is the ref that was asked for.
                        maxLength: 4096
                        type: string
                    type: object
                  instances:
                    additionalProperties:
                      description: CompiledInstance is an instance of a component
                        that went into a catalog.
                      properties:
                        component:
                          description: Component is the name of the component.
                          maxLength: 4096
                          type: string
                        gitSha:
                          description: GitSHA is the commit.
                          maxLength: 4096
                          type: string
                        path:
                          description: Path is the folder within the repo.
                          maxLength: 4096
                          type: string
                        url:
                          description: URL of the repo.
                          maxLength: 4096
                          type: string
                        version:
                          description: Version is the ref that was asked for.
                          maxLength: 4096
                          type: string
                      type: object
                    description: Instances are the versions of the component instances,
                      by name.
                    maxProperties: 512
                    type: object
                  lastCompile:
                    description: LastCompile is when the catalog was last compiled.
                    format: date-time
                    type: string
                  packages:
                    additionalProperties:
                      description: CompiledVersion is a git revision that went into
                        a catalog.
                      properties:
                        gitSha:
                          description: GitSHA is the commit.
                          maxLength: 4096
                          type: string
                        path:
                          description: Path is the folder within the repo.
                          maxLength: 4096
                          type: string
                        url:
                          description: URL of the repo.
                          maxLength: 4096
                          type: string
                        version:
                          description: Version is the ref that was asked for.
                          maxLength: 4096
                          type: string
                      type: object
                    description: Packages are the versions of the configuration packages,
                      by name.
                    maxProperties: 512
                    type: object
                  tenant:
                    description: Tenant is the version of the Tenant's configuration.
                    properties:
                      gitSha:
                        description: GitSHA is the commit.
                        maxLength: 4096
                        type: string
                      path:
                        description: Path is the folder within the repo.
                        maxLength: 4096
                        type: string
                      url:
                        description: URL of the repo.
                        maxLength: 4096
                        type: string
                      version:
                        description: Version is the ref that was asked for.
                        maxLength: 4096
                        type: string
                    type: object
                type: object
              conditions:
                description: |-
                  Conditions are Ready, Reconciling (a run is working, waiting or retrying)
                  and Stalled (nothing more happens until something changes).
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              connection:
                description: Connection says whether the cluster answers. It is set
                  while the Secret <name>-kubeconfig exists.
                properties:
                  message:
                    description: Message says why the cluster is not reachable.
                    type: string
                  reachable:
                    description: Reachable is true if the cluster answers, and accepts
                      the kubeconfig.
                    type: boolean
                  since:
                    description: Since is when Reachable or UID last changed.
                    format: date-time
                    type: string
                  uid:
                    description: UID is that of its namespace kube-system, as last
                      seen. A cluster that is made anew has another.
                    type: string
                  version:
                    description: Version is that of its API server, as last seen.
                    type: string
                required:
                - reachable
                - since
                type: object
              deployKey:
                description: |-
                  DeployKey is the public SSH key that the cluster's agent has reported. It becomes the read-only deploy key
                  "steward" of a managed repo.
                maxLength: 4096
                pattern: ^[a-z0-9@.-]+ [A-Za-z0-9+/]+=*$
                type: string
              effective:
                description: Effective holds the fields that other tools read, with
                  the templates and defaults applied.
                properties:
                  displayName:
                    description: DisplayName is the human-readable name.
                    type: string
                  facts:
                    additionalProperties:
                      type: string
                    description: Facts are spec.facts, merged with the template's.
                    type: object
                  globalGitRepoRevision:
                    description: GlobalGitRepoRevision is the ref of the global repo.
                      Empty means HEAD.
                    type: string
                  tenantGitRepoRevision:
                    description: TenantGitRepoRevision is the ref of the Tenant's
                      repo. Empty means HEAD.
                    type: string
                type: object
              facts:
                additionalProperties:
                  description: ReportedText is a value that another program writes
                    into a status.
                  maxLength: 4096
                  type: string
                description: Facts are reported by the cluster's agent.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a fact's name is limited to 253 characters
                  rule: self.all(k, size(k) <= 253)
              fingerprint:
                description: Fingerprint is an opaque hash of the inputs that this
                  status describes.
                type: string
              generatedDeployKeys:
                additionalProperties:
                  description: GeneratedDeployKeyStatus describes a generated key.
                  properties:
                    key:
                      description: Key is the public key in base64.
                      maxLength: 8192
                      type: string
                    secretRef:
                      description: SecretRef names the Secret with publicKey and privateKey.
                      properties:
                        name:
                          description: Name of the object.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\{\{
                          type: string
                        namespace:
                          description: Namespace of the object. Defaults to Pawl's
                            system namespace.
                          maxLength: 63
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$|\{\{
                          type: string
                      required:
                      - name
                      type: object
                    type:
                      description: Type of the key, such as ssh-ed25519. It may be
                        left out if key holds a whole line of authorized_keys.
                      maxLength: 64
                      type: string
                    writeAccess:
                      description: WriteAccess lets the key push.
                      type: boolean
                  required:
                  - key
                  - secretRef
                  type: object
                description: GeneratedDeployKeys holds the public half of each generated
                  key, by title.
                type: object
              gitHostKeys:
                description: GitHostKeys are the SSH host keys for gitRepoURL.
                type: string
              gitHostType:
                description: GitHostType is gitlab, github or gitea.
                type: string
              gitRepoURL:
                description: GitRepoURL is the SSH URL of the catalog repo.
                type: string
              held:
                description: Held lists the actions that wait for `pawl confirm`.
                items:
                  description: HeldAction is something that Pawl does only once a
                    person has confirmed it.
                  properties:
                    id:
                      description: ID identifies the action. To confirm the action,
                        `pawl confirm` adds the ID to the annotation pawl.dev/confirmed.
                      type: string
                    message:
                      description: Message says what would happen.
                      type: string
                    reason:
                      description: Reason is the reason that the conditions show while
                        the action is held.
                      type: string
                  required:
                  - id
                  - message
                  - reason
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              lastHandledReplay:
                description: LastHandledReplay is the last value of the annotation
                  pawl.dev/replay that a run has handled.
                type: string
              lastReport:
                description: LastReport is when the cluster's agent last reported.
                  While its reports change nothing, it moves once an hour.
                format: date-time
                type: string
              lastRun:
                description: LastRun is the last run that changed something.
                properties:
                  changes:
                    description: Changes lists what it did.
                    items:
                      type: string
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                  earlierRepairs:
                    description: EarlierRepairs lists when the last resyncs before
                      it made the same changes, under the same inputs.
                    items:
                      format: date-time
                      type: string
                    maxItems: 2
                    type: array
                    x-kubernetes-list-type: atomic
                  reason:
                    description: Reason says why the run started.
                    type: string
                  runID:
                    description: RunID identifies the run in Temporal.
                    type: string
                  time:
                    description: Time is when its changes were reported.
                    format: date-time
                    type: string
                required:
                - changes
                - runID
                - time
                type: object
              nextKeyCheck:
                description: NextKeyCheck is when Pawl looks at the deploy keys again,
                  during the day after a change of the git credentials.
                format: date-time
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              renewAt:
                description: RenewAt is when a run next starts to renew something
                  that would expire, such as a version of a Vault secret.
                format: date-time
                type: string
              serviceAccountRef:
                description: ServiceAccountRef names the Cluster's ServiceAccount,
                  and the Secret of the same name that holds its token.
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\{\{
                    type: string
                  namespace:
                    description: Namespace of the object. Defaults to Pawl's system
                      namespace.
                    maxLength: 63
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$|\{\{
                    type: string
                required:
                - name
                type: object
              vaultPath:
                description: VaultPath is where Vault holds the ServiceAccount's token,
                  under the key "token".
                type: string
              waitingUntil:
                description: |-
                  WaitingUntil is when the current wait is over or times out, if that is known.
                  It is in the year 9999 for an approval without a timeout.
                format: date-time
                type: string
              watched:
                description: Watched lists the objects that Pawl made, as it last
                  saw them. A change to any of them starts a run.
                items:
                  description: WatchedObject is a Kubernetes object that Pawl made.
                  properties:
                    digest:
                      description: Digest is a keyed hash of its content. It is empty
                        for an object that is missing.
                      type: string
                    fields:
                      description: Fields are the fields that the digest covers, for
                        an object that an Automation reads or applies.
                      type: string
                    kind:
                      description: Kind of the object.
                      type: string
                    kubeConfig:
                      description: KubeConfig names the Secret with the kubeconfig
                        of the object's cluster, unless that is Pawl's own.
                      type: string
                    name:
                      description: Name of the object. It is empty for a list that
                        an Automation reads.
                      type: string
                    namespace:
                      description: Namespace of the object, if it has one.
                      type: string
                    selector:
                      description: Selector picks the objects of such a list.
                      type: string
                    state:
                      description: State is the object's readiness, for a kind that
                        Pawl waits for.
                      type: string
                    version:
                      description: Version is the API version of the kind. It is set
                        for an object that an Automation reads or applies.
                      type: string
                  required:
                  - digest
                  - kind
                  - name
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name becomes part of Vault paths and labels: shorten
            it to 63 characters'
          rule: self.metadata.name.size() <= 63
    selectableFields:
    - jsonPath: .spec.tenantRef.name
    served: true
    storage: true
    subresources:
      status: {}
