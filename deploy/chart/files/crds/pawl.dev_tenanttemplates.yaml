---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tenanttemplates.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: TenantTemplate
    listKind: TenantTemplateList
    plural: tenanttemplates
    singular: tenanttemplate
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: TenantTemplate holds defaults for every Tenant. They are applied
          at run time, and never written to a Tenant.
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
            description: Spec fills the fields that a Tenant leaves empty.
            properties:
              additionalResources:
                description: AdditionalResources are objects to keep in each namespace.
                properties:
                  copyFrom:
                    description: CopyFrom names live objects to copy. The copies follow
                      their edits.
                    items:
                      description: CopySource names live objects of one kind in one
                        namespace.
                      properties:
                        apiVersion:
                          description: APIVersion of the objects. Defaults to v1.
                          maxLength: 317
                          type: string
                        kind:
                          description: Kind of the objects.
                          maxLength: 63
                          pattern: ^[A-Za-z][-A-Za-z0-9]*$
                          type: string
                        name:
                          description: Name of one object. If it goes missing, its
                            copies stay and that is reported.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace of the objects. Defaults to a TenantResource's
                            namespace, and otherwise to Pawl's system namespace.
                          maxLength: 63
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                          type: string
                        selector:
                          description: Selector picks objects by their labels. When
                            an object stops matching, its copies are pruned.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - kind
                      type: object
                      x-kubernetes-validations:
                      - message: set either name or selector
                        rule: has(self.name) != has(self.selector)
                    maxItems: 50
                    type: array
                    x-kubernetes-list-type: atomic
                  items:
                    description: Items are copied as they are. Each is an object,
                      or a string with one or more objects in YAML.
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 200
                    type: array
                    x-kubernetes-list-type: atomic
                  namespaceSelector:
                    description: NamespaceSelector narrows the Tenant's namespaces.
                      Without it, all of them get the objects.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  onImmutableChange:
                    description: |-
                      OnImmutableChange says what happens when an immutable field of a copy must change. Report (the default) leaves
                      the copy as it is, and Recreate deletes and recreates it. A RoleBinding is always recreated. Recreating a copy
                      that can hold data also needs deletionPolicy Delete, or `pawl confirm`.
                    enum:
                    - Report
                    - Recreate
                    type: string
                  templates:
                    description: Templates are items with CEL expressions in ${…},
                      such as ${tenant.metadata.name} or ${ns.metadata.name}.
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 200
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              additionalRoleBindings:
                description: AdditionalRoleBindings are made in each of the Tenant's
                  namespaces.
                items:
                  description: AdditionalRoleBinding gives subjects a ClusterRole
                    in each of a Tenant's namespaces.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations to add.
                      maxProperties: 64
                      type: object
                    clusterRoleName:
                      description: ClusterRoleName names the role.
                      maxLength: 200
                      pattern: ^[^/%]+$
                      type: string
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels to add.
                      maxProperties: 64
                      type: object
                    subjects:
                      description: Subjects get the role. A ServiceAccount with no
                        namespace is looked up in each target namespace.
                      items:
                        description: |-
                          Subject contains a reference to the object or user identities a role binding applies to.  This can either hold a direct API object reference,
                          or a value for non-objects such as user and group names.
                        properties:
                          apiGroup:
                            description: |-
                              apiGroup holds the API group of the referenced subject.
                              Defaults to "" for ServiceAccount subjects.
                              Defaults to "rbac.authorization.k8s.io" for User and Group subjects.
                            type: string
                          kind:
                            description: |-
                              kind of object being referenced. Values defined by this API group are "User", "Group", and "ServiceAccount".
                              If the Authorizer does not recognized the kind value, the Authorizer should report an error.
                            type: string
                          name:
                            description: name of the object being referenced.
                            type: string
                          namespace:
                            description: |-
                              namespace of the referenced object.  If the object kind is non-namespace, such as "User" or "Group", and this value is not empty
                              the Authorizer should report an error.
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                        x-kubernetes-map-type: atomic
                      maxItems: 100
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - clusterRoleName
                  - subjects
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              clusterRoles:
                description: ClusterRoles are roles to bind in each namespace.
                properties:
                  items:
                    description: Items each become a RoleBinding.
                    items:
                      description: ClusterRoleGrant gives subjects a ClusterRole within
                        a namespace.
                      properties:
                        name:
                          description: Name of the ClusterRole.
                          maxLength: 200
                          pattern: ^[^/%]+$
                          type: string
                        subjects:
                          description: Subjects get the role. A ServiceAccount with
                            no namespace is looked up in each target namespace.
                          items:
                            description: |-
                              Subject contains a reference to the object or user identities a role binding applies to.  This can either hold a direct API object reference,
                              or a value for non-objects such as user and group names.
                            properties:
                              apiGroup:
                                description: |-
                                  apiGroup holds the API group of the referenced subject.
                                  Defaults to "" for ServiceAccount subjects.
                                  Defaults to "rbac.authorization.k8s.io" for User and Group subjects.
                                type: string
                              kind:
                                description: |-
                                  kind of object being referenced. Values defined by this API group are "User", "Group", and "ServiceAccount".
                                  If the Authorizer does not recognized the kind value, the Authorizer should report an error.
                                type: string
                              name:
                                description: name of the object being referenced.
                                type: string
                              namespace:
                                description: |-
                                  namespace of the referenced object.  If the object kind is non-namespace, such as "User" or "Group", and this value is not empty
                                  the Authorizer should report an error.
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                            x-kubernetes-map-type: atomic
                          maxItems: 100
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - name
                      - subjects
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  namespaceSelector:
                    description: NamespaceSelector narrows the Tenant's namespaces.
                      Without it, all of them get the bindings.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              clusterTemplate:
                description: |-
                  ClusterTemplate fills the fields that the Tenant's Clusters leave empty. Each string is a Go template
                  whose root is the Cluster, as in {{ .Name }} or {{ .Tenant.Spec.DisplayName }}.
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
                    description: DisplayName is a human-readable name. It may change
                      freely.
                    maxLength: 255
                    type: string
                  enableCompilePipeline:
                    description: EnableCompilePipeline includes the Cluster in its
                      Tenant's compile pipeline.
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
                    - message: the facts are limited to 256 KiB in all, because the
                        status repeats them
                      rule: self.map(k, size(k) + size(self[k])).sum() <= 262144
                  gitHostKeys:
                    description: GitHostKeys are the SSH host keys for gitRepoURL.
                      They are copied to the status.
                    maxLength: 16384
                    type: string
                  gitRepoTemplate:
                    description: GitRepoTemplate describes the catalog repo. Without
                      it Pawl makes none.
                    properties:
                      accessToken:
                        description: AccessToken asks for a token that may push to
                          the repo, and is renewed before it expires. Only GitLab
                          has them.
                        properties:
                          secretRef:
                            description: SecretRef names the Secret in the system
                              namespace to which Pawl writes the token, under the
                              key "token".
                            maxLength: 253
                            type: string
                        type: object
                      apiSecretRef:
                        description: APISecretRef names the Secret that holds the
                          git host's endpoint, token and type.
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
                      ciVariables:
                        description: CIVariables are set on the repo. Variables of
                          other names are left alone.
                        items:
                          description: |-
                            CIVariable is a CI variable on GitLab. On GitHub and Gitea it is an Actions secret if it is masked or comes from a
                            Secret, and otherwise an Actions variable.
                          properties:
                            gitlabOptions:
                              description: GitlabOptions are GitLab's settings for
                                the variable.
                              properties:
                                description:
                                  description: Description of the variable.
                                  maxLength: 255
                                  type: string
                                masked:
                                  description: Masked hides it in job logs.
                                  type: boolean
                                protected:
                                  description: Protected gives it only to pipelines
                                    of protected branches and tags.
                                  type: boolean
                                raw:
                                  description: Raw keeps $ in the value from being
                                    expanded.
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
                              description: ValueFrom takes the value from a Secret,
                                and follows its edits.
                              properties:
                                secretKeyRef:
                                  description: SecretKeyRef names a key of a Secret
                                    in the system namespace.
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
                                      description: Optional makes the value empty
                                        if the Secret or the key is missing.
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
                              description: Type of the key, such as ssh-ed25519. It
                                may be left out if key holds a whole line of authorized_keys.
                              maxLength: 64
                              type: string
                            writeAccess:
                              description: WriteAccess lets the key push.
                              type: boolean
                          required:
                          - key
                          type: object
                        description: DeployKeys are public SSH keys with access to
                          the repo, by title. Keys with other titles are left alone.
                        maxProperties: 200
                        type: object
                      displayName:
                        description: DisplayName becomes the repo's description. Defaults
                          to the owner's displayName.
                        maxLength: 255
                        type: string
                      generatedDeployKeys:
                        additionalProperties:
                          description: GeneratedDeployKey describes a key for Pawl
                            to generate.
                          properties:
                            type:
                              description: Type is ssh-rsa for RSA. Anything else
                                means Ed25519.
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
                        description: Path is the organisation, group or user that
                          holds the repo.
                        maxLength: 1024
                        type: string
                        x-kubernetes-validations:
                        - message: 'must name an organisation, group or user on the
                            git host: use up to 255 letters, digits, ''_'', ''-''
                            and ''.'', with ''/'' only between groups'
                          rule: self.contains('{{') || (self.size() <= 255 && self.matches('^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$'))
                      repoName:
                        description: RepoName is the name of the repo.
                        maxLength: 1024
                        type: string
                        x-kubernetes-validations:
                        - message: 'is not a valid repo name: use only up to 100 letters,
                            digits, ''_'', ''-'' and single dots, and leave out the
                            ending .git'
                          rule: self.contains('{{') || (self.size() <= 100 && self.matches('^[A-Za-z0-9_.-]+$')
                            && !self.contains('..') && self != '.' && !self.endsWith('.git'))
                      repoType:
                        description: RepoType is auto (the default), or unmanaged
                          for a repo that Pawl never touches.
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
                    description: GlobalGitRepoRevision is the ref of the global repo
                      to compile. Defaults to the Tenant's globalGitRepoRevision.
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
                            description: GeneratedType is a kind of value that Pawl
                              can generate. An SSHKey also gives the key <name>.pub.
                            enum:
                            - Password
                            - Token
                            - SSHKey
                            type: string
                          description: Generate names the keys that are generated,
                            each with its type. Only a rotation replaces their values.
                          maxProperties: 20
                          type: object
                        path:
                          description: 'Path of the secret, relative to its owner''s.
                            A Tenant''s secret cannot use ''/'': subfolders belong
                            to its Clusters.'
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
                  tenantGitRepoRevision:
                    description: TenantGitRepoRevision is the ref of the Tenant's
                      repo to compile. Defaults to the Tenant's gitRepoRevision.
                    maxLength: 255
                    type: string
                  tokenLifeTime:
                    description: TokenLifeTime is how long after it was issued the
                      bootstrap token expires, as a Go duration. Defaults to 24h.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration in h, m or s, such as 30m
                        or 24h (for 7 days write 168h)
                      rule: self == '' || self.contains('{{') || (self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                        && !self.matches('[0-9]{7}h') && duration(self) > duration('0s'))
                type: object
              compilePipeline:
                description: CompilePipeline sets up CI in the Tenant's repo, to compile
                  the catalogs of its Clusters.
                properties:
                  enabled:
                    description: Enabled adds the pipeline's files and variables to
                      the repo. Turning it off removes them.
                    type: boolean
                  pipelineFiles:
                    additionalProperties:
                      type: string
                    description: PipelineFiles are created if they are absent, and
                      updated until someone else edits them.
                    maxProperties: 50
                    type: object
                type: object
              creationPolicy:
                description: |-
                  CreationPolicy says what happens when something of the same name already exists:
                  Create (the default) reports a conflict, and Adopt takes it over.
                enum:
                - Create
                - Adopt
                type: string
              deletionPolicy:
                description: |-
                  DeletionPolicy says what deleting this Tenant does to its repo and its secrets in Vault: Archive (the default),
                  Delete or Retain. Its copies are deleted unless the policy is Retain. Its namespaces always stay.
                enum:
                - Archive
                - Delete
                - Retain
                type: string
              displayName:
                description: DisplayName is a human-readable name. It may change freely.
                maxLength: 255
                type: string
              gitRepoRevision:
                description: GitRepoRevision is the ref of the Tenant's repo to compile.
                  Empty means HEAD.
                maxLength: 255
                type: string
              gitRepoTemplate:
                description: GitRepoTemplate describes the Tenant's optional repo,
                  which gets common.yml and a file for each Cluster.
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
                  GitRepoURL is the URL of a repo that Pawl does not manage. It is copied to the status,
                  unless gitRepoTemplate asks for a managed repo.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: 'must not hold a password or token, because it is copied
                    to the status: leave out any query, and for HTTP the user'
                  rule: '!self.matches(''(?i)://[^/]*:[^/]*@|https?://[^/]*@|[?#]'')'
              globalGitRepoRevision:
                description: GlobalGitRepoRevision is the ref of the global repo.
                  Empty means HEAD.
                maxLength: 255
                type: string
              globalGitRepoURL:
                description: GlobalGitRepoURL is the repo with all Tenants' configuration.
                  Defaults to Pawl's --default-global-git-repo-url.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: 'must not hold a password or token, because it is copied
                    to the status: leave out any query, and for HTTP the user'
                  rule: '!self.matches(''(?i)://[^/]*:[^/]*@|https?://[^/]*@|[?#]'')'
              owners:
                description: Owners may add namespaces to the Tenant, and have their
                  roles in each of them.
                items:
                  description: Owner is a user, group or ServiceAccount that owns
                    a Tenant.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations to add.
                      maxProperties: 64
                      type: object
                    clusterRoles:
                      description: ClusterRoles are bound for the owner in each namespace.
                        Defaults to admin; an empty list binds none.
                      items:
                        description: RoleName names a ClusterRole.
                        maxLength: 200
                        pattern: ^[^/%]+$
                        type: string
                      maxItems: 20
                      type: array
                      x-kubernetes-list-type: atomic
                    kind:
                      description: Kind of the owner.
                      enum:
                      - User
                      - Group
                      - ServiceAccount
                      type: string
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels to add.
                      maxProperties: 64
                      type: object
                    name:
                      description: Name of the owner. For a ServiceAccount, write
                        system:serviceaccount:NAMESPACE:NAME.
                      maxLength: 512
                      minLength: 1
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a ServiceAccount is named system:serviceaccount:NAMESPACE:NAME
                    rule: self.kind != 'ServiceAccount' || self.name.matches('^system:serviceaccount:[^:]+:[^:]+$')
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              resyncPeriod:
                description: |-
                  ResyncPeriod is how often all copies are checked even if no change was seen, as a Go duration. 0s means never.
                  Defaults to Pawl's --resync.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration in h, m or s of at least 1s, such as
                    60s or 1h, or 0s for never
                  rule: self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                    && !self.matches('[0-9]{7}h') && (duration(self) == duration('0s')
                    || duration(self) >= duration('1s')))
              secrets:
                description: Secrets are stored in Vault, under <tenant>/.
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
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'only the TenantTemplate named default applies: give it that name'
          rule: self.metadata.name == 'default'
    served: true
    storage: true
