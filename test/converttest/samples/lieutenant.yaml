# As `kubectl get -o yaml` gives them, with what Lieutenant has written into the specs.
apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
  - apiVersion: syn.tools/v1alpha1
    kind: TenantTemplate
    metadata: {name: default, namespace: pawl-system}
    spec:
      globalGitRepoURL: ssh://git@git.example.com/global.git
      clusterTemplate:
        tenantRef: {name: ""}
        tokenLifeTime: 4h
        gitRepoTemplate:
          apiSecretRef: {name: gitlab}
          path: catalogs/{{ .Spec.TenantRef.Name }}
          repoName: "{{ .Name }}"
  - apiVersion: syn.tools/v1alpha1
    kind: Tenant
    metadata:
      name: t-acme
      namespace: pawl-system
      uid: 6f1d1c1e-0000-4000-8000-000000000001
      resourceVersion: "4711"
      creationTimestamp: "2024-03-01T10:00:00Z"
      labels: {team: blue, app.kubernetes.io/instance: tenants}
      annotations:
        lieutenant.syn.tools/tenant-template: default
        kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"gitRepoTemplate":{"ciVariables":[{"value":"hush-deploy"}]}}}'
    spec:
      displayName: Acme
      creationPolicy: Create
      deletionPolicy: Archive
      gitRepoURL: ssh://git@git.example.com/tenants/t-acme.git
      compilePipeline:
        enabled: true
        pipelineFiles: {.gitlab-ci.yml: "include: pipeline.yml\n"}
      gitRepoTemplate:
        accessToken: {}
        apiSecretRef: {name: gitlab}
        path: tenants
        repoName: t-acme
        repoType: auto
        creationPolicy: Create
        templateFiles:
          .gitlab-ci.yml: "include: pipeline.yml\n"
          c-gone.yml: "{delete}"
          c-prod.yml: "classes:\n- t-acme.common\n"
          common.yml: ""
        ciVariables:
          - {name: COMMODORE_API_URL, value: "https://api.example.com", gitlabOptions: {raw: true}}
          - {name: CLUSTERS, value: c-prod, gitlabOptions: {raw: true}}
          - {name: COMMODORE_API_TOKEN, valueFrom: {secretKeyRef: {name: t-acme, key: token}}, gitlabOptions: {raw: true, masked: true}}
          - {name: ACCESS_TOKEN_c_prod, valueFrom: {secretKeyRef: {name: c-prod-api, key: token}}, gitlabOptions: {raw: true, masked: true}}
          - {name: DEPLOY, value: hush-deploy, gitlabOptions: {masked: true}}
          - {name: DB_PASSWORD, value: hush-database, gitlabOptions: {}}
    status:
      compilePipeline: {clusters: [c-prod]}
  - apiVersion: syn.tools/v1alpha1
    kind: Cluster
    metadata:
      name: c-prod
      namespace: pawl-system
      uid: 6f1d1c1e-0000-4000-8000-000000000002
      labels: {syn.tools/tenant: t-acme}
      annotations: {syn.tools/protected-delete: "true"}
      finalizers: [cluster.lieutenant.syn.tools, cluster.lieutenant.syn.tools/pipelines]
      ownerReferences: [{apiVersion: syn.tools/v1alpha1, kind: Tenant, name: t-acme, uid: 6f1d1c1e-0000-4000-8000-000000000001, controller: true}]
    spec:
      displayName: Acme production
      tenantRef: {name: t-acme}
      facts: {cloud: aws, spot: "no", note: ""}
      tokenLifeTime: 4h
      enableCompilePipeline: true
      gitRepoURL: ssh://git@git.example.com/catalogs/t-acme/c-prod.git
      gitHostKeys: git.example.com ssh-ed25519 AAAA
      gitRepoTemplate:
        apiSecretRef: {name: gitlab, namespace: credentials}
        path: catalogs/t-acme
        repoName: c-prod
        creationPolicy: Create
        accessToken: {secretRef: c-prod-api}
        deployKeys:
          steward: {type: ssh-ed25519, key: AAAAC3NzaC1lZDI1NTE5}
        generatedDeployKeys:
          ci: {}
    status:
      bootstrapToken: {token: hush-bootstrap, tokenValid: true, validUntil: "2024-03-01T14:00:00Z"}
      facts: {kubernetesVersion: "1.31"}
  - apiVersion: syn.tools/v1alpha1
    kind: GitRepo
    metadata:
      name: c-prod
      namespace: pawl-system
      ownerReferences: [{apiVersion: syn.tools/v1alpha1, kind: Cluster, name: c-prod, uid: 6f1d1c1e-0000-4000-8000-000000000002, controller: true}]
    spec: {apiSecretRef: {name: gitlab}, path: catalogs/t-acme, repoName: c-prod, tenantRef: {name: t-acme}}
    status: {phase: created, url: "ssh://git@git.example.com/catalogs/t-acme/c-prod.git"}
  - apiVersion: syn.tools/v1alpha1
    kind: Cluster
    metadata: {name: c-elsewhere, namespace: staging, uid: 6f1d1c1e-0000-4000-8000-000000000003}
    spec:
      tenantRef: {name: t-acme}
      gitRepoURL: ssh://git@git.example.com/by-hand.git
      gitRepoTemplate: {apiSecretRef: {}, repoType: unmanaged}
  - apiVersion: syn.tools/v1alpha1
    kind: GitRepo
    metadata: {name: strangers, namespace: pawl-system}
    spec: {apiSecretRef: {name: gitlab}, path: docs, repoName: runbooks, tenantRef: {}, creationPolicy: Create}
    status: {phase: failed}
