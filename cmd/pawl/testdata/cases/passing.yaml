apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: each type of step}
automation: everything
passes:
  - object: {metadata: {name: web}}
    now: 2027-01-04T09:00:00Z
    found:
      settings: null
      peers: [{metadata: {name: db, labels: {team: a}}}, {metadata: {name: other}}]
      signoff: null
      repo: {url: ssh://git.example.com/teams/web.git}
      client: {id: 7, secret: hunter22}
      report: {status: {conditions: [{type: Complete, status: "True"}]}}
    waits: needs an approval
    made:
      repo: [{path: teams, repoName: web}]
      client: [{connection: sso, method: POST, body: {repo: ssh://git.example.com/teams/web.git}}]
      report: [{spec: {template: {spec: {containers: [{args: ["2027-01-04T02:00:00Z"]}]}}}}]
  - found: {signoff: {by: someone}}
    now: 2027-01-05T01:59:00Z
    made:
      password: [{path: teams/web}]
      login: [{stringData: {both: "generated-key:hunter22", size: null}}]
  - now: 2027-01-09T12:00:00Z
    found:
      settings: {data: {size: large}}
      peers: []
      report: {status: {conditions: [{type: Failed, status: "True", reason: DeadlineExceeded}]}}
    stalls: DeadlineExceeded
    made:
      client: [{method: PUT, path: /clients/7, body: {peers: []}}]
      login: [{stringData: {size: large}}]
      report: [{spec: {template: {spec: {containers: [{args: ["2027-01-09T02:00:00Z"]}]}}}}]
undo:
  deleted: [Job web/report, Secret web/login, sso /clients/web]
  retained: [Vault secret kv/teams/web, repo teams/web]
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: names that no git host takes}
automation: file
passes:
  - object: {metadata: {name: a, namespace: a}, data: {repo: dns, path: zone}}
    stalls: is not OWNER/NAME
  - object: {data: {repo: infra/dns, path: /zone}}
    stalls: is not a path inside a repo
