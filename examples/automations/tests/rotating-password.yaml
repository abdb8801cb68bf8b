apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: a password and the one before}
automation: rotating-password
passes:
  - object:
      metadata: {name: c-prod, labels: {example.com/database: managed}}
      spec: {tenantRef: {name: t-acme}}
    made:
      database:
        - {path: t-acme/c-prod/database, rotateEvery: 30d}
      login:
        - metadata: {name: c-prod-login, namespace: databases, annotations: {example.com/rotated-at: ""}}
          stringData: {password: generated-password, previous: generated-password}
undo:
  deleted: [Secret databases/c-prod-login]
  retained: [Vault secret kv/t-acme/c-prod/database]
