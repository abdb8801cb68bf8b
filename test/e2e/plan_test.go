package e2e

import (
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/stack"
)

const plannedInputs = `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: TENANT-a, labels: {pawl.dev/tenant: TENANT}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: TENANT-b, labels: {pawl.dev/tenant: TENANT}}}
- {apiVersion: v1, kind: Secret, metadata: {name: TENANT-input, namespace: pawl-system}, stringData: {password: first-planned-password, user: app}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: TENANT-roots, namespace: pawl-system}, data: {ca.pem: "ROOTS"}}
---`

const plannedTenant = `
apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata: {name: TENANT, labels: {scene: TENANT}}
spec:
  deletionPolicy: Delete
  gitRepoTemplate: {apiSecretRef: {name: gitea}, path: catalogs, repoName: TENANT}
  compilePipeline: {enabled: true}
  secrets: [{path: shared, fromSecret: {name: TENANT-input}}]
  clusterTemplate:
    secrets: [{path: backup, generate: {password: Password}}]
  owners: [{kind: ServiceAccount, name: "system:serviceaccount:TENANT-a:default", clusterRoles: [admin]}]
  additionalResources:
    copyFrom: [{kind: Secret, name: TENANT-input}]
    templates: [{apiVersion: v1, kind: ConfigMap, metadata: {name: where}, data: {namespace: "${ns.metadata.name}"}}]
---`

const plannedClusters = `
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata: {name: TENANT-prod, labels: {scene: TENANT}}
spec:
  tenantRef: {name: TENANT}
  displayName: Production
  deletionPolicy: Delete
  gitRepoTemplate: {apiSecretRef: {name: gitea}, path: catalogs, repoName: TENANT-prod}
---
apiVersion: pawl.dev/v1alpha1
kind: Cluster
metadata: {name: TENANT-lab, labels: {scene: TENANT}}
spec:
  tenantRef: {name: TENANT}
  enableCompilePipeline: true
  gitRepoTemplate: {apiSecretRef: {name: TENANT-gitlab}, path: acme, repoName: TENANT-lab, accessToken: {secretRef: TENANT-lab-api}, deletionPolicy: Delete}
---`

const plannedOthers = `
apiVersion: pawl.dev/v1alpha1
kind: GitRepo
metadata: {name: TENANT-docs}
spec:
  apiSecretRef: {name: gitea}
  path: catalogs
  repoName: TENANT-docs
  generatedDeployKeys: {ci: {writeAccess: true}}
  templateFiles: {README.md: "# Docs\n", app.env: "DB_PASSWORD=a-password-in-a-file\n"}
  ciVariables: [{name: REGION, value: a-variable-in-the-spec}, {name: GOES, value: soon}]
---
apiVersion: pawl.dev/v1alpha1
kind: TenantResource
metadata: {name: own, namespace: TENANT-a}
spec:
  additionalResources:
    items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: team}, data: {size: small, colour: red}}]
---
apiVersion: pawl.dev/v1alpha1
kind: GlobalTenantResource
metadata: {name: TENANT-global}
spec:
  suspend: false
  tenantSelector: {matchLabels: {scene: TENANT}}
  additionalResources:
    items:
    - {apiVersion: v1, kind: Secret, metadata: {name: pull}, stringData: {auth: a-secret-among-the-items}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: old}, data: {a: b}}
---
apiVersion: pawl.dev/v1alpha1
kind: Bundle
metadata: {name: TENANT-trust}
spec:
  sources: [{configMap: {name: TENANT-roots, key: ca.pem}}]
  target: {configMap: {key: ca.pem}, namespaceSelector: {matchLabels: {pawl.dev/tenant: TENANT}}}
---`

