package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/stack"
)

func publicKey() (keyType, key string) {
	_, public := keyring.SSHKey(false)
	keyType, key, _ = strings.Cut(public, " ")
	return keyType, key
}

func TestGitRepoOnGiteaGetsItsContentsAndKeepsThem(t *testing.T) {
	e := withNamespaces(parallel(t))
	source := secret(e.tenant + "-ci")
	source.StringData = map[string]string{"password": "a CI secret of " + e.tenant}
	e.create(source)
	keyType, key := publicKey()
	r := e.gitRepo("repo", fmt.Sprintf(`
apiSecretRef: {name: gitea}
path: catalogs
repoName: TENANT-repo
displayName: "It's \"ours\"\n../"
deletionPolicy: Delete
deployKeys: {steward: {type: %s, key: "%s\n"}}
generatedDeployKeys: {ci: {writeAccess: true}}
templateFiles: {README.md: hello, docs/a b.md: "", gone: "{delete}"}
ciVariables: [{name: REGION, value: eu}, {name: PASSWORD, valueFrom: {secretKeyRef: {name: TENANT-ci, key: password}}}]`, keyType, key))
	e.awaitReady(r)
	name, api := e.ns("repo"), e.gitea()
	assert.Equal(t, []string{e.repo(name).SSHURL, "gitea", `It's "ours" ../`},
		[]string{r.Status.URL, r.Status.GitHostType, e.repo(name).Description})
	generated := r.Status.GeneratedDeployKeys["generated-ci"]
	private := e.secretValue(generated.SecretRef.Name, "privateKey")
	env.secrets.add(strings.Split(private, "\n")[3])
	signer, err := ssh.ParsePrivateKey([]byte(private))
	require.NoError(t, err)
	assert.Equal(t, generated.Type+" "+generated.Key+"\n", string(ssh.MarshalAuthorizedKey(signer.PublicKey())))

	keys := func() (writable map[string]bool, ids []int64) {
		listed, _, err := api.ListDeployKeys(stack.GiteaOrg, name, gitea.ListDeployKeysOptions{})
		require.NoError(t, err)
		writable = map[string]bool{}
		for _, key := range listed {
			writable[key.Title], ids = !key.ReadOnly, append(ids, key.ID)
		}
		return writable, ids
	}
	writable, ids := keys()
	assert.Equal(t, map[string]bool{"steward": false, "generated-ci": true}, writable)
	readme, _, err := api.GetFile(stack.GiteaOrg, name, "", "README.md")
	require.NoError(t, err)
	assert.Equal(t, "hello", string(readme))
	assert.NotContains(t, e.must("pawl", "replay", "gitrepo/"+r.Name), "created")

	t.Log("what is removed on the host comes back")
	for _, id := range ids {
		_, err := api.DeleteDeployKey(stack.GiteaOrg, name, id)
		require.NoError(t, err)
	}
	_, err = api.DeleteRepoActionVariable(stack.GiteaOrg, name, "REGION")
	require.NoError(t, err)
	_, err = api.DeleteRepoActionSecret(stack.GiteaOrg, name, "PASSWORD")
	require.NoError(t, err)
	assert.Regexp(t, `(?s)created [^\n]*PASSWORD.*created [^\n]*REGION|created [^\n]*REGION.*created [^\n]*PASSWORD`,
		e.must("pawl", "replay", "gitrepo/"+r.Name))
	writable, _ = keys()
	assert.Len(t, writable, 2)

	t.Log("a generated key follows its entry, and is never made again")
	e.set(r, `generatedDeployKeys: {ci: {writeAccess: false}}`)
	e.awaitReady(r)
	writable, _ = keys()
	assert.False(t, writable["generated-ci"])
	assert.Equal(t, private, e.secretValue(generated.SecretRef.Name, "privateKey"))
	e.delete(secret(generated.SecretRef.Name))
	e.awaitMessage(r, "DataLost", "give spec.generatedDeployKeys.ci another name")
	e.set(
		r,
		`{deployKeys: null, ciVariables: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: absent, key: password}}}, {name: ZONE, value: a}]}`,
	)
	e.eventually(func(t *assert.CollectT) {
		writable, _ = keys()
		require.Equal(t, map[string]bool{"generated-ci": false}, writable,
			"an entry that fails stays, and holds up no other")
		_, _, err = api.GetRepoActionVariable(stack.GiteaOrg, name, "ZONE")
		require.NoError(t, err)
	})
	e.set(r, `{generatedDeployKeys: {ci: null, next: {}}, ciVariables: null}`)
	e.awaitReady(r)
	writable, _ = keys()
	assert.Equal(t, map[string]bool{"generated-next": false}, writable)

	e.set(r, `accessToken: {secretRef: TENANT-token}`)
	e.awaitMessage(r, "Unsupported", "Gitea")
	e.deleteAndWait(r)
	assert.Nil(t, e.repo(name))
	assert.False(t, e.exists(secret(r.Name+"-deploy-key-next")))
}

