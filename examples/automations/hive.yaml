# Hive provisions a Cluster on GCP. Once it is installed, its kubeconfig goes to Vault and a Job checks that it answers.
# The namespace hive-clusters must hold the Secrets gcp-credentials and install-config, and the ClusterImageSet must exist.
#
# Deleting a ClusterDeployment destroys the cloud cluster. Its step has no onDelete, so Pawl does that only after
# `pawl confirm automationrun/NAME`, and never while the Cluster is protected.
apiVersion: pawl.dev/v1alpha1
kind: Automation
metadata:
  name: hive
spec:
  for:
    apiVersion: pawl.dev/v1alpha1
    kind: Cluster
    when: object.metadata.?annotations[?'syn.tools/cluster-provisioner'].orValue('') == 'hive'
  serviceAccountName: hive-automation
  steps:
    - name: deployment
      timeout: 90m
      readyWhen: self.spec.installed
      apply:
        apiVersion: hive.openshift.io/v1
        kind: ClusterDeployment
        metadata: {name: "${object.metadata.name}", namespace: hive-clusters}
        spec:
          clusterName: ${object.metadata.name}
          baseDomain: ${object.metadata.annotations['hive.syn.tools/base-domain']}
          platform:
            gcp: {region: "${object.spec.facts.region}", credentialsSecretRef: {name: gcp-credentials}}
          provisioning: {imageSetRef: {name: openshift-stable}, installConfigSecretRef: {name: install-config}}
    - name: kubeconfig
      wait:
        apiVersion: v1
        kind: Secret
        namespace: hive-clusters
        name: ${steps.deployment.object.spec.clusterMetadata.adminKubeconfigSecretRef.name}
    - name: store
      vaultSecret:
        path: ${object.spec.tenantRef.name}/${object.metadata.name}/admin
        data: {kubeconfig: "${steps.kubeconfig.secrets.kubeconfig}"}
    - name: check
      apply:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: "${object.metadata.name}-check", namespace: hive-clusters}
        spec:
          template:
            spec:
              restartPolicy: OnFailure
              containers:
                - name: kubectl
                  image: registry.k8s.io/kubectl:v1.34.3
                  args: [--kubeconfig=/admin/kubeconfig, get, nodes]
                  volumeMounts: [{name: admin, mountPath: /admin}]
              volumes:
                - {name: admin, secret: {secretName: "${steps.kubeconfig.object.metadata.name}"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: hive-clusters}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: hive-automation, namespace: pawl-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hive-automation, namespace: hive-clusters}
rules:
  - {apiGroups: [hive.openshift.io], resources: [clusterdeployments], verbs: [get, create, patch, delete]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, create, patch, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hive-automation, namespace: hive-clusters}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hive-automation}
subjects: [{kind: ServiceAccount, name: hive-automation, namespace: pawl-system}]
