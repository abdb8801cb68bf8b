package e2e

import (
	"net/http"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/test/fakes/gitlab"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

const (
	onGitea      = `apiSecretRef: {name: gitea}, path: catalogs, repoName: TENANT-repo`
	keyAndSecret = `generatedDeployKeys: {ci: {writeAccess: true}},
  ciVariables: [{name: PASSWORD, value: a-masked-value, gitlabOptions: {masked: true}}]`
)

// accessTo returns the titles of a Gitea repo's deploy keys, and the names of its secrets.
func (s *scene) accessTo(repo string) (names []string) {
	s.Helper()
	keys, _, err := s.gitea().ListDeployKeys(stack.GiteaOrg, repo, gitea.ListDeployKeysOptions{})
	require.NoError(s, err)
	secrets, _, err := s.gitea().ListRepoActionSecret(stack.GiteaOrg, repo, gitea.ListRepoActionSecretOption{})
	require.NoError(s, err)
	for _, key := range keys {
		names = append(names, key.Title)
	}
	for _, secret := range secrets {
		names = append(names, secret.Name)
	}
	return names
}

func TestRepoLosesPawlsAccessAtATeardownAndComesBackWithIt(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"Archive", "Retain"} {
		t.Run(policy, func(t *testing.T) {
			e := withNamespaces(parallel(t))
			spec := `{deletionPolicy: ` + policy + `, ` + onGitea + `, ` + keyAndSecret + `}`
			r, name := e.gitRepo("repo", spec), e.ns("repo")
			e.awaitReady(r)
			repoID := e.repo(name).ID
			e.deleteAndWait(r)
			assert.Empty(t, e.accessTo(name))
			assert.Equal(t, policy == "Archive", e.repo(name).Archived)

			r = e.gitRepo("repo", spec)
			e.awaitReady(r)
			assert.Equal(t, []any{repoID, false}, []any{e.repo(name).ID, e.repo(name).Archived})
			assert.Equal(t, []string{"generated-ci", "PASSWORD"}, e.accessTo(name))
			e.deleteAndWait(r)

			heir := e.gitRepo("heir", `{creationPolicy: Adopt, `+onGitea+`}`)
			e.awaitReady(heir)
			assert.Empty(t, e.accessTo(name))
			e.awaitMessage(e.gitRepo("repo", spec), "Conflict", "belongs to gitrepo/"+heir.Name)
		})
	}
}

func TestNamesakeOfARetainedRepoMayNameAnother(t *testing.T) {
	e := withNamespaces(parallel(t))
	r := e.gitRepo("repo", `{deletionPolicy: Retain, `+onGitea+`}`)
	e.awaitReady(r)
	e.deleteAndWait(r)
	e.awaitReady(e.gitRepo("repo", `{`+onGitea+`-other}`))
	assert.NotNil(t, e.repo(e.ns("repo-other")))
}

func TestRetainGetsPastAHostThatIsDownAndNamesWhatIsLeft(t *testing.T) {
	e := withNamespaces(parallel(t))
	proxy := faults.NewProxy(t, env.GiteaURL())
	credentials := e.credentials("proxy", map[string]string{"endpoint": proxy.URL})
	r := e.gitRepo("repo", `{apiSecretRef: {name: `+credentials+`}, path: catalogs, repoName: TENANT-repo,
  deletionPolicy: Retain, `+keyAndSecret+`}`)
	e.awaitReady(r)
	proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusBadGateway, ""))
	e.deleteAndWait(r)
	assert.Contains(t, e.awaitEvent(r, "AccessLeft").Message, `by hand: deploy key "generated-ci", secret PASSWORD.`)
}

func TestTeardownEndsAccessToARepoThatTheSpecNoLongerNames(t *testing.T) {
	s := parallel(t)
	removed, unmanaged := s.cluster("removed", withValuables), s.cluster("unmanaged", withValuables)
	s.awaitReady(removed, unmanaged)
	s.patch(removed, `{"spec": {"gitRepoTemplate": null}}`)
	s.patch(unmanaged, `{"spec": {"gitRepoTemplate": {"repoType": "unmanaged"}}}`)
	s.awaitReady(removed, unmanaged)

	s.deleteAndWait(removed)
	assert.Empty(t, s.accessTo(removed.Name))
	assert.False(t, s.repo(removed.Name).Archived)
	s.deleteAndWait(unmanaged)
	assert.Contains(t, s.awaitEvent(unmanaged, "AccessLeft").Message, `deploy key "generated-agent"`)
}

func TestObjectThatVanishesWithItsCredentialsIsStillArchived(t *testing.T) {
	s := parallel(t)
	credentials := s.credentials("own", nil)
	c := s.cluster("c", withValuables, withSecret(credentials))
	s.awaitReady(c)
	s.delete(secret(credentials))
	s.vanish(c)
	assert.Contains(t, s.awaitEvent(c, "AccessLeft").Message, `deploy key "generated-agent"`)
	s.awaitGone(backupOf(c))
	assert.Contains(t, s.tryPawl("describe", id(c)).stdout, "Remove these from repo")
	assert.Regexp(t, id(c)+` +`+s.tenant+` +Archived`, s.must("pawl", "restore", "--tenant", s.tenant))
}

