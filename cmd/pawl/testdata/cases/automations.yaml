apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata: {name: everything}
spec:
  for: {apiVersion: v1, kind: Namespace}
  schedule: {cron: "0 3 * * *", timeZone: Europe/Zurich}
  serviceAccountName: everything
  steps:
    - {name: settings, lookup: {apiVersion: v1, kind: ConfigMap, namespace: platform, name: settings}}
    - {name: peers, lookup: {apiVersion: v1, kind: Namespace, selector: {matchLabels: {team: a}}}}
    - {name: signoff, approval: {}}
    - {name: password, after: [signoff], vaultSecret: {path: "teams/${object.metadata.name}", generate: [key]}}
    - {name: repo, gitRepo: {apiSecretRef: {name: git}, path: teams, repoName: "${object.metadata.name}"}}
    - name: client
      http:
        connectionRef: {name: sso}
        look: {path: "/clients/${object.metadata.name}"}
        create: {path: /clients, body: {name: "${object.metadata.name}", repo: "${steps.repo.url}"}}
        update: {path: "/clients/${found.id}", body: {peers: "${steps.peers.objects.map(p, p.metadata.name)}"}}
        delete: {path: "/clients/${found.id}"}
        secrets: {secret: "${found.secret}"}
    - name: login
      apply:
        apiVersion: v1
        kind: Secret
        metadata: {name: login, namespace: "${object.metadata.name}"}
        stringData: {both: "${steps.password.secrets.key}:${steps.client.secrets.secret}", size: "${steps.settings.?object.?data.?size}"}
    - name: report
      once: tick
      apply:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: report, namespace: "${object.metadata.name}"}
        spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: report, args: ["${tick}"]}]}}}
---
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata: {name: counter}
spec:
  schedule: {cron: "@daily"}
  serviceAccountName: counter
  steps:
    - {name: last, lookup: {apiVersion: v1, kind: ConfigMap, namespace: default, name: count}}
    - name: next
      apply:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: count, namespace: default}
        data: {count: "${steps.last.?object.?data.?count.orValue('') + 'i'}"}
---
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata: {name: file}
spec:
  for: {apiVersion: v1, kind: ConfigMap}
  steps:
    - {name: file, gitFile: {apiSecretRef: {name: git}, repo: "${object.data.repo}", path: "${object.data.path}", content: ""}}
