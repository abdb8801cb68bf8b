package e2e

import (
	"maps"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/fakes/github"
	"pawl.dev/pawl/test/fakes/gitlab"
)

// onGitLab starts a fake with the group acme and its subgroup catalogs. Its API Secret is TENANT-gitlab.
func (e estate) onGitLab() *gitlab.Server {
	host := gitlab.New(e, forge.WithSubPath("/git"))
	host.AddOwner("acme")
	host.AddOwner("acme/catalogs")
	e.apiSecret("gitlab", map[string]string{"endpoint": host.URL + "/api/v4/", "token": host.Token + "\n"})
	return host
}

// onGitHub starts a fake with the organisation acme. Its API Secret is TENANT-github.
func (e estate) onGitHub() *github.Server {
	host := github.New(e)
	host.AddOwner("acme")
	e.apiSecret("github",
		map[string]string{
			"type":       "github",
			"endpoint":   host.URL,
			"appID":      github.AppID,
			"privateKey": host.AddApp("acme"),
		})
	return host
}

func (e estate) apiSecret(stem string, data map[string]string) {
	created := secret(e.ns(stem))
	created.StringData = data
	e.create(created)
	// While the fake still runs, so that no Cluster is left retrying.
	e.Cleanup(e.removeClusters)
}

// member creates a Cluster of the Tenant from YAML.
func (e estate) member(stem, spec string) *v1alpha1.Cluster {
	e.Helper()
	c := e.draft(stem, noRepo)
	e.decodeSpec(c, spec)
	e.create(c)
	return c
}

func (e estate) gitRepo(stem, spec string) *v1alpha1.GitRepo {
	e.Helper()
	r := &v1alpha1.GitRepo{ObjectMeta: metav1.ObjectMeta{Name: e.name(stem)}}
	e.createWith(r, spec)
	return r
}

func (s *scene) secretValue(name, key string) string {
	s.Helper()
	found := secret(name)
	require.True(s, s.exists(found), name)
	return string(found.Data[key])
}

// awaitFiles waits until a repo has those files and no others.
func (e estate) awaitFiles(host *forge.Server, repo string, names ...string) {
	e.Helper()
	e.eventually(func(t *assert.CollectT) {
		found := host.Repo(repo)
		require.NotNil(t, found)
		require.ElementsMatch(t, names, slices.Collect(maps.Keys(found.Files)))
	})
}

func variablesOf(repo *forge.Repo) map[string]string {
	values := map[string]string{}
	for _, variable := range repo.Variables {
		values[variable.Name] = variable.Value
	}
	return values
}
