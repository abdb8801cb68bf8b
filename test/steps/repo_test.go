package steps

import (
	"net/http"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/fixture"
	"pawl.dev/pawl/test/stack"
)

const keyAndSecret = `generatedDeployKeys: {ci: {writeAccess: true}},
  ciVariables: [{name: PASSWORD, value: a-masked-value, gitlabOptions: {masked: true}}]`

func (s *scene) gitRepo(stem, spec string) *v1alpha1.GitRepo {
	s.Helper()
	r := &v1alpha1.GitRepo{ObjectMeta: metav1.ObjectMeta{Name: s.Uniq(stem)}}
	s.createWith(r, spec)
	return r
}

// accessTo returns the titles of a Gitea repo's deploy keys, and the names of its secrets.
func (s *scene) accessTo(repo string) (names []string) {
	s.Helper()
	keys, _, err := s.Gitea().ListDeployKeys(stack.GiteaOrg, repo, gitea.ListDeployKeysOptions{})
	require.NoError(s, err)
	secrets, _, err := s.Gitea().ListRepoActionSecret(stack.GiteaOrg, repo, gitea.ListRepoActionSecretOption{})
	require.NoError(s, err)
	for _, key := range keys {
		names = append(names, key.Title)
	}
	for _, secret := range secrets {
		names = append(names, secret.Name)
	}
	return names
}

func TestExistingRepoIsLeftAloneUnlessAdopted(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	made := s.StrangersRepo(s.Uniq("c"))

	c := s.Cluster("c", viaProxy, deleting)
	assert.Contains(t, s.await(c, "Conflict"), "exists and is not ours. Set spec.creationPolicy to Adopt")
	s.deleteAndWait(c)
	assert.Empty(t, proxy.Writes())

	c = s.Cluster("c", viaProxy, deleting, adopting)
	s.awaitReady(c)
	assert.Equal(t, made.ID, s.Repo(c.Name).ID)
	assert.Equal(t, "made by hand", s.Repo(c.Name).Description)

	rival := s.Cluster("rival", adopting, deleting, fixture.WithRepoName(c.Name))
	assert.Contains(t, s.await(rival, "Conflict"), "belongs to "+id(c))
	s.deleteAndWait(rival)
	require.NotNil(t, s.Repo(c.Name))

	s.deleteAndWait(c)
	assert.Nil(t, s.Repo(c.Name))
}

func TestStrangersRepoKeepsItsKeyUntilItIsAdopted(t *testing.T) {
	s := parallel(t)
	host := s.GitLab()
	host.AddRepo("acme/catalogs/c")
	keyType, key := fixture.PublicKey()
	host.Edit("acme/catalogs/c",
		func(repo *forge.Repo) { repo.Keys = []forge.Key{{Title: "theirs", Key: keyType + " " + key}} })
	const spec = `{deletionPolicy: Delete, gitRepoTemplate: {` + onGitLab + `,
  generatedDeployKeys: {ci: {}}, templateFiles: {a: b}}}`
	c := s.Member("c", spec)
	s.awaitMessage(c, "Conflict", "exists and is not ours")
	s.deleteAndWait(c)
	assert.Empty(t, host.Writes())

	c = s.Member("c", spec)
	s.Set(c, `creationPolicy: Adopt`)
	s.awaitReady(c)
	repo := host.Repo("acme/catalogs/c")
	assert.True(t, repo.Key("theirs") != nil && repo.Key("generated-ci") != nil)
}

