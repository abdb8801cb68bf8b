---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tenantresources.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: TenantResource
    listKind: TenantResourceList
    plural: tenantresources
    singular: tenantresource
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.namespaces
      name: Namespaces
      type: integer
    - jsonPath: .status.copies
      name: Copies
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: TenantResource keeps objects in all namespaces of its Tenant.
          Pawl writes them with a ServiceAccount's rights.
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
            description: Spec is what the Tenant's namespaces should have.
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
              creationPolicy:
                description: |-
                  CreationPolicy says what happens when an object of a copy's name exists: Create (the default) reports a conflict,
                  and Adopt takes it over. An adopted object is never deleted, unless Capsule or trust-manager made it as a copy.
                enum:
                - Create
                - Adopt
                type: string
              deletionPolicy:
                description: |-
                  DeletionPolicy says what deleting this object does to its copies: they are deleted unless it is Retain. A copy
                  that can hold data, such as a volume claim, is deleted or pruned only under Delete or after `pawl confirm`.
                enum:
                - Archive
                - Delete
                - Retain
                type: string
                x-kubernetes-validations:
                - message: 'copies cannot be archived: use Delete or Retain'
                  rule: self != 'Archive'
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
              serviceAccount:
                description: ServiceAccount reads the sources and writes the copies.
                  It is in this object's namespace. Defaults to "default".
                properties:
                  name:
                    description: Name of the ServiceAccount.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              suspend:
                description: Suspend stops all work on this object, its teardown included,
                  until it is set to false.
                type: boolean
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status is the observed state.
            properties:
              blocked:
                description: Blocked lists the first 10 objects that conflict with
                  a copy. Deleting any of them starts a run.
                items:
                  type: string
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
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
              copiedKinds:
                description: CopiedKinds lists the kinds of which there may be copies.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              copies:
                description: Copies is how many copies are up to date.
                format: int32
                type: integer
              copiesDigest:
                description: CopiesDigest is an opaque hash of the namespaces and
                  copies that this status describes.
                type: string
              failed:
                description: Failed is how many problems there are.
                format: int32
                type: integer
              fingerprint:
                description: Fingerprint is an opaque hash of the inputs that this
                  status describes.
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
              namespaces:
                description: Namespaces is how many namespaces are matched.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              problems:
                description: Problems describes the first 10 problems.
                items:
                  type: string
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              renewAt:
                description: RenewAt is when a run next starts to renew something
                  that would expire, such as a version of a Vault secret.
                format: date-time
                type: string
              unmanaged:
                description: Unmanaged is how many copies are left alone, because
                  someone has annotated them with pawl.dev/managed=false.
                format: int32
                type: integer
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