func TestPlansOfAnEstateComeTrue(t *testing.T) {
	r := rehearse(parallel(t))
	r.fake, r.fakeRepos = r.onGitLab().Server, []string{"acme/" + r.NS("lab")}
	env.secrets.Add("first-planned-password", "second-planned-password", "a-password-in-a-file",
		"a-variable-in-the-spec", "another-variable-in-the-spec", "a-secret-among-the-items")
	quoted := func(name string) string { return strings.ReplaceAll(root(name).PEM, "\n", `\n`) }
	inputs := r.edited(plannedInputs, "ROOTS", quoted("first"))

	shown := r.checkApply(inputs + plannedTenant + plannedClusters + plannedOthers)
	r.shows(shown, "+ create repo catalogs/TENANT-prod", "+ - TENANT.common", "+ key: ssh-ed25519 (known after apply)",
		"+ DB_PASSWORD=(hidden)",
		"+ create ConfigMap TENANT-a/TENANT-trust\n    + create ConfigMap TENANT-b/TENANT-trust\n        + data:",
		"+ token: (hidden)", "note: the rights of system:serviceaccount:TENANT-a:default are not checked")

	// The Clusters and the Bundle are not in the file.
	inputs = r.edited(plannedInputs, "ROOTS", quoted("second"), "first-planned", "second-planned")
	tenant := r.edited(plannedTenant, "generate: {password: Password}", "generate: {password: Password, key: Token}")
	others := r.edited(plannedOthers, "a-variable", "another-variable", ", {name: GOES, value: soon}", "",
		"writeAccess: true", "writeAccess: false", "size: small, colour: red", "size: large", "name: old", "name: new")
	butTheBundle, _, _ := strings.Cut(others, "apiVersion: pawl.dev/v1alpha1\nkind: Bundle")
	shown = r.checkApply(inputs + tenant + butTheBundle)
	r.shows(shown, "Cluster TENANT-prod, because it inherits from Tenant TENANT",
		"Bundle TENANT-trust, because it reads ConfigMap pawl-system/TENANT-roots",
		"+ password: (hidden, changed)\n          user: (hidden)", "-   colour: red\n", "+   size: large\n",
		"- writeAccess: true", "+ value: (hidden, changed)")

	// Drift that cannot be watched, and drift under a suspension.
	prod := "cluster/" + r.NS("prod")
	_, _, err := r.Gitea().EditRepo(stack.GiteaOrg, r.NS("prod"), gitea.EditRepoOption{Description: new("By hand")})
	require.NoError(t, err)
	r.Store(r.Tenant+"/"+r.NS("prod")+"/steward", map[string]any{"token": "a-token-set-by-hand"})
	r.shows(r.check("", []string{prod}, func() { r.must("pawl", "replay", prod) }),
		"- description: By hand\n        + description: Production", "+ token: (hidden, changed)")

	global := &v1alpha1.GlobalTenantResource{}
	global.Name = r.NS("global")
	r.Set(global, `suspend: true`)
	r.await(global, "Suspended")
	r.Patch(&corev1.ConfigMap{ObjectMeta: r.In("a", "new")}, `{"data": {"a": "edited"}}`)
	r.Delete(&corev1.Secret{ObjectMeta: r.In("b", "pull")})
	held := r.plan("", "globaltenantresource", global.Name)
	assert.Equal(t,
		outcome{
			stdout: "GlobalTenantResource " + global.Name + ": no changes\n  note: Nothing is done while spec.suspend is true\n\nNo changes.\n",
		},
		held)
	r.shows(r.checkApply(others), "-   a: (hidden)\n        +   a: b", "+ create Secret TENANT-b/pull")

	r.shows(r.checkApply(r.edited(plannedClusters, "name: TENANT-prod, ",
		"name: TENANT-prod, annotations: {pawl.dev/rotate: once}, ", "displayName: Production",
		"displayName: Live")),
		"- delete ServiceAccount pawl-system/TENANT-prod", "(replaced its token)")

	blocked := r.plan(tenant, "--delete")
	assert.Equal(t, 6, blocked.code)
	r.shows(blocked.stdout, "would wait: it still has the Clusters TENANT-lab, TENANT-prod")
	r.shows(r.checkDelete(others), "~ update repo catalogs/TENANT-docs (archived)")
	r.shows(r.checkDelete(tenant+plannedClusters), "- delete repo catalogs/TENANT\n",
		"~ update Vault secret kv/TENANT/TENANT-lab/steward (archived)")
}

func TestPlanOfTheTenantTemplateShowsItsHeirs(t *testing.T) {
	r := rehearse(alone(t), object.TheTenantTemplate.String())
	r.kubectlMust(`{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: TENANT}}`, "apply")
	heir := r.Cluster(r.NS("heir"), noRepo)
	r.awaitReady(heir)
	const template = `{apiVersion: pawl.dev/v1alpha1, kind: TenantTemplate, metadata: {name: default},
  spec: {gitRepoRevision: v2, clusterTemplate: {secrets: [{path: backup, generate: {password: Password}}]}}}`
	t.Cleanup(func() { r.kubectlMust(template, "delete", "--ignore-not-found") })

	r.shows(r.checkApply(template), "Tenant TENANT, because it inherits from TenantTemplate default",
		"~ update what Cluster "+heir.Name+" inherits", "+ create Vault secret kv/TENANT/"+heir.Name+"/backup")
	r.shows(r.checkDelete(template), "-   tenantGitRepoRevision: v2")
}
