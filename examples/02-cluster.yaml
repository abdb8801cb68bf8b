# Pawl creates the repo catalogs/c-prod, and stores the cluster's token at kv/t-acme/c-prod/steward.
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata:
  name: c-prod
spec:
  displayName: Acme production
  tenantRef:
    name: t-acme
  facts:
    cloud: aws
    env: prod
  gitRepoTemplate:
    apiSecretRef:
      name: gitea # a Secret in pawl-system, which `make demo` and `make up` create
    path: catalogs
    repoName: c-prod