func TestRepoLosesPawlsAccessAtATeardownAndComesBackWithIt(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"Archive", "Retain"} {
		t.Run(policy, func(t *testing.T) {
			s := parallel(t)
			spec := `{deletionPolicy: ` + policy + `, ` + onGitea + `, ` + keyAndSecret + `}`
			r, name := s.gitRepo("repo", spec), s.NS("repo")
			s.awaitReady(r)
			repoID := s.Repo(name).ID
			s.deleteAndWait(r)
			assert.Empty(t, s.accessTo(name))
			assert.Equal(t, policy == "Archive", s.Repo(name).Archived)

			r = s.gitRepo("repo", spec)
			s.awaitReady(r)
			assert.Equal(t, []any{repoID, false}, []any{s.Repo(name).ID, s.Repo(name).Archived})
			assert.Equal(t, []string{"generated-ci", "PASSWORD"}, s.accessTo(name))
			s.deleteAndWait(r)

			heir := s.gitRepo("heir", `{creationPolicy: Adopt, `+onGitea+`}`)
			s.awaitReady(heir)
			assert.Empty(t, s.accessTo(name))
			s.awaitMessage(s.gitRepo("repo", spec), "Conflict", "belongs to gitrepo/"+heir.Name)
		})
	}
}

func TestNamesakeOfARetainedRepoMayNameAnother(t *testing.T) {
	s := parallel(t)
	r := s.gitRepo("repo", `{deletionPolicy: Retain, `+onGitea+`}`)
	s.awaitReady(r)
	s.deleteAndWait(r)
	s.awaitReady(s.gitRepo("repo", `{`+onGitea+`-other}`))
	assert.NotNil(t, s.Repo(s.NS("repo-other")))
}

func TestRetainGetsPastAHostThatIsDownAndNamesWhatIsLeft(t *testing.T) {
	s := parallel(t)
	proxy := faults.NewProxy(t, env.GiteaURL())
	credentials := s.Credentials("proxy", map[string]string{"endpoint": proxy.URL})
	r := s.gitRepo("repo", `{apiSecretRef: {name: `+credentials+`}, path: catalogs, repoName: TENANT-repo,
  deletionPolicy: Retain, `+keyAndSecret+`}`)
	s.awaitReady(r)
	proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusBadGateway, ""))
	s.deleteAndWait(r)
	assert.Contains(t, s.AwaitEvent(r, "AccessLeft").Message, `by hand: deploy key "generated-ci", secret PASSWORD.`)
}

func TestTeardownEndsAccessToARepoThatTheSpecNoLongerNames(t *testing.T) {
	s := parallel(t)
	removed, unmanaged := s.Cluster("removed", fixture.WithValuables), s.Cluster("unmanaged", fixture.WithValuables)
	s.awaitReady(removed, unmanaged)
	s.Patch(removed, `{"spec": {"gitRepoTemplate": null}}`)
	s.Patch(unmanaged, `{"spec": {"gitRepoTemplate": {"repoType": "unmanaged"}}}`)
	s.awaitReady(removed, unmanaged)

	s.deleteAndWait(removed)
	assert.Empty(t, s.accessTo(removed.Name))
	assert.False(t, s.Repo(removed.Name).Archived)
	s.deleteAndWait(unmanaged)
	assert.Contains(t, s.AwaitEvent(unmanaged, "AccessLeft").Message, `deploy key "generated-agent"`)
}

func TestGeneratedKeyThatWasDroppedByMistakeComesBackTheSame(t *testing.T) {
	s := parallel(t)
	r := s.gitRepo("repo", `{`+onGitea+`, generatedDeployKeys: {ci: {}}}`)
	s.awaitReady(r)
	key := func() string { return s.SecretValue(r.Name+"-deploy-key-ci", "publicKey") }
	first := key()
	set := func(keys string) {
		s.Set(r, `generatedDeployKeys: `+keys)
		s.awaitReady(r)
	}
	set(`null`)
	assert.Empty(t, s.accessTo(s.NS("repo")))
	set(`{ci: {}}`)
	assert.Equal(t, first, key())
	assert.Equal(t, []string{"generated-ci"}, s.accessTo(s.NS("repo")))

	set(`null`)
	s.Delete(secret(r.Name + "-deploy-key-ci"))
	set(`{ci: {}}`)
	assert.NotEqual(t, first, key())
}

