---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: automations.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: Automation
    listKind: AutomationList
    plural: automations
    singular: automation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.for.kind
      name: For
      type: string
    - jsonPath: .status.runs.total
      name: Runs
      type: integer
    - jsonPath: .status.runs.done
      name: Done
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
        description: Automation runs steps for every object of a kind, and undoes
          them when the object goes.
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
            description: Spec says what to do, and for which objects.
            properties:
              for:
                description: For picks the objects. Without it there is one run, whose
                  object is the Automation itself.
                properties:
                  apiVersion:
                    description: APIVersion of the kind, as in v1 or pawl.dev/v1alpha1.
                    maxLength: 317
                    pattern: ^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$
                    type: string
                  kind:
                    description: Kind, as in Cluster.
                    maxLength: 63
                    pattern: ^[A-Za-z][A-Za-z0-9-]*$
                    type: string
                  namespaceSelector:
                    description: NamespaceSelector picks objects by the labels of
                      their namespace.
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
                  selector:
                    description: Selector picks objects by their labels.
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
                  when:
                    description: When is a condition in CEL on `object`.
                    maxLength: 4096
                    type: string
                required:
                - apiVersion
                - kind
                type: object
              rollout:
                description: Rollout says how fast an edit reaches the objects.
                properties:
                  maxFailures:
                    description: MaxFailures is how many runs may fail on a new revision
                      before the rollout pauses. Defaults to 0.
                    format: int32
                    minimum: 0
                    type: integer
                  maxInFlight:
                    description: MaxInFlight is how many runs may be moving to a new
                      revision at once. Defaults to 5.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              schedule:
                description: Schedule gives expressions `tick`, its last slot.
                properties:
                  cron:
                    description: Cron has the minute, hour, day, month and weekday
                      of the slots, as in "30 2 * * MON".
                    maxLength: 200
                    type: string
                  timeZone:
                    description: TimeZone is a name such as Europe/Zurich. Defaults
                      to UTC.
                    maxLength: 64
                    type: string
                required:
                - cron
                type: object
              serviceAccountName:
                description: |-
                  ServiceAccountName names the ServiceAccount, in Pawl's system namespace, as which apply, wait and lookup steps
                  act unless they have a kubeConfig.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              steps:
                description: Steps run in parallel. A step waits for the steps that
                  it lists in after, and for those whose outputs it uses.
                items:
                  description: AutomationStep is one step. Its texts may hold expressions
                    in CEL, written as ${…}.
                  properties:
                    activity:
                      description: Activity is a Temporal activity that another worker
                        runs.
                      properties:
                        input:
                          description: Input is passed to the activity and its undo,
                            and so is stored in Temporal. A secret in it becomes a
                            reference.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: Name of the activity.
                          maxLength: 200
                          minLength: 1
                          type: string
                        taskQueue:
                          description: TaskQueue that its worker polls, in Pawl's
                            Temporal namespace.
                          maxLength: 200
                          minLength: 1
                          type: string
                        undo:
                          description: Undo names the activity that undoes it.
                          maxLength: 200
                          type: string
                      required:
                      - name
                      - taskQueue
                      type: object
                    after:
                      description: After names steps that must be done or skipped
                        first, besides the steps whose outputs this step uses.
                      items:
                        type: string
                      maxItems: 30
                      type: array
                      x-kubernetes-list-type: set
                    apply:
                      description: Apply is a Kubernetes object to create and keep
                        up to date.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    approval:
                      description: Approval holds back the steps after it until someone
                        approves their plan.
                      properties:
                        message:
                          description: Message is shown to whoever is asked.
                          maxLength: 1000
                          type: string
                        timeout:
                          description: Timeout is how long the request stays open.
                            By default it never expires.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a time such as 30s, 10m or 72h
                            rule: self.matches('^([0-9]{1,6}(ms|s|m|h))+$')
                      type: object
                    creationPolicy:
                      description: CreationPolicy Adopt takes over what already exists.
                        With the default, Create, that is a conflict.
                      enum:
                      - Create
                      - Adopt
                      type: string
                    failWhen:
                      description: |-
                        FailWhen is a CEL condition on `self`, which stalls the step while it is true. It may give the cause as a text
                        instead, and an empty text for none. Outside apply and wait, `self` holds the step's outputs.
                      maxLength: 4096
                      type: string
                    forEach:
                      description: |-
                        ForEach is a CEL expression that gives a list. The step is done for each `item`, and what it made for an item
                        that leaves the list is undone.
                      maxLength: 4096
                      type: string
                    gitFile:
                      description: GitFile is a file, or one entry of a file, to keep
                        up to date on the default branch of a repo.
                      properties:
                        apiSecretRef:
                          description: APISecretRef names the Secret with the git
                            host's endpoint, token and type.
                          properties:
                            name:
                              description: Name of the Secret.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        content:
                          description: Content of the whole file.
                          type: string
                        entry:
                          description: Entry is one entry of a YAML or JSON file.
                            The rest of the file stays as it is, so many runs can
                            share it.
                          properties:
                            at:
                              description: At are the keys that lead to the entry,
                                from the top of the file.
                              items:
                                minLength: 1
                                type: string
                              maxItems: 16
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                            value:
                              description: Value of the entry, of any type.
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - at
                          - value
                          type: object
                        path:
                          description: Path of the file in the repo.
                          type: string
                        pullRequest:
                          description: PullRequest proposes each change, and waits
                            for its merge. Without it, Pawl commits to the default
                            branch.
                          properties:
                            body:
                              description: Body of the request, in Markdown. By default
                                it names the Automation and the object.
                              maxLength: 10000
                              type: string
                            title:
                              description: Title of the request and of its commit.
                                By default it names the change.
                              maxLength: 1000
                              type: string
                          type: object
                        repo:
                          description: Repo is where the repo is on its host, as in
                            catalogs/c-prod.
                          type: string
                      required:
                      - apiSecretRef
                      - path
                      - repo
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of content and entry
                        rule: has(self.content) != has(self.entry)
                    gitRepo:
                      description: GitRepo is a private repo to create and manage.
                      properties:
                        apiSecretRef:
                          description: APISecretRef names the Secret with the git
                            host's endpoint, token and type.
                          properties:
                            name:
                              description: Name of the Secret.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        displayName:
                          description: DisplayName becomes the repo's description.
                          type: string
                        path:
                          description: Path is the organisation, group or user that
                            holds the repo.
                          type: string
                        repoName:
                          description: RepoName is the name of the repo.
                          type: string
                      required:
                      - apiSecretRef
                      - path
                      - repoName
                      type: object
                    http:
                      description: HTTP manages or reads a resource through an HTTP
                        API, or sends a request.
                      properties:
                        connectionRef:
                          description: ConnectionRef names the Secret with the API's
                            base URL and credentials.
                          properties:
                            name:
                              description: Name of the Secret. It may hold expressions,
                                as in ${object.metadata.name}-grafana.
                              maxLength: 1024
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        create:
                          description: Create is sent if look finds nothing. Its method
                            defaults to POST.
                          properties:
                            body:
                              description: Body is sent as JSON, unless the header
                                Content-Type asks for a form, XML or plain text.
                              x-kubernetes-preserve-unknown-fields: true
                            headers:
                              additionalProperties:
                                type: string
                              description: Headers are sent beside the connection's.
                              type: object
                            method:
                              description: Method of the request.
                              enum:
                              - GET
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              type: string
                            path:
                              description: |-
                                Path below the base URL. What an expression gives is escaped, and stays within one segment.
                                Only send may leave it out, for a webhook whose whole URL is in the connection.
                              type: string
                            query:
                              additionalProperties:
                                type: string
                              description: Query holds the parameters of the URL.
                              type: object
                          type: object
                        delete:
                          description: Delete undoes the step. Its method defaults
                            to DELETE.
                          properties:
                            body:
                              description: Body is sent as JSON, unless the header
                                Content-Type asks for a form, XML or plain text.
                              x-kubernetes-preserve-unknown-fields: true
                            headers:
                              additionalProperties:
                                type: string
                              description: Headers are sent beside the connection's.
                              type: object
                            method:
                              description: Method of the request.
                              enum:
                              - GET
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              type: string
                            path:
                              description: |-
                                Path below the base URL. What an expression gives is escaped, and stays within one segment.
                                Only send may leave it out, for a webhook whose whole URL is in the connection.
                              type: string
                            query:
                              additionalProperties:
                                type: string
                              description: Query holds the parameters of the URL.
                              type: object
                          type: object
                        look:
                          description: Look is the request that finds the resource.
                            Its method defaults to GET.
                          properties:
                            body:
                              description: Body is sent as JSON, unless the header
                                Content-Type asks for a form, XML or plain text.
                              x-kubernetes-preserve-unknown-fields: true
                            headers:
                              additionalProperties:
                                type: string
                              description: Headers are sent beside the connection's.
                              type: object
                            method:
                              description: Method of the request.
                              enum:
                              - GET
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              type: string
                            notFoundWhen:
                              description: NotFoundWhen is a CEL condition on `code`
                                and `reply`, for further answers that mean that nothing
                                was found.
                              maxLength: 4096
                              type: string
                            path:
                              description: |-
                                Path below the base URL. What an expression gives is escaped, and stays within one segment.
                                Only send may leave it out, for a webhook whose whole URL is in the connection.
                              type: string
                            query:
                              additionalProperties:
                                type: string
                              description: Query holds the parameters of the URL.
                              type: object
                            select:
                              description: |-
                                Select is a CEL expression that picks `found` out of `reply`, the response body. The default is the whole body. A
                                list gives its only item. An empty list, null and the statuses 404 and 410 mean that nothing was found.
                              maxLength: 4096
                              type: string
                          type: object
                        outputs:
                          additionalProperties:
                            type: string
                          description: Outputs are values for other steps, taken from
                            `found` or `created`, or from the `reply` to send.
                          maxProperties: 50
                          type: object
                        secrets:
                          additionalProperties:
                            type: string
                          description: Secrets are outputs that other steps may only
                            pass on.
                          maxProperties: 50
                          type: object
                        send:
                          description: |-
                            Send is a request with nothing to look for, such as a chat message. It is sent for each new value of the step's
                            once, or without that whenever the request changes. Its method defaults to POST.
                          properties:
                            body:
                              description: Body is sent as JSON, unless the header
                                Content-Type asks for a form, XML or plain text.
                              x-kubernetes-preserve-unknown-fields: true
                            headers:
                              additionalProperties:
                                type: string
                              description: Headers are sent beside the connection's.
                              type: object
                            method:
                              description: Method of the request.
                              enum:
                              - GET
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              type: string
                            path:
                              description: |-
                                Path below the base URL. What an expression gives is escaped, and stays within one segment.
                                Only send may leave it out, for a webhook whose whole URL is in the connection.
                              type: string
                            query:
                              additionalProperties:
                                type: string
                              description: Query holds the parameters of the URL.
                              type: object
                          type: object
                        unchecked:
                          description: |-
                            Unchecked names fields of the bodies of create and update, such as settings.mode, that the API hides or shows in
                            a way of its own. Any other field that a write leaves unchanged is a failure.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 50
                          type: array
                          x-kubernetes-list-type: set
                        update:
                          description: Update is sent if the resource that look finds
                            differs from the update's body. Its method defaults to
                            PUT.
                          properties:
                            body:
                              description: Body is sent as JSON, unless the header
                                Content-Type asks for a form, XML or plain text.
                              x-kubernetes-preserve-unknown-fields: true
                            headers:
                              additionalProperties:
                                type: string
                              description: Headers are sent beside the connection's.
                              type: object
                            method:
                              description: Method of the request.
                              enum:
                              - GET
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              type: string
                            path:
                              description: |-
                                Path below the base URL. What an expression gives is escaped, and stays within one segment.
                                Only send may leave it out, for a webhook whose whole URL is in the connection.
                              type: string
                            query:
                              additionalProperties:
                                type: string
                              description: Query holds the parameters of the URL.
                              type: object
                          type: object
                      required:
                      - connectionRef
                      type: object
                      x-kubernetes-validations:
                      - message: set look to manage or read a resource, or send for
                          a request with nothing to look for
                        rule: has(self.look) != has(self.send)
                      - message: create goes with look
                        rule: has(self.look) || !has(self.create)
                      - message: update and delete go with create
                        rule: has(self.create) || !has(self.update) && !has(self.delete)
                    kubeConfig:
                      description: KubeConfig makes apply, wait or lookup act in another
                        cluster, with the rights of a kubeconfig.
                      properties:
                        secretRef:
                          description: SecretRef names a Secret in Pawl's system namespace.
                            The step waits while it is missing.
                          properties:
                            key:
                              description: Key that holds the kubeconfig. Defaults
                                to value.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            name:
                              description: Name of the Secret. It may hold expressions,
                                as in ${object.metadata.name}-kubeconfig.
                              maxLength: 1024
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - secretRef
                      type: object
                    lookup:
                      description: Lookup reads a Kubernetes object that may be missing,
                        or a list of objects.
                      properties:
                        apiVersion:
                          description: APIVersion of the kind, as in v1 or pawl.dev/v1alpha1.
                          maxLength: 317
                          pattern: ^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$
                          type: string
                        kind:
                          description: Kind, as in Cluster.
                          maxLength: 63
                          pattern: ^[A-Za-z][A-Za-z0-9-]*$
                          type: string
                        name:
                          description: Name of the object.
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace defaults to that of the matched object.
                            Without either, or with "*", a list covers all namespaces.
                          type: string
                        selector:
                          description: Selector picks objects by their labels. Its
                            values may hold expressions.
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
                      - apiVersion
                      - kind
                      type: object
                      x-kubernetes-validations:
                      - message: set name for one object or selector for a list, not
                          both
                        rule: '!has(self.name) || !has(self.selector)'
                    name:
                      description: Name by which other steps refer to this one.
                      maxLength: 40
                      pattern: ^[a-z][A-Za-z0-9_-]*$
                      type: string
                    onDelete:
                      description: |-
                        OnDelete is Delete or Retain. It defaults to Retain for a repo, a Vault secret and anything adopted, and
                        otherwise to Delete. Unless Delete is set here, an object that can hold data is deleted only after a
                        confirmation.
                      enum:
                      - Delete
                      - Retain
                      type: string
                    once:
                      description: Once is a CEL expression. After the step is done,
                        it happens again only when the expression's value changes.
                      maxLength: 4096
                      type: string
                    readyWhen:
                      description: ReadyWhen is a CEL condition on `self`, the object
                        applied or waited for. The step is done once it is true.
                      maxLength: 4096
                      type: string
                    retry:
                      description: Retry limits the retries of a step. By default
                        a transient failure is retried without limit.
                      properties:
                        attempts:
                          description: Attempts is how often the step is tried before
                            its run stalls.
                          format: int32
                          maximum: 20
                          minimum: 1
                          type: integer
                        interval:
                          description: Interval is the time between two attempts.
                            Defaults to 1s.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a time such as 30s, 10m or 72h
                            rule: self.matches('^([0-9]{1,6}(ms|s|m|h))+$')
                      required:
                      - attempts
                      type: object
                    timeout:
                      description: Timeout is how long apply, wait and approval may
                        wait, and how long one attempt at any other step may take.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a time such as 30s, 10m or 72h
                        rule: self.matches('^([0-9]{1,6}(ms|s|m|h))+$')
                    vaultSecret:
                      description: VaultSecret is a secret to create and manage in
                        Vault.
                      properties:
                        data:
                          additionalProperties:
                            type: string
                          description: Data are further keys, whose values may be
                            the secrets of other steps.
                          maxProperties: 100
                          minProperties: 1
                          type: object
                        generate:
                          description: Generate names keys that get a random password.
                            Only a rotation replaces it.
                          items:
                            type: string
                          maxItems: 20
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        path:
                          description: Path of the secret within Pawl's mount.
                          type: string
                        rotateEvery:
                          description: RotateEvery replaces the generated passwords
                            this often, as in 30d. The one before stays in <key>.previous.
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
                      - message: set generate, data or both
                        rule: has(self.generate) || has(self.data)
                      - message: rotateEvery goes with generate
                        rule: '!has(self.rotateEvery) || has(self.generate)'
                    wait:
                      description: Wait waits for a Kubernetes object, or for a time.
                      properties:
                        apiVersion:
                          description: APIVersion of the object.
                          type: string
                        duration:
                          description: Duration is a time to wait, once.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a time such as 30s, 10m or 72h
                            rule: self.matches('^([0-9]{1,6}(ms|s|m|h))+$')
                        kind:
                          description: Kind of the object.
                          type: string
                        name:
                          description: Name of the object.
                          type: string
                        namespace:
                          description: Namespace of the object. Defaults to that of
                            the matched object.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set either apiVersion, kind and name, or duration
                        rule: 'has(self.duration) ? !has(self.apiVersion) && !has(self.kind)
                          && !has(self.name) : has(self.apiVersion) && has(self.kind)
                          && has(self.name)'
                    when:
                      description: When is a condition in CEL. While it is false,
                        the step is skipped and what it made is undone.
                      maxLength: 4096
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of apply, wait, lookup, gitRepo, gitFile,
                      vaultSecret, http, approval and activity
                    rule: '[has(self.apply), has(self.wait), has(self.lookup), has(self.gitRepo),
                      has(self.gitFile), has(self.vaultSecret), has(self.http), has(self.approval),
                      has(self.activity)].exists_one(x, x)'
                  - message: readyWhen goes with apply, or with a wait for an object
                    rule: '!has(self.readyWhen) || has(self.apply) || has(self.wait)
                      && !has(self.wait.duration)'
                  - message: kubeConfig goes with apply, lookup, or a wait for an
                      object
                    rule: '!has(self.kubeConfig) || has(self.apply) || has(self.lookup)
                      || has(self.wait) && !has(self.wait.duration)'
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              suspend:
                description: Suspend stops all work on this object, its teardown included,
                  until it is set to false.
                type: boolean
            required:
            - steps
            type: object
            x-kubernetes-validations:
            - message: set for, schedule or both
              rule: has(self.__for__) || has(self.schedule)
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
              retainedSteps:
                description: |-
                  RetainedSteps names the last 100 steps that were removed while their onDelete was Retain. Pawl retains what they
                  made, even for a run that skipped the revision with that setting.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              revision:
                description: Revision identifies the last valid spec. That is the
                  revision being rolled out.
                type: string
              rolledOutRevision:
                description: RolledOutRevision is the last revision that has reached
                  every object.
                type: string
              runs:
                description: Runs counts its AutomationRuns.
                properties:
                  done:
                    description: Done counts the runs that are Ready on the current
                      revision.
                    format: int32
                    type: integer
                  failing:
                    description: Failing counts the runs that are stalled or retrying.
                    format: int32
                    type: integer
                  held:
                    description: Held counts the runs whose undo waits for a confirmation,
                      or for their object's protection to end.
                    format: int32
                    type: integer
                  outdated:
                    description: Outdated counts the runs that the current revision
                      has not reached.
                    format: int32
                    type: integer
                  total:
                    description: Total counts all runs.
                    format: int32
                    type: integer
                  undecided:
                    description: Undecided counts the objects for which spec.for.when
                      gives an error. They neither gain nor lose a run.
                    format: int32
                    type: integer
                  waiting:
                    description: Waiting counts the runs that wait for an approval
                      or an object, or are suspended or unmanaged.
                    format: int32
                    type: integer
                required:
                - done
                - failing
                - outdated
                - total
                - undecided
                - waiting
                type: object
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
