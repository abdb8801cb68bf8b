package e2e

import (
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/test/fakes/gitlab"
	"pawl.dev/pawl/test/stack"
)

func TestObjectThatVanishesWithItsCredentialsIsStillArchived(t *testing.T) {
	s := parallel(t)
	credentials := s.Credentials("own", nil)
	c := s.Cluster("c", withValuables, withSecret(credentials))
	s.awaitReady(c)
	s.Delete(secret(credentials))
	s.vanish(c)
	assert.Contains(t, s.AwaitEvent(c, "AccessLeft").Message, `deploy key "generated-agent"`)
	s.awaitGone(backupOf(c))
	assert.Contains(t, s.tryPawl("describe", id(c)).stdout, "Remove these from repo")
	assert.Regexp(t, id(c)+` +`+s.Tenant+` +Archived`, s.must("pawl", "restore", "--tenant", s.Tenant))
}

func TestRepoThatIsMadePublicDeletedOrMovedOnItsHost(t *testing.T) {
	e := withNamespaces(parallel(t))
	c, name := e.Member("c", `{deletionPolicy: Delete, gitRepoTemplate: {`+onGitea+`}}`), e.NS("repo")
	e.settle(c)
	_, _, err := e.Gitea().EditRepo(stack.GiteaOrg, name, gitea.EditRepoOption{Private: new(false)})
	require.NoError(t, err)
	e.must("pawl", "replay", id(c))
	assert.True(t, e.Repo(name).Private)
	assert.Equal(t, "Warning", e.AwaitEvent(c, "RepoWasPublic").Type)

	_, err = e.Gitea().DeleteRepo(stack.GiteaOrg, name)
	require.NoError(t, err)
	e.tryPawl("replay", id(c))
	e.awaitMessage(c, "DataLost", "pawl confirm "+id(c))
	assert.Nil(t, e.Repo(name))
	e.must("pawl", "confirm", id(c))
	e.awaitReady(c)

	other := e.NS("org")
	_, _, err = e.Gitea().CreateOrg(gitea.CreateOrgOption{Name: other})
	require.NoError(t, err)
	_, _, err = e.Gitea().TransferRepo(stack.GiteaOrg, name, gitea.TransferRepoOption{NewOwner: other})
	require.NoError(t, err)
	e.deleteAndWait(c)
	assert.Contains(t, e.AwaitEvent(c, "RepoMoved").Message, other+"/"+name)
	_, _, err = e.Gitea().GetRepo(other, name)
	assert.NoError(t, err)
}

func TestAccessTokenIsStillRenewedOnceItsTemplateIsGone(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	e.Set(e.owner, `clusterTemplate: {gitRepoTemplate: {`+onGitLab+`, accessToken: {secretRef: TENANT-token}}}`)
	c := e.Member("c", `{}`)
	e.settle(c)
	first := e.SecretValue(e.NS("token"), "token")
	e.Set(e.owner, `clusterTemplate: null`)
	e.awaitMessage(c, "Succeeded", "its template is gone")

	t.Log("also for an object that is rescued, and so has no status")
	e.Patch(c, `{"metadata": {"annotations": {"pawl.dev/protected-delete": "true"}}}`)
	e.Delete(c)
	e.must("pawl", "restore", id(c))
	e.awaitMessage(c, "Succeeded", "its template is gone")
	host.AgeToken(first, 31)
	e.must("pawl", "replay", id(c))
	assert.True(t, host.TokenWorks(e.SecretValue(e.NS("token"), "token")))

	e.Patch(c, `{"metadata": {"annotations": null}}`)
	e.deleteAndWait(c)
	e.must("pawl", "restore", id(c))
	assert.Contains(t, e.AwaitEvent(c, "TemplateGone").Message, "give the object a gitRepoTemplate")
}

func TestAutomationTakesNoMissingRepoForGranted(t *testing.T) {
	w := newWorkshop(parallel(t))
	host := gitlab.New(t)
	host.AddOwner("acme")
	credentials := w.Credentials("gitlab",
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
	w.Delete(subject)
	w.await(run, "GitHostDenied")
	host.SetMember("acme", true)
	w.tryPawl("replay", "automationrun/"+run.Name)
	w.awaitGone(run)
	assert.Empty(t, host.Repo("acme/notes").Files)
}
