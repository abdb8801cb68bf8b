package e2e

import (
	"fmt"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

const tenantRepo = `gitRepoTemplate: {apiSecretRef: {name: TENANT-gitlab}, path: acme, repoName: tenant}`

func TestTenantsRepoHasAFileForEachCluster(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	e.Set(e.owner, tenantRepo)
	a, b, c := e.Member("a", `{}`), e.Member("b", `{}`), e.Member("c", `{}`)
	e.AwaitFiles(host.Server, "acme/tenant", "common.yml", a.Name+".yml", b.Name+".yml", c.Name+".yml")
	host.Push("acme/tenant", b.Name+".yml", "edited")
	e.deleteAndWait(a)
	e.AwaitFiles(host.Server, "acme/tenant", "common.yml", b.Name+".yml", c.Name+".yml")
	assert.Equal(t, "edited", host.Repo("acme/tenant").Files[b.Name+".yml"])

	t.Log("a Cluster that vanishes without a teardown keeps its file")
	e.settle(b)
	e.vanish(b)
	e.must("pawl", "replay", "tenant/"+e.Tenant)
	assert.Equal(t, "edited", host.Repo("acme/tenant").Files[b.Name+".yml"])
	e.awaitReady(e.Member("b", `{}`))

	t.Log("a repo that is made again has each file with its proper content")
	host.Remove("acme/tenant")
	e.tryPawl("replay", "tenant/"+e.Tenant)
	e.await(e.owner, "DataLost")
	e.must("pawl", "confirm", "tenant/"+e.Tenant)
	e.awaitReady(e.owner)
	classes := "classes:\n- " + e.Tenant + ".common\n"
	assert.Equal(t, map[string]string{"common.yml": "", b.Name + ".yml": classes, c.Name + ".yml": classes},
		host.Repo("acme/tenant").Files)
	e.must("pawl", "replay", "tenant/"+e.Tenant)
	assert.Len(t, host.Repo("acme/tenant").Commits, 1)

	t.Log("the Tenant waits for its Clusters, and protection holds its repo")
	e.Patch(e.owner, `{"metadata": {"annotations": {"syn.tools/protected-delete": "true"}}}`)
	e.Delete(e.owner)
	e.await(e.owner, "DeletionProtected")
	e.Patch(e.owner, `{"metadata": {"annotations": null}}`)
	e.awaitMessage(e.owner, "WaitingForClusters", "the Clusters "+b.Name+", "+c.Name+".")
	assert.False(t, host.Repo("acme/tenant").Archived)
	e.removeClusters()
	e.awaitGone(e.owner)
	assert.True(t, host.Repo("acme/tenant").Archived)
	assert.False(t, e.Exists(secret(e.Tenant)))
}

func TestAHundredNewClustersMakeAHandfulOfCommits(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Set(e.owner, `gitRepoTemplate: {apiSecretRef: {name: gitea}, path: catalogs, repoName: TENANT}`)
	e.awaitReady(e.owner)
	for i := range 100 {
		e.Member(fmt.Sprint("c", i, "-"), `{}`)
	}
	e.eventually(func(t *assert.CollectT) {
		files, _, err := e.Gitea().ListContents(stack.GiteaOrg, e.Tenant, "", "")
		require.NoError(t, err)
		require.Len(t, files, 101)
	})
	commits, _, err := e.Gitea().ListRepoCommits(stack.GiteaOrg, e.Tenant, gitea.ListCommitOptions{})
	require.NoError(t, err)
	t.Logf("%d commits, the first for common.yml", len(commits))
	assert.LessOrEqual(t, len(commits), 6)
}

func TestTenantsAccountReadsOnlyItsOwn(t *testing.T) {
	e := withNamespaces(parallel(t))
	theirs := alone(t).Cluster("theirs", noRepo)
	e.awaitReady(e.owner)
	as := func(args ...string) outcome {
		return e.command("", "kubectl", append([]string{"--token=" + e.SecretValue(e.Tenant, "token")}, args...)...)
	}
	assert.Empty(t, as("get", "tenant/"+e.Tenant).stderr)
	assert.Contains(t, as("get", id(theirs)).stderr, "Forbidden", "with no Clusters it may read none")

	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "pawl:tenant:" + e.Tenant}}
	e.Patch(binding, `{"subjects": [{"kind": "Group", "name": "operators"}]}`)
	ours := e.Member("ours", `{}`)
	e.eventually(func(t *assert.CollectT) {
		require.Empty(t,
			as("patch", id(ours), "--subresource=status", "--type=merge",
				`-p={"status": {"compileMeta": {"lastCompile": "2026-01-02T03:04:05Z"}}}`).stderr)
	})
	assert.Contains(t,
		as("patch", id(ours), "--subresource=status", "--type=merge", `-p={"status": {"gitRepoURL": "x"}}`).stderr,
		"only status.facts")
	for _, args := range [][]string{{"get", id(theirs)}, {"get", "clusters"}, {"label", id(ours), "a=b"}, {"label", "tenant/" + e.Tenant, "a=b"}} {
		assert.Contains(t, as(args...).stderr, "Forbidden", args)
	}
	require.True(t, e.Exists(binding))
	assert.Len(t, binding.Subjects, 2)

	e.awaitReady(ours)
	e.eventually(func(t *assert.CollectT) {
		_, metrics := e.get(env.PawlURL(stack.PawlProcess{}) + "/metrics")
		require.Contains(t, metrics,
			fmt.Sprintf(`pawl_cluster_last_compile_timestamp_seconds{cluster=%q,tenant=%q} 1.767323045e+09`, ours.Name,
				e.Tenant))
	})
}

