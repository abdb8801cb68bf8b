# Every cluster at the edge gets a namespace, and in it a ConfigMap that says which cluster it is.
# The steps wait until the cluster has joined.
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: welcome
spec:
  for: {apiVersion: pawl.dev/v1alpha1, kind: Cluster, selector: {matchLabels: {site: edge}}}
  steps:
    - name: space
      kubeConfig: {secretRef: {name: "${object.metadata.name}-kubeconfig"}}
      apply: {apiVersion: v1, kind: Namespace, metadata: {name: platform}}
      readyWhen: self.status.phase == 'Active'
    - name: hello
      after: [space]
      kubeConfig: {secretRef: {name: "${object.metadata.name}-kubeconfig"}}
      apply:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: hello, namespace: platform}
        data: {text: "This is ${object.metadata.name}, in the ${object.spec.facts.region}"}
