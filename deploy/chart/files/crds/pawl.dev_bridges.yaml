---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: bridges.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: Bridge
    listKind: BridgeList
    plural: bridges
    singular: bridge
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.synapse.name
      name: Synapse
      type: string
    - jsonPath: .status.botUserID
      name: Bot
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
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Bridge is any Matrix application service, described by its image,
          its namespaces and a template of its config.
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
              affinity:
                description: Affinity says near which nodes and pods the pod runs,
                  as in a pod's spec.
                properties:
                  nodeAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            preference:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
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
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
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
                              type: object
                              x-kubernetes-map-type: atomic
                            weight:
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      requiredDuringSchedulingIgnoredDuringExecution:
                        properties:
                          nodeSelectorTerms:
                            items:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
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
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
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
                              type: object
                              x-kubernetes-map-type: atomic
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - nodeSelectorTerms
                        type: object
                        x-kubernetes-map-type: atomic
                    type: object
                  podAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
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
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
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
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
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
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            mismatchLabelKeys:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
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
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            namespaces:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            topologyKey:
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  podAntiAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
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
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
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
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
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
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            mismatchLabelKeys:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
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
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            namespaces:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            topologyKey:
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                type: object
              args:
                description: Args are the arguments of the entrypoint.
                items:
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              botName:
                description: BotName is the local part of the bot's user ID. The default
                  is derived from metadata.name.
                maxLength: 64
                pattern: ^[-a-z0-9_./]*$
                type: string
              command:
                description: Command replaces the image's entrypoint.
                items:
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              config:
                description: Config describes the bridge's config file. Its registration
                  is always at /config/registration.yaml.
                properties:
                  configMap:
                    description: ConfigMap holds the template under the key fileName.
                      Set either this or template.
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: Namespace is optional. If it is set, it must
                          be this object's own namespace.
                        maxLength: 63
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                        type: string
                    required:
                    - name
                    type: object
                  fileName:
                    description: FileName is the file's name in /config, and its key
                      in configMap. Defaults to config.yaml.
                    maxLength: 100
                    pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                    type: string
                    x-kubernetes-validations:
                    - message: 'Pawl writes registration.yaml itself: choose another
                        name'
                      rule: self != 'registration.yaml'
                  secret:
                    description: |-
                      Secret holds the values of the placeholders ${secret.KEY}. Without template and configMap, it also holds the
                      template, under the key fileName.
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: Namespace is optional. If it is set, it must
                          be this object's own namespace.
                        maxLength: 63
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                        type: string
                    required:
                    - name
                    type: object
                  template:
                    description: Template is the file's text, in which placeholders
                      such as ${asToken} and ${homeserverURL} are filled in.
                    maxLength: 131072
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of template and configMap, or name a secret
                    that holds the template
                  rule: 'has(self.template) ? !has(self.configMap) : has(self.configMap)
                    || has(self.secret)'
              creationPolicy:
                description: |-
                  CreationPolicy says what happens when the volume or the Secret of keys exists and is not Pawl's: Create (the
                  default) reports a conflict, and Adopt takes it over. Adopt also replaces synapse-operator's workload of this
                  name.
                enum:
                - Create
                - Adopt
                type: string
              deletionPolicy:
                description: 'DeletionPolicy says what deleting this object does to
                  its data and keys: Retain (the default) or Delete.'
                enum:
                - Archive
                - Delete
                - Retain
                type: string
                x-kubernetes-validations:
                - message: 'a volume cannot be archived: use Retain or Delete'
                  rule: self != 'Archive'
              env:
                description: Env is the container's environment.
                items:
                  description: EnvVar represents an environment variable present in
                    a Container.
                  properties:
                    name:
                      description: |-
                        Name of the environment variable.
                        May consist of any printable ASCII characters except '='.
                      type: string
                    value:
                      description: |-
                        Variable references $(VAR_NAME) are expanded
                        using the previously defined environment variables in the container and
                        any service environment variables. If a variable cannot be resolved,
                        the reference in the input string will be unchanged. Double $$ are reduced
                        to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e.
                        "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)".
                        Escaped references will never be expanded, regardless of whether the variable
                        exists or not.
                        Defaults to "".
                      type: string
                    valueFrom:
                      description: Source for the environment variable's value. Cannot
                        be used if value is not empty.
                      properties:
                        configMapKeyRef:
                          description: Selects a key of a ConfigMap.
                          properties:
                            key:
                              description: |-
                                The key to select from the ConfigMap's Data field.
                                Keys in the BinaryData field are not currently propagated to container env vars.
                              type: string
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                            optional:
                              description: Specify whether the ConfigMap or its key
                                must be defined
                              type: boolean
                          required:
                          - key
                          type: object
                          x-kubernetes-map-type: atomic
                        fieldRef:
                          description: |-
                            Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`,
                            spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.
                          properties:
                            apiVersion:
                              description: Version of the schema the FieldPath is
                                written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified
                                API version.
                              type: string
                          required:
                          - fieldPath
                          type: object
                          x-kubernetes-map-type: atomic
                        fileKeyRef:
                          description: |-
                            FileKeyRef selects a key of the env file.
                            Requires the EnvFiles feature gate to be enabled.
                          properties:
                            key:
                              description: |-
                                The key within the env file. An invalid key will prevent the pod from starting.
                                The keys defined within a source may consist of any printable ASCII characters except '='.
                                During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters.
                              type: string
                            optional:
                              default: false
                              description: |-
                                Specify whether the file or its key must be defined. If the file or key
                                does not exist, then the env var is not published.
                                If optional is set to true and the specified key does not exist,
                                the environment variable will not be set in the Pod's containers.

                                If optional is set to false and the specified key does not exist,
                                an error will be returned during Pod creation.
                              type: boolean
                            path:
                              description: |-
                                The path within the volume from which to select the file.
                                Must be relative and may not contain the '..' path or start with '..'.
                              type: string
                            volumeName:
                              description: The name of the volume mount containing
                                the env file.
                              type: string
                          required:
                          - key
                          - path
                          - volumeName
                          type: object
                          x-kubernetes-map-type: atomic
                        resourceFieldRef:
                          description: |-
                            Selects a resource of the container: only resources limits and requests
                            (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.
                          properties:
                            containerName:
                              description: 'Container name: required for volumes,
                                optional for env vars'
                              type: string
                            divisor:
                              anyOf:
                              - type: integer
                              - type: string
                              description: Specifies the output format of the exposed
                                resources, defaults to "1"
                              pattern: (a quantity such as 512Mi, 2G or 100m){0}^[+-]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-int-or-string: true
                            resource:
                              description: 'Required: resource to select'
                              type: string
                          required:
                          - resource
                          type: object
                          x-kubernetes-map-type: atomic
                        secretKeyRef:
                          description: Selects a key of a secret in the pod's namespace
                          properties:
                            key:
                              description: The key of the secret to select from.  Must
                                be a valid secret key.
                              type: string
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must
                                be defined
                              type: boolean
                          required:
                          - key
                          type: object
                          x-kubernetes-map-type: atomic
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              id:
                description: ID of the registration, unique on the homeserver. The
                  default is derived from metadata.name.
                maxLength: 64
                pattern: ^([A-Za-z0-9][-A-Za-z0-9_.]*)?$
                type: string
              image:
                description: |-
                  Image is the container image. A generic Bridge must name one; the other kinds start with a default,
                  and keep the image that they run until you name another.
                maxLength: 512
                pattern: ^[^\s]*$
                type: string
              imagePullSecrets:
                description: ImagePullSecrets name the Secrets with which the image
                  is pulled.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              namespaces:
                description: Namespaces are the users, aliases and rooms whose events
                  the bridge gets.
                properties:
                  aliases:
                    description: Aliases match room aliases.
                    items:
                      description: Namespace is a set of Matrix IDs.
                      properties:
                        exclusive:
                          description: Exclusive reserves the matching IDs for this
                            bridge.
                          type: boolean
                        regex:
                          description: Regex is a Python regex, matched from the start
                            of an ID. ${serverName} stands for the homeserver's name.
                          maxLength: 255
                          minLength: 1
                          type: string
                      required:
                      - regex
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  rooms:
                    description: Rooms match room IDs.
                    items:
                      description: Namespace is a set of Matrix IDs.
                      properties:
                        exclusive:
                          description: Exclusive reserves the matching IDs for this
                            bridge.
                          type: boolean
                        regex:
                          description: Regex is a Python regex, matched from the start
                            of an ID. ${serverName} stands for the homeserver's name.
                          maxLength: 255
                          minLength: 1
                          type: string
                      required:
                      - regex
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  users:
                    description: Users match user IDs.
                    items:
                      description: Namespace is a set of Matrix IDs.
                      properties:
                        exclusive:
                          description: Exclusive reserves the matching IDs for this
                            bridge.
                          type: boolean
                        regex:
                          description: Regex is a Python regex, matched from the start
                            of an ID. ${serverName} stands for the homeserver's name.
                          maxLength: 255
                          minLength: 1
                          type: string
                      required:
                      - regex
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: NodeSelector holds the labels that the pod's node must
                  have.
                maxProperties: 32
                type: object
              pingUnsupported:
                description: |-
                  PingUnsupported is for a bridge that predates the appservice ping. An answer of 404 or 405 then counts as
                  success.
                type: boolean
              port:
                description: Port is where the bridge listens for Synapse.
                format: int32
                maximum: 65535
                minimum: 1
                type: integer
              priorityClassName:
                description: PriorityClassName names the pod's PriorityClass.
                maxLength: 253
                type: string
              rateLimited:
                description: RateLimited applies Synapse's rate limits to the bridge's
                  users.
                type: boolean
              readinessPath:
                description: ReadinessPath is an HTTP path that answers 200 once the
                  bridge is ready. The default is a TCP probe of the port.
                maxLength: 255
                pattern: ^(/[!-~]*)?$
                type: string
              receiveEphemeral:
                description: ReceiveEphemeral also sends the bridge typing notices,
                  receipts and presence.
                type: boolean
              resources:
                description: Resources are the container's requests and limits.
                properties:
                  claims:
                    description: |-
                      Claims lists the names of resources, defined in spec.resourceClaims,
                      that are used by this container.

                      This field depends on the
                      DynamicResourceAllocation feature gate.

                      This field is immutable. It can only be set for containers.
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: |-
                            Name must match the name of one entry in pod.spec.resourceClaims of
                            the Pod where this field is used. It makes that resource available
                            inside a container.
                          type: string
                        request:
                          description: |-
                            Request is the name chosen for a request in the referenced claim.
                            If empty, everything from the claim is made available, otherwise
                            only the result of this request.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  limits:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: (a quantity such as 512Mi, 2G or 100m){0}^[+-]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      Limits describes the maximum amount of compute resources allowed.
                      More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                    type: object
                  requests:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: (a quantity such as 512Mi, 2G or 100m){0}^[+-]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      Requests describes the minimum amount of compute resources required.
                      If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                      otherwise to an implementation-defined value. Requests cannot exceed Limits.
                      More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                    type: object
                type: object
              runAsUser:
                description: RunAsUser is the user and group of the process. Defaults
                  to 1337.
                format: int64
                maximum: 2147483647
                minimum: 1
                type: integer
              storage:
                description: Storage describes the volume that is mounted at /data.
                properties:
                  size:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Size of the volume. Defaults to 5Gi. It can grow
                      where the storage class allows that.
                    pattern: (a quantity such as 512Mi, 2G or 100m){0}^[+-]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a positive size, such as 10Gi
                      rule: '!string(self).matches(''[eE][+-]?[0-9]{3}|[0-9]{31}'')
                        && quantity(string(self)).isGreaterThan(quantity(''0''))'
                  storageClassName:
                    description: StorageClassName is the class with which the volume
                      is created. Defaults to the cluster's default class.
                    maxLength: 253
                    type: string
                type: object
              suspend:
                description: Suspend stops all work on this object, its teardown included,
                  until it is set to false.
                type: boolean
              synapse:
                description: Synapse names the homeserver, which is in the same namespace.
                  It cannot change.
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  namespace:
                    description: Namespace is optional. If it is set, it must be this
                      object's own namespace.
                    maxLength: 63
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: 'synapse.name cannot change, because a bridge''s rooms
                    and users belong to one homeserver: create a new bridge for the
                    other'
                  rule: self.name == oldSelf.name
              tolerations:
                description: Tolerations let the pod run on nodes with taints.
                items:
                  description: |-
                    The pod this Toleration is attached to tolerates any taint that matches
                    the triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: |-
                        Effect indicates the taint effect to match. Empty means match all taint effects.
                        When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: |-
                        Key is the taint key that the toleration applies to. Empty means match all taint keys.
                        If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                      type: string
                    operator:
                      description: |-
                        Operator represents a key's relationship to the value.
                        Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                        Exists is equivalent to wildcard for value, so that a pod can
                        tolerate all taints of a particular category.
                        Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                      type: string
                    tolerationSeconds:
                      description: |-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                        it is not set, which means tolerate the taint forever (do not evict). Zero and
                        negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: |-
                        Value is the taint value the toleration matches to.
                        If the operator is Exists, the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
            required:
            - port
            - synapse
            type: object
            x-kubernetes-validations:
            - message: image is required
              rule: has(self.image) && self.image.size() > 0
          status:
            default:
              observedGeneration: -1
            description: Status is the observed state.
            properties:
              botUserID:
                description: BotUserID is the user to invite in order to talk to the
                  bridge.
                type: string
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
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              registration:
                description: Registration is a keyed hash of the registration that
                  the bridge offers to its Synapse.
                type: string
              renewAt:
                description: RenewAt is when a run next starts to renew something
                  that would expire, such as a version of a Vault secret.
                format: date-time
                type: string
              url:
                description: URL is where Synapse reaches the bridge.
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
        - message: 'metadata.name becomes part of a Service''s name: use up to 40
            lower-case letters, digits and ''-'', and begin with a letter'
          rule: self.metadata.name.size() <= 40 && self.metadata.name.matches('^[a-z][-a-z0-9]*$')
    served: true
    storage: true
    subresources:
      status: {}
