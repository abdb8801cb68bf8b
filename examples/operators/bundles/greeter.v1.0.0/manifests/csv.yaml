apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: greeter.v1.0.0
spec:
  displayName: Greeter
  description: An example, whose pod does nothing.
  version: 1.0.0
  installModes:
    - type: AllNamespaces
      supported: true
    - type: OwnNamespace
      supported: true
    - type: SingleNamespace
      supported: true
    - type: MultiNamespace
      supported: true
  customresourcedefinitions:
    owned:
      - name: greetings.greeter.example.com
        kind: Greeting
        version: v1
  install:
    strategy: deployment
    spec:
      clusterPermissions:
        - serviceAccountName: greeter
          rules:
            - apiGroups: [greeter.example.com]
              resources: [greetings]
              verbs: [get, list, watch]
      permissions:
        - serviceAccountName: greeter
          rules:
            - apiGroups: [""]
              resources: [events]
              verbs: [create]
      deployments:
        - name: greeter
          spec:
            selector:
              matchLabels:
                app: greeter
            template:
              metadata:
                labels:
                  app: greeter
                  app.kubernetes.io/version: 1.0.0
              spec:
                serviceAccountName: greeter
                containers:
                  - name: operator
                    image: registry.k8s.io/pause:3.10
