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

	"pawl.dev/pawl/test/fixture"
	"pawl.dev/pawl/test/stack"
)

func TestGitRepoOnGiteaGetsItsContentsAndKeepsThem(t *testing.T) {
	e := withNamespaces(parallel(t))
	source := secret(e.Tenant + "-ci")
	source.StringData = map[string]string{"password": "a CI secret of " + e.Tenant}
	e.Create(source)
	keyType, key := fixture.PublicKey()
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
	name, api := e.NS("repo"), e.Gitea()
	assert.Equal(t, []string{e.Repo(name).SSHURL, "gitea", `It's "ours" ../`},
		[]string{r.Status.URL, r.Status.GitHostType, e.Repo(name).Description})
	generated := r.Status.GeneratedDeployKeys["generated-ci"]
	private := e.SecretValue(generated.SecretRef.Name, "privateKey")
	env.secrets.Add(strings.Split(private, "\n")[3])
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
	e.Set(r, `generatedDeployKeys: {ci: {writeAccess: false}}`)
	e.awaitReady(r)
	writable, _ = keys()
	assert.False(t, writable["generated-ci"])
	assert.Equal(t, private, e.SecretValue(generated.SecretRef.Name, "privateKey"))
	e.Delete(secret(generated.SecretRef.Name))
	e.awaitMessage(r, "DataLost", "give spec.generatedDeployKeys.ci another name")
	e.Set(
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
	e.Set(r, `{generatedDeployKeys: {ci: null, next: {}}, ciVariables: null}`)
	e.awaitReady(r)
	writable, _ = keys()
	assert.Equal(t, map[string]bool{"generated-next": false}, writable)

	e.Set(r, `accessToken: {secretRef: TENANT-token}`)
	e.awaitMessage(r, "Unsupported", "Gitea")
	e.deleteAndWait(r)
	assert.Nil(t, e.Repo(name))
	assert.False(t, e.Exists(secret(r.Name+"-deploy-key-next")))
}

func TestClusterOnGitHubFollowsItsSecretAndARename(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitHub()
	c := e.Member("c", `gitRepoTemplate: {apiSecretRef: {name: TENANT-github}, path: acme, repoName: c,
  ciVariables: [{name: late, valueFrom: {secretKeyRef: {name: TENANT-late, key: password}}}]}`)
	e.awaitMessage(c, "SecretNotFound", `the key "password" of Secret pawl-system/`+e.NS("late"))
	late := secret(e.NS("late"))
	late.StringData = map[string]string{"password": "the first of " + e.Tenant}
	e.Create(late)
	e.awaitReady(c)
	host.Rename("acme/c", "acme/renamed")
	e.Patch(late, `{"stringData": {"password": "the second of %s"}}`, e.Tenant)
	e.eventually(func(t *assert.CollectT) {
		require.Equal(t, map[string]string{"LATE": "the second of " + e.Tenant}, variablesOf(host.Repo("acme/renamed")))
		require.True(t, host.Repo("acme/renamed").Variable("LATE").Secret)
		requireReason(t, e.scene, c, "Succeeded")
		require.Contains(t, c.Status.GitRepoURL, "/acme/renamed.git")
	})
	e.deleteAndWait(c)
	require.Len(t, host.Repos(), 1)
	assert.True(t, host.Repo("acme/renamed").Archived)
}

func TestKeysComeBackSoonAfterTheOldGitHubTokenIsDeleted(t *testing.T) {
	e := withNamespaces(parallel(t))
	host, credentials := e.onGitHub(), secret(e.NS("github"))
	e.Patch(credentials, `{"data": {"appID": null, "privateKey": null}, "stringData": {"token": %q}}`, host.Token)
	c := e.Member("c", `gitRepoTemplate: {apiSecretRef: {name: TENANT-github}, path: acme, repoName: c,
  generatedDeployKeys: {ci: {}}}`)
	e.settle(c)
	require.Nil(t, c.Status.NextKeyCheck)

	e.Patch(credentials, `{"stringData": {"token": %q}}`, host.AddToken())
	e.eventually(func(t *assert.CollectT) {
		requireReason(t, e.scene, c, "Succeeded")
		require.NotNil(t, c.Status.NextKeyCheck)
	})
	e.settle(c)
	host.DeleteToken(host.Token)
	// Pawl's clock cannot be moved, so the time of the check is moved close.
	e.must("kubectl", "patch", id(c), "--subresource=status", "--type=merge", "-p",
		fmt.Sprintf(`{"status": {"nextKeyCheck": %q}}`, time.Now().UTC().Format(time.RFC3339)))
	e.eventually(func(t *assert.CollectT) {
		require.NotNil(t, host.Repo("acme/c").Key("generated-ci"))
		require.Contains(t, e.must("pawl", "runs", id(c)), "the git credentials changed lately")
	})
}

func TestAccessTokenIsRenewedOnTimeAndOnce(t *testing.T) {
	e := withNamespaces(parallel(t))
	host := e.onGitLab()
	host.LoseReply(http.MethodPost, "/access_tokens")
	c := e.Member("c", `gitRepoTemplate: {`+onGitLab+`, accessToken: {secretRef: TENANT-token},
  ciVariables: [{name: TOKEN, valueFrom: {secretKeyRef: {name: TENANT-token, key: token}}, gitlabOptions: {masked: true}}]}`)
	e.settle(c)
	first := e.SecretValue(e.NS("token"), "token")
	assert.WithinDuration(t, time.Now().AddDate(0, 0, 20), c.Status.AccessToken.RenewAt.Time, 25*time.Hour)

	// Pawl's clock cannot be moved, so the token is made older, and the time of its renewal is moved close.
	host.AgeToken(first, 21)
	e.must("kubectl", "patch", id(c), "--subresource=status", "--type=merge", "-p",
		fmt.Sprintf(`{"status": {"accessToken": {"renewAt": %q}}}`,
			time.Now().Add(2*time.Second).UTC().Format(time.RFC3339)))
	var second string
	e.eventually(func(t *assert.CollectT) {
		second = e.SecretValue(e.NS("token"), "token")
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

	e.Set(c, `gitRepoTemplate: {accessToken: null, ciVariables: null}`)
	e.awaitReady(c)
	assert.False(t, host.TokenWorks(first) || host.TokenWorks(second) || e.Exists(secret(e.NS("token"))))
	assert.Empty(t, host.Repo("acme/catalogs/c").Variables)
}