func TestRepoThatIsMadePublicDeletedOrMovedOnItsHost(t *testing.T) {
	e := withNamespaces(parallel(t))
	c, name := e.member("c", `{deletionPolicy: Delete, gitRepoTemplate: {`+onGitea+`}}`), e.ns("repo")
	e.settle(c)
	_, _, err := e.gitea().EditRepo(stack.GiteaOrg, name, gitea.EditRepoOption{Private: new(false)})
	require.NoError(t, err)
	e.must("pawl", "replay", id(c))
	assert.True(t, e.repo(name).Private)
	assert.Equal(t, "Warning", e.awaitEvent(c, "RepoWasPublic").Type)

	_, err = e.gitea().DeleteRepo(stack.GiteaOrg, name)
	require.NoError(t, err)
	e.tryPawl("replay", id(c))
	e.awaitMessage(c, "DataLost", "pawl confirm "+id(c))
	assert.Nil(t, e.repo(name))
	e.must("pawl", "confirm", id(c))
	e.awaitReady(c)

	other := e.ns("org")
	_, _, err = e.gitea().CreateOrg(gitea.CreateOrgOption{Name: other})
	require.NoError(t, err)
	_, _, err = e.gitea().TransferRepo(stack.GiteaOrg, name, gitea.TransferRepoOption{NewOwner: other})
	require.NoError(t, err)
	e.deleteAndWait(c)
	assert.Contains(t, e.awaitEvent(c, "RepoMoved").Message, other+"/"+name)
	_, _, err = e.gitea().GetRepo(other, name)
	assert.NoError(t, err)
}

func TestGeneratedKeyThatWasDroppedByMistakeComesBackTheSame(t *testing.T) {
	e := withNamespaces(parallel(t))
	r := e.gitRepo("repo", `{`+onGitea+`, generatedDeployKeys: {ci: {}}}`)
	e.awaitReady(r)
	key := func() string { return e.secretValue(r.Name+"-deploy-key-ci", "publicKey") }
	first := key()
	set := func(keys string) {
		e.set(r, `generatedDeployKeys: `+keys)
		e.awaitReady(r)
	}
	set(`null`)
	assert.Empty(t, e.accessTo(e.ns("repo")))
	set(`{ci: {}}`)
	assert.Equal(t, first, key())
	assert.Equal(t, []string{"generated-ci"}, e.accessTo(e.ns("repo")))

	set(`null`)
	e.delete(secret(r.Name + "-deploy-key-ci"))
	set(`{ci: {}}`)
	assert.NotEqual(t, first, key())
}

func TestAccessTokenIsStillRenewedOnceItsTemplateIsGone(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	e.set(e.owner, `clusterTemplate: {gitRepoTemplate: {`+onGitLab+`, accessToken: {secretRef: TENANT-token}}}`)
	c := e.member("c", `{}`)
	e.settle(c)
	first := e.secretValue(e.ns("token"), "token")
	e.set(e.owner, `clusterTemplate: null`)
	e.awaitMessage(c, "Succeeded", "its template is gone")

	t.Log("also for an object that is rescued, and so has no status")
	e.patch(c, `{"metadata": {"annotations": {"pawl.dev/protected-delete": "true"}}}`)
	e.delete(c)
	e.must("pawl", "restore", id(c))
	e.awaitMessage(c, "Succeeded", "its template is gone")
	host.AgeToken(first, 31)
	e.must("pawl", "replay", id(c))
	assert.True(t, host.TokenWorks(e.secretValue(e.ns("token"), "token")))

	e.patch(c, `{"metadata": {"annotations": null}}`)
	e.deleteAndWait(c)
	e.must("pawl", "restore", id(c))
	assert.Contains(t, e.awaitEvent(c, "TemplateGone").Message, "give the object a gitRepoTemplate")
}

func TestAutomationTakesNoMissingRepoForGranted(t *testing.T) {
	w := newWorkshop(parallel(t))
	host := gitlab.New(t)
	host.AddOwner("acme")
	credentials := w.credentials("gitlab",
		map[string]string{"type": "gitlab", "endpoint": host.URL, "token": host.Token})
	w.automate(`
- name: repo
  gitRepo: {apiSecretRef: {name: ` + credentials + `}, path: acme, repoName: notes}
- name: file
  gitFile: {apiSecretRef: {name: ` + credentials + `}, repo: "${steps.repo.repo}", path: a, content: b}`)
	subject, run := w.subject("a", "text")
	w.awaitReady(run)
	host.Remove("acme/notes")
	w.tryPawl("replay", "automationrun/"+run.Name)
	w.await(run, "DataLost")
	w.must("pawl", "confirm", "automationrun/"+run.Name)
	w.awaitReady(run)

	host.SetMember("acme", false)
	w.delete(subject)
	w.await(run, "GitHostDenied")
	host.SetMember("acme", true)
	w.tryPawl("replay", "automationrun/"+run.Name)
	w.awaitGone(run)
	assert.Empty(t, host.Repo("acme/notes").Files)
}
