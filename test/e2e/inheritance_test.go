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
	e.Set(e.owner, catalogOfTenant)
	c := e.Member("c", `{}`)
	e.settle(c)
	e.Set(e.owner, `clusterTemplate: null`)
	e.awaitMessage(c, "Succeeded", "its template is gone")
	assert.Equal(t, map[string]string{"REGION": "eu"}, variablesOf(host.Repo("acme/catalogs/"+e.Tenant)))
	assert.True(t, e.Exists(secret(c.Name+"-deploy-key-ci")))
}

func TestNamesakeInAnotherTenantInheritsNoRepoOrSecret(t *testing.T) {
	e := withNamespaces(parallel(t))
	e.onGitLab()
	const password = `secrets: [{path: db, generate: {password: Password}}]`
	e.Set(e.owner, catalogOfTenant)
	c := e.Member("c", password)
	e.settle(c)
	first := e.Stored(vaultPath(c, "db")).Data["password"]
	require.NotEmpty(t, first)
	e.vanish(c)

	other := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: e.Uniq("other")}}
	e.createWith(other, `{}`)
	e.Set(other, catalogOfTenant)
	namesake := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: c.Name}}
	e.createWith(namesake, password+"\ntenantRef: {name: "+other.Name+"}")
	e.awaitReady(namesake)
	assert.Contains(t, namesake.Status.GitRepoURL, "acme/catalogs/"+other.Name+".git")
	second := e.Stored(vaultPath(namesake, "db"))
	require.NotNil(t, second)
	assert.NotEqual(t, first, second.Data["password"])
	e.deleteAndWait(namesake)
}

func TestPipelineGetsNoTokenOfAStranger(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	theirs := secret(e.Uniq("admin"))
	theirs.StringData = map[string]string{"token": "not-for-the-pipeline"}
	e.Create(theirs)
	tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: theirs.Name}}
	e.createWith(tenant, tenantRepo+"\ncompilePipeline: {enabled: true}")
	e.await(tenant, "Conflict")
	variables := variablesOf(host.Repo("acme/tenant"))
	assert.Contains(t, variables, "CLUSTERS")
	assert.NotContains(t, variables, "COMMODORE_API_TOKEN")
	e.deleteAndWait(tenant)
}
