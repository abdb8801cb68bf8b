# Hive provisions a Cluster on GCP. Once it is installed, its kubeconfig goes to Vault and a Job checks that it answers.
# The namespace hive-clusters must hold the Secrets gcp-credentials and pull-secret, and the ClusterImageSet must exist.
# Put your own project in the install-config.
#
# No deletion destroys the cloud cluster, because the ClusterDeployment has preserveOnDelete. To destroy one:
#
#   kubectl annotate clusters.pawl.dev/NAME hive.syn.tools/deprovision=true
#   kubectl -n hive-clusters wait clusterdeployment/NAME --for=jsonpath={.spec.preserveOnDelete}=false
#   kubectl delete clusters.pawl.dev/NAME
#   pawl confirm automationrun/RUN     # `pawl status` names the run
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
    - name: config # Hive takes the name, domain and region from here, so each Cluster needs its own.
      apply:
        apiVersion: v1
        kind: Secret
        metadata: {name: "${object.metadata.name}-install-config", namespace: hive-clusters}
        stringData:
          install-config.yaml: |
            apiVersion: v1
            metadata:
              name: ${strings.quote(object.metadata.name)}
            baseDomain: ${strings.quote(object.metadata.annotations['hive.syn.tools/base-domain'])}
            platform:
              gcp:
                projectID: my-project
                region: ${strings.quote(object.spec.facts.region)}
            controlPlane: {name: master, replicas: 3}
            compute: [{name: worker, replicas: 3}]
    - name: deployment
      timeout: 3h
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
          pullSecretRef: {name: pull-secret}
          provisioning:
            imageSetRef: {name: openshift-stable}
            installConfigSecretRef: {name: "${steps.config.object.metadata.name}"}
          installAttemptsLimit: 3
          preserveOnDelete: ${object.metadata.annotations[?'hive.syn.tools/deprovision'].orValue('') != 'true'}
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
      timeout: 15m
      readyWhen: self.status.conditions.exists(c, c.type == 'Complete' && c.status == 'True')
      apply:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: "${object.metadata.name}-check", namespace: hive-clusters}
        spec:
          backoffLimit: 4
          template:
            spec:
              restartPolicy: Never # So the pods of a failed Job stay, with their logs.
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
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hive-automation, namespace: hive-clusters}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hive-automation}
subjects: [{kind: ServiceAccount, name: hive-automation, namespace: pawl-system}]
