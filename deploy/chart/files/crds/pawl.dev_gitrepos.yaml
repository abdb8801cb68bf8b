---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: gitrepos.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: GitRepo
    listKind: GitRepoList
    plural: gitrepos
    singular: gitrepo
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.gitHostType
      name: Host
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
    - jsonPath: .status.url
      name: URL
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: GitRepo is a private repo that belongs to no Cluster or Tenant.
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
              accessToken:
                description: AccessToken asks for a token that may push to the repo,
                  and is renewed before it expires. Only GitLab has them.
                properties:
                  secretRef:
                    description: SecretRef names the Secret in the system namespace
                      to which Pawl writes the token, under the key "token".
                    maxLength: 253
                    type: string
                type: object
              apiSecretRef:
                description: APISecretRef names the Secret that holds the git host's
                  endpoint, token and type.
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
                description: CIVariables are set on the repo. Variables of other names
                  are left alone.
                items:
                  description: |-
                    CIVariable is a CI variable on GitLab. On GitHub and Gitea it is an Actions secret if it is masked or comes from a
                    Secret, and otherwise an Actions variable.
                  properties:
                    gitlabOptions:
                      description: GitlabOptions are GitLab's settings for the variable.
                      properties:
                        description:
                          description: Description of the variable.
                          maxLength: 255
                          type: string
                        masked:
                          description: Masked hides it in job logs.
                          type: boolean
                        protected:
                          description: Protected gives it only to pipelines of protected
                            branches and tags.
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
                      description: ValueFrom takes the value from a Secret, and follows
                        its edits.
                      properties:
                        secretKeyRef:
                          description: SecretKeyRef names a key of a Secret in the
                            system namespace.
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
                              description: Optional makes the value empty if the Secret
                                or the key is missing.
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
                description: CreationPolicy overrides the Cluster's or Tenant's creationPolicy
                  for this repo.
                enum:
                - Create
                - Adopt
                type: string
              deletionPolicy:
                description: DeletionPolicy overrides the Cluster's or Tenant's deletionPolicy
                  for this repo.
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
                      description: Type of the key, such as ssh-ed25519. It may be
                        left out if key holds a whole line of authorized_keys.
                      maxLength: 64
                      type: string
                    writeAccess:
                      description: WriteAccess lets the key push.
                      type: boolean
                  required:
                  - key
                  type: object
                description: DeployKeys are public SSH keys with access to the repo,
                  by title. Keys with other titles are left alone.
                maxProperties: 200
                type: object
              displayName:
                description: DisplayName becomes the repo's description. Defaults
                  to the owner's displayName.
                maxLength: 255
                type: string
              generatedDeployKeys:
                additionalProperties:
                  description: GeneratedDeployKey describes a key for Pawl to generate.
                  properties:
                    type:
                      description: Type is ssh-rsa for RSA. Anything else means Ed25519.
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
                description: Path is the organisation, group or user that holds the
                  repo.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must name an organisation, group or user on the git host:
                    use up to 255 letters, digits, ''_'', ''-'' and ''.'', with ''/''
                    only between groups'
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
                description: RepoType is auto (the default), or unmanaged for a repo
                  that Pawl never touches.
                enum:
                - auto
                - unmanaged
                type: string
              suspend:
                description: Suspend stops all work on this object, its teardown included,
                  until it is set to false.
                type: boolean
              templateFiles:
                additionalProperties:
                  type: string
                description: |-
                  TemplateFiles are created if they are absent, and updated until someone else edits them. The content {delete}
                  removes a file.
                maxProperties: 200
                type: object
              tenantRef:
                description: TenantRef makes `pawl runs --tenant` list this repo's
                  runs. The Tenant need not exist.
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
            type: object
            x-kubernetes-validations:
            - message: 'a managed repo needs apiSecretRef, path and repoName: add
                what is missing, or set repoType to unmanaged'
              rule: (has(self.repoType) && self.repoType == 'unmanaged') || (has(self.apiSecretRef)
                && has(self.path) && has(self.repoName))
          status:
            default:
              observedGeneration: -1
            description: Status is the observed state.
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
              gitHostType:
                description: GitHostType is gitlab, github or gitea.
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
              hostKeys:
                description: HostKeys are the SSH host keys for that URL.
                type: string
              lastHandledReplay:
                description: LastHandledReplay is the last value of the annotation
                  pawl.dev/replay that a run has handled.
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
              url:
                description: URL is the repo's SSH URL.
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
        - message: shorten metadata.name to 63 characters
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
