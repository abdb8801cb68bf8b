package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

const catalogOfTenant = `clusterTemplate: {gitRepoTemplate: {apiSecretRef: {name: TENANT-gitlab}, path: acme/catalogs, repoName: "{{ .Tenant.Name }}",
  ciVariables: [{name: REGION, value: eu}], generatedDeployKeys: {ci: {}}}}`

func TestRepoKeepsItsContentsWhenItsTemplateGoes(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	e.set(e.owner, catalogOfTenant)
	c := e.member("c", `{}`)
	e.settle(c)
	e.set(e.owner, `clusterTemplate: null`)
	e.awaitMessage(c, "Succeeded", "its template is gone")
	assert.Equal(t, map[string]string{"REGION": "eu"}, variablesOf(host.Repo("acme/catalogs/"+e.tenant)))
	assert.True(t, e.exists(secret(c.Name+"-deploy-key-ci")))
}

func TestNamesakeInAnotherTenantInheritsNoRepoOrSecret(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.onGitLab()
	const password = `secrets: [{path: db, generate: {password: Password}}]`
	e.set(e.owner, catalogOfTenant)
	c := e.member("c", password)
	e.settle(c)
	first := e.stored(vaultPath(c, "db")).Data["password"]
	require.NotEmpty(t, first)
	e.vanish(c)

	other := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: e.name("other")}}
	e.createWith(other, `{}`)
	e.set(other, catalogOfTenant)
	namesake := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: c.Name}}
	e.createWith(namesake, password+"\ntenantRef: {name: "+other.Name+"}")
	e.awaitReady(namesake)
	assert.Contains(t, namesake.Status.GitRepoURL, "acme/catalogs/"+other.Name+".git")
	second := e.stored(vaultPath(namesake, "db"))
	require.NotNil(t, second)
	assert.NotEqual(t, first, second.Data["password"])
	e.deleteAndWait(namesake)
}

func TestTenantTakesNothingThatIsNotItsOwn(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	c := e.member("c", `{}`)
	e.set(e.owner, `gitRepoTemplate: {apiSecretRef: {name: TENANT-gitlab}, path: acme, repoName: tenant,
  generatedDeployKeys: {ci: {}}, templateFiles: {`+c.Name+`.yml: "{delete}"}}`)
	e.awaitFiles(host.Server, "acme/tenant", "common.yml", c.Name+".yml")

	t.Log("a pipeline file that someone else wrote outlasts the pipeline")
	host.Push("acme/tenant", ".gitlab-ci.yml", "theirs")
	e.set(e.owner, `compilePipeline: {enabled: true, pipelineFiles: {.gitlab-ci.yml: ours, compile.yml: ours}}`)
	e.awaitFiles(host.Server, "acme/tenant", "common.yml", c.Name+".yml", ".gitlab-ci.yml", "compile.yml")
	e.set(e.owner, `compilePipeline: {enabled: false}`)
	e.awaitFiles(host.Server, "acme/tenant", "common.yml", c.Name+".yml", ".gitlab-ci.yml")

	t.Log("an access token goes into no Secret that has another purpose")
	e.set(e.owner, `gitRepoTemplate: {accessToken: {secretRef: TENANT-deploy-key-ci}}`)
	e.awaitMessage(e.owner, "Conflict", "name another Secret in accessToken.secretRef")
	e.set(e.owner, `gitRepoTemplate: {accessToken: null}`)
	e.awaitReady(e.owner)
	assert.NotEmpty(t, e.secretValue(e.tenant+"-deploy-key-ci", "privateKey"))
}

func TestPipelineGetsNoTokenOfAStranger(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	theirs := secret(e.name("admin"))
	theirs.StringData = map[string]string{"token": "not-for-the-pipeline"}
	e.create(theirs)
	tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: theirs.Name}}
	e.createWith(tenant, tenantRepo+"\ncompilePipeline: {enabled: true}")
	e.await(tenant, "Conflict")
	variables := variablesOf(host.Repo("acme/tenant"))
	assert.Contains(t, variables, "COMMODORE_API_URL")
	assert.NotContains(t, variables, "COMMODORE_API_TOKEN")
	e.deleteAndWait(tenant)
}
