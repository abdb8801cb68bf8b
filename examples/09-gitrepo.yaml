# A repo that belongs to no Cluster, with a generated deploy key, a file and a CI variable.
apiVersion: pawl.dev/v1alpha1
kind: GitRepo
metadata:
  name: runbooks
spec:
  apiSecretRef: {name: gitea}
  path: catalogs
  repoName: runbooks
  displayName: How to run things
  generatedDeployKeys:
    ci: {writeAccess: true}
  templateFiles:
    README.md: |
      # Runbooks
  ciVariables:
    - {name: REGION, value: eu}
