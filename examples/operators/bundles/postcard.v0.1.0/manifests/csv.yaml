apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: postcard.v0.1.0
spec:
  displayName: Postcard
  description: An example with a dependency and a webhook, whose pod does nothing.
  version: 0.1.0
  installModes:
    - type: AllNamespaces
      supported: true
    - type: OwnNamespace
      supported: false
    - type: SingleNamespace
      supported: false
    - type: MultiNamespace
      supported: false
  customresourcedefinitions:
    owned:
      - name: postcards.postcard.example.com
        kind: Postcard
        version: v1
    required:
      - name: greetings.greeter.example.com
        kind: Greeting
        version: v1
  install:
    strategy: deployment
    spec:
      clusterPermissions:
        - serviceAccountName: postcard
          rules:
            - apiGroups: [postcard.example.com]
              resources: [postcards]
              verbs: [get, list, watch]
      permissions:
        - serviceAccountName: postcard
          rules:
            - apiGroups: [""]
              resources: [events]
              verbs: [create]
      deployments:
        - name: postcard
          spec:
            selector:
              matchLabels:
                app: postcard
            template:
              metadata:
                labels:
                  app: postcard
                  app.kubernetes.io/version: 0.1.0
              spec:
                serviceAccountName: postcard
                containers:
                  - name: operator
                    image: registry.k8s.io/pause:3.10
  webhookdefinitions:
    - type: ValidatingAdmissionWebhook
      generateName: validate.postcard.example.com
      deploymentName: postcard
      containerPort: 9443
      webhookPath: /validate
      admissionReviewVersions: [v1]
      sideEffects: None
      # Nothing answers it.
      failurePolicy: Ignore
      timeoutSeconds: 1
      rules:
        - apiGroups: [postcard.example.com]
          apiVersions: [v1]
          operations: [CREATE, UPDATE]
          resources: [postcards]
