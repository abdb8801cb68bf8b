apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata:
  name: Capital
  labels:
    fine: a
    tier: not a label
spec:
  displayName: first
  displayName: second
  tenantRef: {name: t-acme}
  deletionPolicy: archive
  facts:
    production: yes
  gitRepoTemplat: {}
---
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata: {name: c-rules}
spec:
  tenantRef: {name: t-acme}
  tokenLifeTime: 7d
  gitRepoURL: https://user:hunter2@git.example.com/r.git
---
apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata: {name: t-acme}
spec:
  clusterTemplate:
    displayName: "{{ .name }}"
    facts:
      contact: "{{ .Tenant.Name"
  additionalResources:
    items:
      - {apiVersion: v1, kind: Namespace, metadata: {name: a}}
      - |
        apiVersion: v1
        kind: ConfigMap
        date: {a: b}
    templates:
      - apiVersion: v1
        kind: ConfigMap
        data:
          where: ${namespace_.name}
---
apiVersion: pawl.dev/v1alpha1
kind: GitRepo
metadata: {name: docs}
spec:
  apiSecretRef: {name: git}
  path: team
  repoName: docs
  deployKeys:
    ci: {type: ssh-ed25519, key: hunter2}
  templateFiles:
    .git/config: ""
---
apiVersion: pawl.dev/v1alpha1
kind: Bundle
metadata: {name: roots}
spec:
  sources:
    - useDefaultCAs: true
    - inLine: |
        -----BEGIN CERTIFICATE-----
        aHVudGVyMg==
        -----END CERTIFICATE-----
  target:
    configMap: {key: ca.crt}
---
apiVersion: pawl.dev/v1alpha1
kind: Operator
metadata: {name: greeter}
spec:
  packageName: greeter
  version: 1.2.3.4
---
apiVersion: pawl.dev/v1alpha1
kind: Gitrepo
metadata: {name: case}
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Secret
    metadata: {name: login}
    data:
      password: hunter2!
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: "2"
      template:
        spec:
          containers:
            - name: a
            - name: b
              imagePullPolicy: Always
              resources: {limits: {memory: 1GB}}
              port: 8080
---
apiVersion: greeter.example.com/v1
kind: Greeting
metadata: {name: hello}
spec:
  message: 7
