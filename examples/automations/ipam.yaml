# A team's own activity gives each Cluster a network, which is then committed to the Cluster's repo.
# Start its worker with `go run ./examples/automations/ipam-worker networks.json`.
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: ipam
spec:
  for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, selector: {matchLabels: {example.com/network: managed}}}
  steps:
    - name: key
      vaultSecret: {path: "${object.spec.tenantRef.name}/${object.metadata.name}/vpn", generate: [psk]}
    - name: network
      timeout: 30s
      activity:
        taskQueue: ipam
        name: AllocateNetwork
        undo: ReleaseNetwork
        input:
          owner: ${object.metadata.name}
          vpnKey: ${steps.key.secrets.psk} # The worker gets its place in Vault, not its value.
    - name: file
      gitFile:
        apiSecretRef: {name: gitea}
        repo: catalogs/${object.metadata.name}
        path: network.yml
        content: |
          cidr: ${steps.network.outputs.cidr}
