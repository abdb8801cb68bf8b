# An entry in one shared file for every Cluster with the fact fleet=true, each through a pull request.
# It needs the repo catalogs/fleet with a first commit. docs/how-to/pull-requests.md explains it.
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: fleet-entry
spec:
  for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, when: "object.spec.?facts.?fleet.orValue('') == 'true'"}
  steps:
    - name: entry
      gitFile:
        apiSecretRef: {name: gitea}
        repo: catalogs/fleet
        path: clusters.yaml
        entry:
          at: [clusters, "${object.metadata.name}"]
          value:
            tenant: ${object.spec.tenantRef.name}
            region: ${object.spec.facts.?region.orValue('unknown')}
        pullRequest: {}