func TestClusterOnGitHubFollowsItsSecretAndARename(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitHub()
	c := e.member("c", `gitRepoTemplate: {apiSecretRef: {name: TENANT-github}, path: acme, repoName: c,
  ciVariables: [{name: late, valueFrom: {secretKeyRef: {name: TENANT-late, key: password}}}]}`)
	e.awaitMessage(c, "SecretNotFound", `the key "password" of Secret pawl-system/`+e.ns("late"))
	late := secret(e.ns("late"))
	late.StringData = map[string]string{"password": "the first of " + e.tenant}
	e.create(late)
	e.awaitReady(c)
	host.Rename("acme/c", "acme/renamed")
	e.patch(late, `{"stringData": {"password": "the second of %s"}}`, e.tenant)
	e.eventually(func(t *assert.CollectT) {
		require.Equal(t, map[string]string{"LATE": "the second of " + e.tenant}, variablesOf(host.Repo("acme/renamed")))
		require.True(t, host.Repo("acme/renamed").Variable("LATE").Secret)
		requireReason(t, e.scene, c, "Succeeded")
		require.Contains(t, c.Status.GitRepoURL, "/acme/renamed.git")
	})
	e.deleteAndWait(c)
	require.Len(t, host.Repos(), 1)
	assert.True(t, host.Repo("acme/renamed").Archived)
}

const onGitLab = `apiSecretRef: {name: TENANT-gitlab}, path: acme/catalogs, repoName: c`

func TestAccessTokenIsRenewedOnTimeAndOnce(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	host.LoseReply(http.MethodPost, "/access_tokens")
	c := e.member("c", `gitRepoTemplate: {`+onGitLab+`, accessToken: {secretRef: TENANT-token},
  ciVariables: [{name: TOKEN, valueFrom: {secretKeyRef: {name: TENANT-token, key: token}}, gitlabOptions: {masked: true}}]}`)
	e.settle(c)
	first := e.secretValue(e.ns("token"), "token")
	assert.WithinDuration(t, time.Now().AddDate(0, 0, 20), c.Status.AccessToken.RenewAt.Time, 25*time.Hour)

	// Pawl's clock cannot be moved, so the token is made older, and the time of its renewal is moved close.
	host.AgeToken(first, 21)
	e.must("kubectl", "patch", id(c), "--subresource=status", "--type=merge", "-p",
		fmt.Sprintf(`{"status": {"accessToken": {"renewAt": %q}}}`,
			time.Now().Add(2*time.Second).UTC().Format(time.RFC3339)))
	var second string
	e.eventually(func(t *assert.CollectT) {
		second = e.secretValue(e.ns("token"), "token")
		require.NotEqual(t, first, second)
		require.Equal(t, map[string]string{"TOKEN": second}, variablesOf(host.Repo("acme/catalogs/c")))
	})
	assert.Contains(t, e.must("pawl", "runs", id(c)), "the access token is due for renewal")
	e.must("pawl", "replay", id(c))
	var working []string
	for _, token := range host.Repo("acme/catalogs/c").Tokens {
		if host.TokenWorks(token.Value) {
			working = append(working, token.Value)
		}
	}
	assert.Equal(t, []string{first, second}, working)

	e.set(c, `gitRepoTemplate: {accessToken: null, ciVariables: null}`)
	e.awaitReady(c)
	assert.False(t, host.TokenWorks(first) || host.TokenWorks(second) || e.exists(secret(e.ns("token"))))
	assert.Empty(t, host.Repo("acme/catalogs/c").Variables)
}

func TestDeletionOnGitLabDoesNotWaitForThePurge(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	const spec = `{deletionPolicy: Delete, gitRepoTemplate: {` + onGitLab + `}}`
	c := e.member("c", spec)
	e.awaitReady(c)
	old := host.Repo("acme/catalogs/c").ID
	host.LoseReply(http.MethodDelete, "/projects/")
	e.deleteAndWait(c)
	e.awaitReady(e.member("c", spec))
	repos := host.Repos()
	require.Len(t, repos, 2)
	assert.True(t, repos[0].ID == old && repos[0].MarkedForDeletion)
	assert.NotEqual(t, old, host.Repo("acme/catalogs/c").ID)
}

func TestStrangersRepoKeepsItsKeyUntilItIsAdopted(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	host.AddRepo("acme/catalogs/c")
	keyType, key := publicKey()
	host.Edit("acme/catalogs/c",
		func(repo *forge.Repo) { repo.Keys = []forge.Key{{Title: "theirs", Key: keyType + " " + key}} })
	const spec = `{deletionPolicy: Delete, gitRepoTemplate: {` + onGitLab + `, generatedDeployKeys: {ci: {}}, templateFiles: {a: b}}}`
	c := e.member("c", spec)
	e.awaitMessage(c, "Conflict", "exists and is not ours")
	e.deleteAndWait(c)
	assert.Empty(t, host.Writes())

	c = e.member("c", spec)
	e.set(c, `creationPolicy: Adopt`)
	e.awaitReady(c)
	repo := host.Repo("acme/catalogs/c")
	assert.True(t, repo.Key("theirs") != nil && repo.Key("generated-ci") != nil)
}
