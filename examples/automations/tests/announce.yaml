apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: one message for a Cluster}
automation: announce
passes:
  - object:
      metadata: {name: c-prod, labels: {example.com/announce: "true"}}
      spec: {tenantRef: {name: t-acme}}
    waits: object.status.conditions is not set yet
  - object: {status: {conditions: [{type: Ready, status: "True"}]}}
    made:
      announce:
        - {connection: chat, body: {text: Cluster c-prod of t-acme is ready}}
  - object: {status: {conditions: [{type: Ready, status: "False"}]}}
    retained: [request POST to chat]
  - object: {spec: {displayName: Production}, status: {conditions: [{type: Ready, status: "True"}]}}
undo:
  retained: [request POST to chat]