func TestDeletionOnGitLabDoesNotWaitForThePurge(t *testing.T) {
	s := parallel(t)
	host := s.GitLab()
	const spec = `{deletionPolicy: Delete, gitRepoTemplate: {` + onGitLab + `}}`
	c := s.Member("c", spec)
	s.awaitReady(c)
	old := host.Repo("acme/catalogs/c").ID
	host.LoseReply(http.MethodDelete, "/projects/")
	s.deleteAndWait(c)
	s.awaitReady(s.Member("c", spec))
	repos := host.Repos()
	require.Len(t, repos, 2)
	assert.True(t, repos[0].ID == old && repos[0].MarkedForDeletion)
	assert.NotEqual(t, old, host.Repo("acme/catalogs/c").ID)
}

func TestTenantTakesNothingThatIsNotItsOwn(t *testing.T) {
	s := parallel(t)
	host := s.GitLab()
	c := s.Member("c", `{}`)
	s.awaitReady(c)
	s.Set(s.owner, `gitRepoTemplate: {apiSecretRef: {name: TENANT-gitlab}, path: acme, repoName: tenant,
  generatedDeployKeys: {ci: {}}, templateFiles: {`+c.Name+`.yml: "{delete}"}}`)
	s.awaitReady(s.owner)
	s.AwaitFiles(host.Server, "acme/tenant", "common.yml", c.Name+".yml")

	t.Log("a pipeline file that someone else wrote outlasts the pipeline")
	host.Push("acme/tenant", ".gitlab-ci.yml", "theirs")
	s.Set(s.owner, `compilePipeline: {enabled: true, pipelineFiles: {.gitlab-ci.yml: ours, compile.yml: ours}}`)
	s.awaitReady(s.owner)
	s.AwaitFiles(host.Server, "acme/tenant", "common.yml", c.Name+".yml", ".gitlab-ci.yml", "compile.yml")
	s.Set(s.owner, `compilePipeline: {enabled: false}`)
	s.awaitReady(s.owner)
	s.AwaitFiles(host.Server, "acme/tenant", "common.yml", c.Name+".yml", ".gitlab-ci.yml")

	t.Log("an access token goes into no Secret that has another purpose")
	s.Set(s.owner, `gitRepoTemplate: {accessToken: {secretRef: TENANT-deploy-key-ci}}`)
	s.awaitMessage(s.owner, "Conflict", "name another Secret in accessToken.secretRef")
	s.Set(s.owner, `gitRepoTemplate: {accessToken: null}`)
	s.awaitReady(s.owner)
	assert.NotEmpty(t, s.SecretValue(s.Tenant+"-deploy-key-ci", "privateKey"))
}

func TestARepoStepIsNamedForWhatItDoesNow(t *testing.T) {
	s := parallel(t)
	host := s.GitLab()
	failsUnder := func(r *v1alpha1.GitRepo, summary string) {
		t.Helper()
		s.Patch(secret(s.NS("gitlab")), `{"stringData": {"token": "a-wrong-token"}}`)
		assert.Regexp(t, "^"+summary+" acme/catalogs/c: ", s.await(r, "GitHostDenied"))
		s.Patch(secret(s.NS("gitlab")), `{"stringData": {"token": %q}}`, host.Token)
	}
	const spec = `{` + onGitLab + `, accessToken: {secretRef: TENANT-token}}`
	r := s.gitRepo("repo", spec)
	failsUnder(r, "Create repo")
	s.awaitReady(r)
	failsUnder(r, "Check repo")
	s.deleteAndWait(r)

	r = s.gitRepo("repo", spec)
	failsUnder(r, "Take back repo")
	failsUnder(s.gitRepo("heir", `{creationPolicy: Adopt, `+onGitLab+`}`), "Adopt or create repo")
	s.awaitReady(r)
	host.Demote()
	assert.Regexp(t, "^Check its access token: ", s.await(r, "GitHostDenied"))
	s.Set(r, `accessToken: null`)
	assert.Regexp(t, "^Revoke its access token: ", s.await(r, "GitHostDenied"))
}
