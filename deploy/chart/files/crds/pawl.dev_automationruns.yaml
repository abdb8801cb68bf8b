---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: automationruns.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: AutomationRun
    listKind: AutomationRunList
    plural: automationruns
    singular: automationrun
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.automation
      name: Automation
      type: string
    - jsonPath: .spec.object.name
      name: Object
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
    - jsonPath: .spec.revision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AutomationRun is the work of one Automation for one object. Pawl
          creates it. Deleting it undoes the work.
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
            description: Spec says what the run is for.
            properties:
              automation:
                description: Automation is the name of the Automation.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: cannot change
                  rule: self == oldSelf
              object:
                description: Object is the object that the Automation matched.
                properties:
                  group:
                    description: Group of its kind.
                    maxLength: 253
                    type: string
                  kind:
                    description: Kind of the object.
                    maxLength: 63
                    type: string
                  name:
                    description: Name of the object.
                    maxLength: 1024
                    type: string
                  namespace:
                    description: Namespace of the object, if it has one.
                    maxLength: 63
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - message: cannot change
                  rule: self == oldSelf
              onDelete:
                description: OnDelete, set to Retain, skips whatever is still to be
                  undone. Use it to get past an undo that is stuck.
                enum:
                - Delete
                - Retain
                type: string
                x-kubernetes-validations:
                - message: 'can only be Retain: the steps say what is deleted'
                  rule: self == 'Retain'
              revision:
                description: Revision is the revision of the Automation that the rollout
                  has given to this run.
                pattern: ^[0-9a-f]{12}$
                type: string
              suspend:
                description: Suspend stops all work on this object, its teardown included,
                  until it is set to false.
                type: boolean
            required:
            - automation
            - object
            - revision
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status is the run's progress.
            properties:
              approvals:
                additionalProperties:
                  description: ApprovalRequest asks for the approval of one plan.
                  properties:
                    diff:
                      description: Diff shows the plan, with its secrets masked.
                      type: string
                    expires:
                      description: Expires is when it can no longer be answered.
                      format: date-time
                      type: string
                    message:
                      description: Message is the approval step's message.
                      type: string
                    plan:
                      description: Plan identifies the plan. An Approval counts only
                        for this plan.
                      type: string
                    since:
                      description: Since is when the request was made.
                      format: date-time
                      type: string
                  required:
                  - diff
                  - plan
                  - since
                  type: object
                description: Approvals are the requests that have not been approved,
                  by the name of their step.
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
              made:
                description: Made lists what the steps have made, in the order in
                  which it would be undone. Of a loop, it names the first few.
                items:
                  description: MadeThing is something that a step has made.
                  properties:
                    onDelete:
                      description: OnDelete says what its undo does.
                      enum:
                      - Delete
                      - Retain
                      type: string
                    step:
                      description: Step is the name of the step that made it.
                      type: string
                    what:
                      description: What describes the resource.
                      type: string
                  required:
                  - onDelete
                  - step
                  - what
                  type: object
                type: array
                x-kubernetes-list-type: atomic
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
              steps:
                description: Steps has the state of each step after the last pass.
                items:
                  description: AutomationStepStatus is the state of a step.
                  properties:
                    message:
                      description: Message says why it is not done.
                      type: string
                    name:
                      description: Name of the step.
                      type: string
                    state:
                      description: State is Pending, Done, Skipped, Waiting, Retrying
                        or Failed.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              succeededRevision:
                description: SucceededRevision is the last revision on which every
                  step succeeded.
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
