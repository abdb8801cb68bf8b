apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: prod}
spec: {path: ./overlays/prod}
---
apiVersion: v1
kind: Namespace
metadata:
  name: ${team}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: "ENC[AES256_GCM,data:abc]"}
sops: {mac: "ENC[AES256_GCM,data:abc]"}
---
apiVersion: v1
kind: Config
clusters: []
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
automation: any
passes: [{}]
