# An OIDC client for every Cluster that has a console, with its secret in Vault.
#
#   kubectl -n pawl-system create secret generic keycloak \
#     --from-literal=url=https://sso.example.com/admin/realms/platform \
#     --from-literal=tokenURL=https://sso.example.com/realms/platform/protocol/openid-connect/token \
#     --from-literal=clientID=pawl --from-literal=clientSecret=...
#
# The service account of the client pawl needs the role manage-clients.
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: keycloak-client
spec:
  for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, when: "object.spec.?facts.?consoleURL.hasValue()"}
  steps:
    - name: client
      http:
        connectionRef: {name: keycloak}
        look:
          path: /clients
          query: {clientId: "cluster_${object.metadata.name}"}
        create:
          path: /clients
          body: &client
            clientId: cluster_${object.metadata.name}
            protocol: openid-connect
            enabled: true
            publicClient: false
            clientAuthenticatorType: client-secret
            standardFlowEnabled: true
            rootUrl: ${object.spec.facts.consoleURL}
            redirectUris: ["${object.spec.facts.consoleURL}/oauth/callback"]
        update: {path: "/clients/${found.id}", body: *client}
        delete: {path: "/clients/${found.id}"}
        outputs: {id: "${found.id}", clientId: "${found.clientId}"}
    - name: credentials
      http:
        connectionRef: {name: keycloak}
        look: {path: "/clients/${steps.client.outputs.id}/client-secret"}
        secrets: {secret: "${found.value}"}
    - name: store
      onDelete: Delete # It is of no use without the client.
      vaultSecret:
        path: ${object.spec.tenantRef.name}/${object.metadata.name}/keycloak/oidcClient
        data:
          clientId: ${steps.client.outputs.clientId}
          secret: ${steps.credentials.secrets.secret}