func TestCompilePipelineComesAndGoes(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	e.Set(e.owner, tenantRepo+`
compilePipeline: {enabled: true, pipelineFiles: {.gitlab-ci.yml: "include: compile"}}
clusterTemplate:
  enableCompilePipeline: true
  gitRepoTemplate: {apiSecretRef: {name: TENANT-gitlab}, path: acme/catalogs, repoName: "{{ .Name }}", accessToken: {secretRef: "{{ .Name }}-api-token"}}`)
	managed, unmanaged := e.Member("c-a", `{}`), e.Member("c-b", `gitRepoTemplate: {repoType: unmanaged}`)
	out := e.Member("c-out", `enableCompilePipeline: false`)
	e.awaitReady(managed, unmanaged, out)
	awaitVariables := func(want func() map[string]string) {
		e.eventually(func(t *assert.CollectT) {
			require.NotNil(t, host.Repo("acme/tenant"))
			require.Equal(t, want(), variablesOf(host.Repo("acme/tenant")))
		})
	}
	all := func() map[string]string {
		return map[string]string{
			"COMMODORE_API_TOKEN":           e.SecretValue(e.Tenant, "token"),
			"CLUSTERS":                      managed.Name + " " + unmanaged.Name,
			"ACCESS_TOKEN_" + e.Uniq("c_a"): e.SecretValue(managed.Name+"-api-token", "token"),
		}
	}
	awaitVariables(all)
	for _, variable := range host.Repo("acme/tenant").Variables {
		assert.Equal(t, []bool{true, false, variable.Name != "CLUSTERS"},
			[]bool{variable.Raw, variable.Protected, variable.Masked}, variable.Name)
	}
	e.AwaitFiles(host.Server, "acme/tenant", "common.yml", ".gitlab-ci.yml", managed.Name+".yml",
		unmanaged.Name+".yml", out.Name+".yml")
	e.eventually(func(t *assert.CollectT) {
		requireReason(t, e.scene, e.owner, "Succeeded")
		require.Equal(t, []string{managed.Name, unmanaged.Name}, e.owner.Status.CompilePipeline.Clusters)
	})

	t.Log("rotated tokens reach the variables")
	before := all()
	e.must("pawl", "rotate", id(managed))
	e.must("pawl", "rotate", "tenant/"+e.Tenant)
	awaitVariables(all)
	assert.NotEqual(t, before["COMMODORE_API_TOKEN"], all()["COMMODORE_API_TOKEN"])
	assert.False(t, host.TokenWorks(before["ACCESS_TOKEN_"+e.Uniq("c_a")]))

	e.Set(e.owner, `compilePipeline: {enabled: false}`)
	awaitVariables(func() map[string]string { return map[string]string{} })
	e.AwaitFiles(host.Server, "acme/tenant", "common.yml", managed.Name+".yml", unmanaged.Name+".yml", out.Name+".yml")
}

