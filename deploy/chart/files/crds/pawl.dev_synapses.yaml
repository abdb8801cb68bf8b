---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: synapses.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: Synapse
    listKind: SynapseList
    plural: synapses
    singular: synapse
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.homeserverConfiguration.serverName
      name: Server name
      type: string
    - jsonPath: .status.database
      name: Database
      priority: 1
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
        description: Synapse is a Matrix homeserver. Pawl runs it, and registers the
          bridges that name it.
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
              createNewPostgreSQL:
                description: CreateNewPostgreSQL creates a database with Crunchy's
                  operator or CloudNativePG, whichever is installed.
                type: boolean
              creationPolicy:
                description: |-
                  CreationPolicy says what happens when the volume or the Secret of keys exists and is not Pawl's: Create (the
                  default) reports a conflict, and Adopt takes it over. Adopt also replaces synapse-operator's workload of this
                  name.
                enum:
                - Create
                - Adopt
                type: string
              database:
                description: Database names an existing PostgreSQL, and confirms a
                  move between databases.
                properties:
                  dataMovedTo:
                    description: DataMovedTo confirms that the data was moved to another
                      database. The status gives the value to set.
                    maxLength: 1024
                    type: string
                  name:
                    description: Name of the database, in place of the Secret's dbname.
                    maxLength: 63
                    type: string
                  secretRef:
                    description: SecretRef names a Secret with the keys host, user
                      (or username), password, dbname, and optional port and sslmode.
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
                type: object
                x-kubernetes-validations:
                - message: name stands in for the key dbname of a Secret, so it needs
                    secretRef
                  rule: '!has(self.name) || has(self.secretRef)'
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
              homeserver:
                description: Homeserver is where homeserver.yaml comes from.
                properties:
                  configMap:
                    description: |-
                      ConfigMap holds your own file under the key homeserver.yaml. Pawl works on a copy.
                      Its other keys are the files that homeserver.yaml names, such as registrations or the log config.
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
                  keysOnVolume:
                    description: |-
                      KeysOnVolume is for a volume that synapse-operator made. The signing key is read from signing_key_path on the
                      volume, and the other secrets from the volume's homeserver.yaml. No signing key is ever generated.
                    type: boolean
                  secret:
                    description: Secret holds files that the settings name, such as
                      the signing key. It can also hold homeserver.yaml itself.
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
                  settings:
                    description: |-
                      Settings are any settings of homeserver.yaml, and are merged last. Maps are merged, and a list replaces a list.
                      Whoever may read this object can read them, so put passwords in settingsFrom.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  settingsFrom:
                    description: SettingsFrom names YAML files of settings. They are
                      merged, in order, over values or your own file.
                    items:
                      description: SettingsSource is a key whose value is a YAML map
                        of Synapse's settings.
                      properties:
                        configMapKeyRef:
                          description: ConfigMapKeyRef names a key of a ConfigMap.
                          properties:
                            key:
                              description: Key of the object's data.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            name:
                              description: Name of the object.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            namespace:
                              description: Namespace is optional. If it is set, it
                                must be this object's own namespace.
                              maxLength: 63
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        secretKeyRef:
                          description: SecretKeyRef names a key of a Secret.
                          properties:
                            key:
                              description: Key of the object's data.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            name:
                              description: Name of the object.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            namespace:
                              description: Namespace is optional. If it is set, it
                                must be this object's own namespace.
                              maxLength: 63
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of secretKeyRef and configMapKeyRef
                        rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  values:
                    description: Values are the basic settings from which Pawl writes
                      homeserver.yaml.
                    properties:
                      enableRegistration:
                        description: EnableRegistration lets people sign up if they
                          have a registration token.
                        type: boolean
                      enableRegistrationWithoutVerification:
                        description: EnableRegistrationWithoutVerification lets anyone
                          sign up if enableRegistration is set. That includes spammers.
                        type: boolean
                      reportStats:
                        description: ReportStats sends anonymous usage statistics
                          to matrix.org.
                        type: boolean
                      serverName:
                        description: ServerName is the domain in every user ID. It
                          cannot change.
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: must be a host name with an optional port, such
                            as example.com
                          rule: self.matches('^[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?(:[0-9]{1,5})?$')
                        - message: 'serverName cannot change, because it is part of
                            every user ID and event: create another Synapse for the
                            new name'
                          rule: self == oldSelf
                    required:
                    - reportStats
                    - serverName
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of values and configMap, or name a secret
                    that holds homeserver.yaml
                  rule: 'has(self.values) ? !has(self.configMap) : has(self.configMap)
                    || has(self.secret)'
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
              isOpenshift:
                description: IsOpenshift fits the pods of this Synapse and its bridges
                  to OpenShift's security context constraints.
                type: boolean
              metrics:
                description: Metrics adds a listener for Prometheus, and a PodMonitor
                  if the cluster has that kind. Write {} to turn it on.
                properties:
                  podMonitorLabels:
                    additionalProperties:
                      type: string
                    description: PodMonitorLabels go on the PodMonitor, for a Prometheus
                      that selects monitors by label.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: labels that begin with pawl.dev/ are Pawl's own
                      rule: self.all(key, !key.startsWith('pawl.dev/'))
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: NodeSelector holds the labels that the pod's node must
                  have.
                maxProperties: 32
                type: object
              priorityClassName:
                description: PriorityClassName names the pod's PriorityClass.
                maxLength: 253
                type: string
              public:
                description: Public is the address at which clients and other homeservers
                  reach this one, and the route to it.
                properties:
                  httpRoute:
                    description: HTTPRoute makes an HTTPRoute of the Gateway API,
                      with the same paths as the Ingress.
                    properties:
                      parentRefs:
                        description: ParentRefs name the Gateways that serve the route.
                          They hold the certificate.
                        items:
                          description: RouteParent is a parent reference of the Gateway
                            API.
                          properties:
                            group:
                              description: Group of the parent. The default is gateway.networking.k8s.io.
                              maxLength: 253
                              type: string
                            kind:
                              description: Kind of the parent. The default is Gateway.
                              maxLength: 63
                              type: string
                            name:
                              description: Name of the parent.
                              maxLength: 253
                              minLength: 1
                              type: string
                            namespace:
                              description: Namespace of the parent. The default is
                                the Synapse's.
                              maxLength: 63
                              type: string
                            port:
                              description: Port picks the parent's listeners by their
                                port.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            sectionName:
                              description: SectionName picks one listener of the parent
                                by its name.
                              maxLength: 253
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - parentRefs
                    type: object
                  ingress:
                    description: Ingress makes an Ingress for the URL's host. It leads
                      to neither the admin API nor the metrics.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations go on the Ingress, for its controller
                          or for cert-manager.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: annotations that begin with pawl.dev/ are Pawl's
                            own
                          rule: self.all(key, !key.startsWith('pawl.dev/'))
                      className:
                        description: ClassName names an IngressClass. Without it,
                          the cluster's default class applies.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      tlsSecretName:
                        description: TLSSecretName names the Secret with the certificate.
                          Without it, the controller uses its default certificate.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                  url:
                    description: URL is the public address, such as https://matrix.example.com.
                      It has no path.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be https:// or http://, a host name in lower case
                        and an optional port, with no path, such as https://matrix.example.com
                      rule: self.matches('^https?://[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?/?$')
                required:
                - url
                type: object
                x-kubernetes-validations:
                - message: set ingress or httpRoute, not both
                  rule: '!(has(self.ingress) && has(self.httpRoute))'
                - message: a route needs a host name in url, not an IP address
                  rule: '!(has(self.ingress) || has(self.httpRoute)) || !self.url.matches(''^https?://[0-9.]+(:[0-9]+)?/?$'')'
                - message: ingress.tlsSecretName needs a url that begins with https://
                  rule: '!has(self.ingress) || !has(self.ingress.tlsSecretName) ||
                    self.url.startsWith(''https://'')'
              registrationToken:
                description: RegistrationToken makes a token for signing up, in the
                  Secret <name>-registration-token under the key token.
                properties:
                  usesAllowed:
                    description: |-
                      UsesAllowed is how many people can sign up with the token. By default there is no limit.
                      A change replaces the token.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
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
              users:
                description: Users are accounts that Pawl makes. An account that leaves
                  the list is locked, and never erased.
                items:
                  description: SynapseUser is an account on a Synapse.
                  properties:
                    admin:
                      description: Admin lets the account use Synapse's admin API.
                      type: boolean
                    name:
                      description: |-
                        Name is the part of the user ID between @ and the server name. The account's first password is in the Secret
                        <synapse>-user-<name>, under the key password.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: 'becomes part of a Secret''s name: use lower-case
                          letters and digits, with ''-'' or ''.'' between them, as
                          in anna.berg'
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      - message: 'Synapse keeps names of digits alone for guests:
                          add a letter'
                        rule: '!self.matches(''^[0-9]+$'')'
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - homeserver
            type: object
            x-kubernetes-validations:
            - message: 'createNewPostgreSQL makes a database, and database.secretRef
                and database.name name one that exists: keep one or the other'
              rule: '!(has(self.createNewPostgreSQL) && self.createNewPostgreSQL &&
                has(self.database) && (has(self.database.secretRef) || has(self.database.name)))'
          status:
            default:
              observedGeneration: -1
            description: Status is the observed state.
            properties:
              bridges:
                description: Bridges has the state of each bridge's registration.
                items:
                  description: BridgeStanding is the state of one bridge's registration.
                  properties:
                    kind:
                      description: Kind of the bridge.
                      type: string
                    message:
                      description: Message says why it was refused.
                      type: string
                    name:
                      description: Name of the bridge.
                      type: string
                    registration:
                      description: Registration is the hash of the registration that
                        the state is about.
                      type: string
                    state:
                      description: State is Registering, Registered, Refused or Unregistering.
                      type: string
                  required:
                  - kind
                  - name
                  - state
                  type: object
                maxItems: 128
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
              database:
                description: Database is where that revision keeps its data.
                type: string
              delegation:
                description: Delegation lists what the host of the server name must
                  serve, if public.url is on another host.
                items:
                  description: WellKnownFile is a file that the host of the server
                    name must serve.
                  properties:
                    body:
                      description: Body is the JSON to answer with.
                      type: string
                    header:
                      description: Header is a header that the answer needs, so that
                        a client in a browser may read it.
                      type: string
                    url:
                      description: URL is where clients or other homeservers ask for
                        the file.
                      type: string
                  required:
                  - body
                  - url
                  type: object
                maxItems: 2
                type: array
                x-kubernetes-list-type: atomic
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
              homeserverConfiguration:
                description: HomeserverConfiguration repeats the main settings of
                  the last homeserver.yaml that could be read.
                properties:
                  otherSignUp:
                    description: 'OtherSignUp says whether people get accounts in
                      another way: as guests, by single sign-on, or through a module.'
                    type: boolean
                  registrationEnabled:
                    description: RegistrationEnabled says whether people can sign
                      up.
                    type: boolean
                  reportStats:
                    description: ReportStats says whether usage statistics are sent.
                    type: boolean
                  serverName:
                    description: ServerName is the domain in every user ID.
                    type: string
                required:
                - registrationEnabled
                - reportStats
                - serverName
                type: object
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
              revision:
                description: Revision names the ConfigMap and the Secret of the last
                  config that was seen to work.
                type: string
              url:
                description: URL is where the homeserver answers inside the cluster.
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
        - message: 'with createNewPostgreSQL, metadata.name becomes part of the database
            pods'' names: shorten it to 31 characters'
          rule: '!has(self.spec.createNewPostgreSQL) || !self.spec.createNewPostgreSQL
            || self.metadata.name.size() <= 31'
    served: true
    storage: true
    subresources:
      status: {}
