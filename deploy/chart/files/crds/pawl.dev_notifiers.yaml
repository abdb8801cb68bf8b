---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: notifiers.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: Notifier
    listKind: NotifierList
    plural: notifiers
    singular: notifier
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.unsent
      name: Unsent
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
        description: Notifier sends one message for each cause that holds up Pawl's
          objects, and one when that cause is over.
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
            description: Spec says what to report, and where.
            properties:
              after:
                default: 5m
                description: After is how long a cause must last before it is reported,
                  and how long it must be gone before it is over.
                maxLength: 20
                type: string
                x-kubernetes-validations:
                - message: must be at least a second, written as in 30s, 10m or 1h30m
                  rule: self.matches('^([0-9]{1,5}[hms])+$') && duration(self) >=
                    duration('1s')
              connectionRef:
                description: |-
                  ConnectionRef names a Secret in Pawl's system namespace. Its key url holds the webhook's URL, or the address of
                  the Matrix homeserver. Its key token holds a bearer token, which Matrix needs.
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              events:
                description: Events lists what to report, out of Stuck, Approval and
                  Held. Defaults to all three.
                items:
                  description: NotifierEvent is a sort of trouble that a Notifier
                    reports.
                  enum:
                  - Stuck
                  - Approval
                  - Held
                  type: string
                maxItems: 3
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              kinds:
                description: Kinds lists the kinds to report on. Automation includes
                  AutomationRun. Defaults to all.
                items:
                  enum:
                  - Automation
                  - AutomationRun
                  - Bridge
                  - Bundle
                  - Catalog
                  - Cluster
                  - GitRepo
                  - GlobalTenantResource
                  - Heisenbridge
                  - MautrixSignal
                  - Notifier
                  - Operator
                  - Synapse
                  - Tenant
                  - TenantResource
                  type: string
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              room:
                description: Room is the ID of a Matrix room that the token's user
                  has joined, as in "!abc:example.com".
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be a room's ID, which begins with '!', and not an
                    alias
                  rule: self.matches('^![!-.0-~]+$')
              selector:
                description: |-
                  Selector picks objects by their labels. An AutomationRun also has the labels of its Automation, and those of
                  its object if that is one of Pawl's.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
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
              suspend:
                description: Suspend stops all work on this object, its teardown included,
                  until it is set to false.
                type: boolean
              tenants:
                description: |-
                  Tenants picks these Tenants, their Clusters and GitRepos, the objects in their namespaces, and the
                  AutomationRuns for all of those.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              type:
                description: Type is Slack, Matrix or Webhook.
                enum:
                - Slack
                - Matrix
                - Webhook
                type: string
            required:
            - connectionRef
            - type
            type: object
            x-kubernetes-validations:
            - message: set room for the type Matrix, and for no other type
              rule: has(self.room) == (self.type == 'Matrix')
          status:
            default:
              observedGeneration: -1
            description: Status is the observed state.
            properties:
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
              incidents:
                description: Incidents are the causes that the Notifier follows.
                items:
                  description: Incident is one cause, for as long as it holds up any
                    object.
                  properties:
                    cause:
                      description: Cause is a hash of the event, the reason and the
                        subject.
                      type: string
                    event:
                      description: Event is Stuck, Approval or Held.
                      enum:
                      - Stuck
                      - Approval
                      - Held
                      type: string
                    objects:
                      description: Objects is how many objects had the cause at the
                        Notifier's last run. It is 0 once the cause is gone.
                      format: int32
                      type: integer
                    open:
                      description: Open is set once the cause has lasted long enough
                        for a message.
                      type: boolean
                    reason:
                      description: Reason is the reason that the objects show.
                      type: string
                    requests:
                      description: Requests is a hash of the plans and pull requests
                        that waited for an answer at the Notifier's last run.
                      type: string
                    since:
                      description: Since is when the Notifier first saw the cause.
                      format: date-time
                      type: string
                    subject:
                      description: Subject tells causes with one reason apart. It
                        is a host, an Automation, a missing object or a kind.
                      type: string
                  required:
                  - cause
                  - event
                  - objects
                  - reason
                  - since
                  type: object
                maxItems: 51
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
              unsent:
                description: Unsent counts the notices about incidents that have yet
                  to be delivered.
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