func TestTemplatesNeitherMoveARepoNorHardenItsDeletion(t *testing.T) {
	e := withNamespaces(parallel(t))
	host, other := e.onGitLab(), e.onGitHub()
	e.Set(e.owner, `
gitRepoRevision: main
clusterTemplate:
  displayName: "{{ .Name }} of {{ .Tenant.Name }}"
  gitRepoTemplate: {apiSecretRef: {name: TENANT-gitlab}, path: acme/catalogs, repoName: '{{ index .Spec.Facts "region" }}',
    templateFiles: {facts.yml: 'note: {{ .Spec.Facts.note }}'}}`)
	c := e.Member("c", `facts: {region: ../../admin, note: "a\nb: \"c\""}`)
	e.awaitMessage(c, "InvalidSpec", `spec.gitRepoTemplate.repoName is "../../admin"`)
	assert.Empty(t, host.Requests())
	e.Set(c, `facts: {region: eu}`)
	e.awaitReady(c)
	repo := host.Repo("acme/catalogs/eu")
	assert.Equal(t, []string{c.Name + " of " + e.Tenant, `note: "a\nb: \"c\""` + "\n"},
		[]string{repo.Description, repo.Files["facts.yml"]})
	assert.Equal(t, []string{repo.Description, "main"},
		[]string{c.Status.Effective.DisplayName, c.Status.Effective.TenantGitRepoRevision})
	assert.Nil(t, c.Spec.GitRepoTemplate, "Pawl never writes the spec")

	e.Set(c, `facts: {region: us}`)
	assert.Contains(t, e.await(c, "Succeeded"), `Skipped "Move the repo to acme/catalogs/us"`)
	e.Set(e.owner, `clusterTemplate: {displayName: "{{ .Absent }}"}`)
	e.awaitMessage(c, "InvalidTemplate", "spec.clusterTemplate of Tenant "+e.Tenant+": displayName:1:3")
	e.Set(
		e.owner,
		`clusterTemplate: {displayName: renamed, deletionPolicy: Delete, gitRepoTemplate: {apiSecretRef: {name: TENANT-github}, path: acme, deletionPolicy: Delete}}`,
	)
	e.awaitMessage(c, "Succeeded", "Move the repo to acme/us")
	assert.Equal(t, "renamed", host.Repo("acme/catalogs/eu").Description)
	assert.Empty(t, other.Requests())

	t.Log("the teardown needs no Tenant")
	e.loseTenant()
	e.await(c, "WaitingForTenant")
	e.deleteAndWait(c)
	require.Len(t, host.Repos(), 1)
	assert.True(t, host.Repo("acme/catalogs/eu").Archived)
	assert.NotNil(t, e.Stored(vaultPath(c, "steward")), "it is archived, not removed")
	e.createWith(&v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: e.Tenant}}, `{}`)
}

func TestTenantTemplateAndSettingsReachTenantsAndClusters(t *testing.T) {
	e := withNamespaces(alone(t))
	e.restartPawl(stack.PawlProcess{
		Args: []string{
			"--default-deletion-policy=Retain",
			"--default-global-git-repo-url=ssh://git@example.test/global.git",
		},
	})
	e.Namespace(0)
	c, own := e.Member("c", `gitRepoURL: ssh://git@example.test/by-hand.git`), e.Member("own", `deletionPolicy: Delete`)
	e.awaitReady(c, own)
	template := &v1alpha1.TenantTemplate{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	e.DecodeSpec(template, `
globalGitRepoRevision: v2
clusterTemplate: {facts: {tenant: "{{ .Tenant.Name }}"}}
clusterRoles: {namespaceSelector: {matchLabels: {pawl.dev/tenant: TENANT}}, items: [{name: view, subjects: [{kind: Group, name: all}]}]}`)
	e.Create(template)
	e.eventually(func(t *assert.CollectT) {
		requireReason(t, e.scene, c, "Succeeded")
		requireReason(t, e.scene, e.owner, "Succeeded")
		require.Equal(t,
			&v1alpha1.EffectiveCluster{Facts: map[string]string{"tenant": e.Tenant}, GlobalGitRepoRevision: "v2"},
			c.Status.Effective)
		require.Equal(t,
			&v1alpha1.EffectiveTenant{
				GlobalGitRepoURL:      "ssh://git@example.test/global.git",
				GlobalGitRepoRevision: "v2",
			},
			e.owner.Status.Effective)
		require.Equal(t, []string{"view: all"}, e.Grants(0))
	})
	assert.Equal(t, "ssh://git@example.test/by-hand.git", c.Status.GitRepoURL)
	e.Delete(template)
	e.eventually(func(t *assert.CollectT) { require.Empty(t, e.Grants(0)) })

	t.Log("in Vault, a Cluster's own policy outranks the setting, and Retain blocks nothing")
	e.deleteAndWait(c)
	e.deleteAndWait(own)
	assert.NotNil(t, e.Stored(vaultPath(c, "steward")).Data)
	assert.Nil(t, e.Stored(vaultPath(own, "steward")))
}
