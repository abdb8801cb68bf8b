---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: catalogs.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: Catalog
    listKind: CatalogList
    plural: catalogs
    singular: catalog
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .status.content.packages
      name: Packages
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Stale")].status
      name: Stale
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
    - jsonPath: .status.content.image
      name: Image
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Catalog is a file-based catalog of operators, from which Operators
          are resolved.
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
            description: Spec says where the catalog comes from.
            properties:
              caBundleRef:
                description: |-
                  CABundleRef names a ConfigMap in Pawl's system namespace. The PEM certificates in its keys are trusted beside
                  the system's, for the source and for the images of the bundles.
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              plainHTTP:
                description: PlainHTTP allows registries that have no TLS. A registry
                  on loopback is always allowed.
                type: boolean
              pollInterval:
                description: PollInterval is how often the source is read again, as
                  in "10m". Defaults to Pawl's resync period.
                maxLength: 20
                type: string
                x-kubernetes-validations:
                - message: must be at least a second, written as in 30s, 10m or 1h30m
                  rule: self.matches('^([0-9]{1,5}[hms])+$') && duration(self) >=
                    duration('1s')
              priority:
                default: 0
                description: Priority decides between catalogs that have the same
                  package. The higher wins.
                format: int32
                type: integer
              pullSecrets:
                description: |-
                  PullSecrets name Secrets of type kubernetes.io/dockerconfigjson in Pawl's system namespace.
                  They serve for the catalog's image and for the images of its bundles.
                items:
                  description: SystemReference names an object in Pawl's system namespace.
                  properties:
                    name:
                      description: Name of the object.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              source:
                description: Source has exactly one of image, catalogSource, http
                  and configMap.
                properties:
                  catalogSource:
                    description: CatalogSource names an OLM CatalogSource. Pawl pulls
                      its spec.image with its spec.secrets.
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: Namespace of the object. Defaults to Pawl's system
                          namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  configMap:
                    description: ConfigMap names a ConfigMap whose keys are the catalog's
                      files.
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: Namespace of the object. Defaults to Pawl's system
                          namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  http:
                    description: HTTP is a URL that serves the whole catalog as JSON
                      or YAML.
                    properties:
                      secretRef:
                        description: SecretRef names a Secret in Pawl's system namespace
                          with the key token, or with username and password.
                        properties:
                          name:
                            description: Name of the object.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: URL is fetched as it is. For catalogd it ends
                          in /api/v1/all.
                        maxLength: 2000
                        type: string
                        x-kubernetes-validations:
                        - message: 'must begin with http:// or https://, and hold
                            no user or password: those go in secretRef'
                          rule: self.matches('^https?://[^/?#@ ]+([/?][^ ]*)?$')
                    required:
                    - url
                    type: object
                  image:
                    description: Image is a catalog image.
                    properties:
                      pollIntervalMinutes:
                        description: PollIntervalMinutes is spec.pollInterval, as
                          a ClusterCatalog spells it.
                        format: int32
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      ref:
                        description: Ref is the image, with a tag or a digest.
                        maxLength: 1000
                        type: string
                        x-kubernetes-validations:
                        - message: must be an image, as in registry.example.com/catalog:latest
                          rule: self.matches('^[^ ]+$') && !self.contains('://')
                    required:
                    - ref
                    type: object
                  type:
                    description: Type is optional. If it is set, it must name the
                      source that is set.
                    enum:
                    - Image
                    - CatalogSource
                    - HTTP
                    - ConfigMap
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of image, catalogSource, http and configMap
                  rule: '[has(self.image), has(self.catalogSource), has(self.http),
                    has(self.configMap)].exists_one(set, set)'
                - message: type must name the source that is set, or be left out
                  rule: '!has(self.type) || (self.type == ''Image'' ? has(self.image)
                    : self.type == ''CatalogSource'' ? has(self.catalogSource) : self.type
                    == ''HTTP'' ? has(self.http) : has(self.configMap))'
              suspend:
                description: Suspend stops all work on this object, its teardown included,
                  until it is set to false.
                type: boolean
            required:
            - source
            type: object
            x-kubernetes-validations:
            - message: set either pollInterval or source.image.pollIntervalMinutes
              rule: '!has(self.pollInterval) || !has(self.source.image) || !has(self.source.image.pollIntervalMinutes)'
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
              content:
                description: Content describes what Operators are resolved with.
                properties:
                  bundles:
                    description: Bundles counts the versions of all packages.
                    format: int32
                    type: integer
                  image:
                    description: Image is the image that the content came from, by
                      digest.
                    type: string
                  loadedAt:
                    description: LoadedAt is when this revision was stored.
                    format: date-time
                    type: string
                  packages:
                    description: Packages counts the packages.
                    format: int32
                    type: integer
                  revision:
                    description: Revision is a digest of all that matters to the resolver.
                    type: string
                  warnings:
                    description: Warnings say what was left out, and why.
                    items:
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - bundles
                - loadedAt
                - packages
                - revision
                type: object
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
