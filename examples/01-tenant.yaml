apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata:
  name: t-acme
spec:
  displayName: Acme Corp.
  # It gets common.yml, and a file for each Cluster.
  gitRepoTemplate:
    apiSecretRef: {name: gitea}
    path: catalogs
    repoName: t-acme
  clusterTemplate:
    facts:
      contact: "{{ .Tenant.Name }}@example.com"
    secrets:
      - path: monitoring
        generate: {password: Password}
  owners:
    - {kind: Group, name: acme-admins}
    - {kind: ServiceAccount, name: "system:serviceaccount:acme-web:replicator", clusterRoles: [edit]}
  additionalResources:
    items:
      - apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: {name: deny-ingress}
        spec: {podSelector: {}, policyTypes: [Ingress], ingress: []}
    templates:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: whereami}
        data:
          tenant: ${tenant.metadata.name}
          namespace: ${ns.metadata.name}
  clusterRoles:
    namespaceSelector: {matchLabels: {tier: one}}
    items:
      - name: view
        subjects: [{kind: Group, name: developers}]
