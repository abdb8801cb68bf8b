# A cluster whose repo is looked after elsewhere: Pawl makes only its account and its tokens.
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata:
  name: c-edge
spec:
  displayName: Acme edge
  tenantRef:
    name: t-acme
  gitRepoURL: ssh://git@git.example.com/acme/edge.git
  gitRepoTemplate:
    repoType: unmanaged
  tokenLifeTime: 30m
