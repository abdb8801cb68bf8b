package e2e

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/kinds"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestExamplesBecomeReady(t *testing.T) {
	s := parallel(t)
	s.must("kubectl", "apply", "-f", "examples/")
	wait, err := env.AwaitExamples()
	require.NoError(t, err)
	s.must("kubectl", wait...)
	s.eventually(func(t *assert.CollectT) {
		require.Equal(t, "public-roots team-settings whereami",
			s.must("kubectl", "get", "configmaps", "-n", "acme-db", "-o=jsonpath={.items[*].metadata.name}"))
	})

	c := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "c-prod"}}
	require.True(t, s.Exists(c))
	repo := s.Repo("c-prod")
	require.NotNil(t, repo)
	assert.True(t, repo.Private)
	assert.Equal(t, "Acme production", repo.Description)
	assert.Equal(t, repo.SSHURL, c.Status.GitRepoURL)
	assert.Equal(t, "kv/t-acme/c-prod/steward", c.Status.VaultPath)
	assert.EqualValues(t, 1, c.Generation, "Pawl never writes the spec")
	assert.Contains(t, c.Status.LastRun.Changes, "created repo catalogs/c-prod")
	assert.Contains(t, s.AwaitEvent(c, "Succeeded").Message, "created repo catalogs/c-prod")

	token := s.must("vault", "kv", "get", "-field=token", "kv/t-acme/c-prod/steward")
	assert.Equal(t, "system:serviceaccount:pawl-system:c-prod",
		s.must("kubectl", "--token="+token, "auth", "whoami", "-o=jsonpath={.status.userInfo.username}"))

	assert.Equal(t, "ssh://git@git.example.com/acme/edge.git",
		s.must("kubectl", "get", "cluster/c-edge", "-o=jsonpath={.status.gitRepoURL}"))
	assert.Nil(t, s.Repo("c-edge"))
	assert.Regexp(t, `cluster.pawl.dev/c-prod +t-acme +True +Succeeded`, s.must("kubectl", "get", "pawl"))

	assert.Contains(t, s.must("pawl", "approve", "cluster/c-prod", "--yes"), "vaultPath: t-acme/c-prod/backup")
	s.must("kubectl", "wait", "--for=create", "--timeout=2m", "-n", "backups", "configmap/c-prod-backup")

	// No kind needs a run at a resync while nothing has changed.
	examples := strings.Fields(s.must("kubectl", "get", "-f", "examples/",
		"-o=jsonpath={range .items[*]}{.kind}/{.metadata.namespace}/{.metadata.name} {end}"))
	refs := []object.Ref{
		object.TenantReplication.Ref("", "t-acme"),
		object.AutomationRun.RefTo(runOf("backups", v1alpha1.MatchedObject{Kind: "Cluster", Name: "c-prod"})),
	}
	for _, example := range examples {
		if parts := strings.Split(example, "/"); kinds.Named(parts[0]).Inputs != nil {
			refs = append(refs, object.Ref{Kind: parts[0], Namespace: parts[1], Name: parts[2]})
		}
	}
	s.eventually(func(t *assert.CollectT) { require.Empty(t, s.resyncNow(refs...).Runs) })

	s.must("kubectl", "delete", "-f", "examples/")
	for _, name := range []string{"c-prod", "t-acme"} {
		assert.True(t, s.Repo(name).Archived, "no example destroys data")
	}
	assert.Regexp(t, `(?s)tenant/t-acme .*cluster/c-edge .*cluster/c-prod .*synapse/default/chat `,
		s.must("pawl", "restore"))
}

func TestAccountCanOnlyReadItsClusterAndReportFacts(t *testing.T) {
	s := parallel(t)
	c, other := s.Cluster("c", noRepo), s.Cluster("other", noRepo)
	lastRun := s.settle(c)
	asAgent := func(args ...string) outcome {
		return s.command("", "kubectl", append([]string{"--token=" + s.RequireTokenInVault(c, 1)}, args...)...)
	}
	patchStatus := func(target *v1alpha1.Cluster, status string) outcome {
		return asAgent("patch", id(target), "--subresource=status", "--type=merge", "-p", `{"status": `+status+`}`)
	}

	assert.Zero(t, asAgent("get", id(c)).code)
	assert.Zero(t, patchStatus(c, `{"facts": {"version": "1.34"}}`).code)
	assert.Zero(t,
		patchStatus(c,
			`{"compileMeta": {"lastCompile": "2026-01-02T03:04:05Z", "instances": {"a": {"component": "b"}}}}`).code)
	for what, refused := range map[string]outcome{
		"another Cluster":      asAgent("get", id(other)),
		"the list of Clusters": asAgent("get", "clusters"),
		"its Tenant":           asAgent("get", "tenant/"+s.Tenant),
		"a Secret":             asAgent("get", "secret/gitea", "-n", namespace),
		"its spec":             asAgent("patch", id(c), "--type=merge", "-p", `{"spec": {"deletionPolicy": "Delete"}}`),
		"its annotations":      asAgent("annotate", id(c), "pawl.dev/protected-delete=false"),
		"its deletion":         asAgent("delete", id(c)),
		"another's facts":      patchStatus(other, `{"facts": {"a": "b"}}`),
		"a new status field":   patchStatus(c, `{"gitRepoURL": "ssh://elsewhere"}`),
		"a changed field":      patchStatus(c, `{"vaultPath": "kv/elsewhere"}`),
		"a removed field":      patchStatus(c, `{"conditions": null}`),
		"the whole status":     patchStatus(c, `null`),
	} {
		assert.Contains(t, strings.ToLower(refused.stderr), "forbidden", what)
	}

	s.letTriggerCatchUp()
	assert.Equal(t, lastRun, s.settle(c), "a reported fact starts no run")
	s.Patch(c, `{"spec": {"displayName": "renamed"}}`)
	s.awaitReady(c)
	assert.EqualValues(t, "1.34", c.Status.Facts["version"], "Pawl's own status keeps the facts")
}

func TestClusterWaitsForItsTenant(t *testing.T) {
	s := parallel(t)
	late := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Uniq("late")}}
	c := s.Cluster("c", func(c *v1alpha1.Cluster) { c.Spec.TenantRef.Name = late.Name })

	assert.Contains(t, s.await(c, "WaitingForTenant"), "Tenant "+late.Name+" does not exist: create it")
	assert.Nil(t, s.Repo(c.Name))
	s.requireNothingInKubernetes(c)
	waiting := s.awaitRun(id(c), enums.WORKFLOW_EXECUTION_STATUS_RUNNING)

	s.Create(late)
	assert.Equal(t, waiting, s.settle(c))
	assert.Contains(t, s.signalsTo(id(c)), "Tenant "+late.Name+" was created or changed")
}

func TestClusterWaitsForItsTokenBySignal(t *testing.T) {
	s := alone(t)
	s.kill(stack.ControllerManager)
	c := s.Cluster("c", noRepo)
	assert.Contains(t, s.await(c, "WaitingForToken"), "kube-controller-manager")

	s.revive()
	s.settle(c)
	assert.Contains(t, s.signalsTo(id(c)), "Secret pawl-system/"+c.Name+" changed")
	s.RequireTokenInVault(c, 1)
}

func TestTokenReachesVaultWhileTheRepoIsBeingCreated(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	gate := faults.NewGate(t)
	proxy.Once(http.MethodPost, "/repos", gate.Before)
	c := s.Cluster("c", viaProxy)

	gate.AwaitRequest()
	assert.Contains(t, s.await(c, "Progressing"), "Create repo catalogs/"+c.Name)
	s.eventually(func(t *assert.CollectT) { require.NotNil(t, s.Stored(vaultPath(c, "steward"))) })
	gate.Open()
	s.awaitReady(c)
}

func TestUnmanagedRepoMeansNoCallToTheHost(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	c := s.Cluster("c", viaProxy, deleting,
		func(c *v1alpha1.Cluster) { c.Spec.GitRepoTemplate.RepoType = v1alpha1.RepoTypeUnmanaged })
	s.awaitReady(c)
	assert.Empty(t, c.Status.GitRepoURL)
	s.deleteAndWait(c)
	assert.Empty(t, proxy.Requests())
}

func TestRepoInTheTokensOwnAccount(t *testing.T) {
	s := parallel(t)
	credentials := s.Credentials("own", map[string]string{
		"endpoint": env.GiteaURL() + "/api/v1/\n", "token": "\uFEFF" + env.GiteaToken() + "\r\n", "type": "Gitea",
		"sshEndpoint": "git.example.com:2222", "hostKeys": "git.example.com ssh-ed25519 AAAA\n",
	})
	c := s.Cluster("c", withSecret(credentials), func(c *v1alpha1.Cluster) {
		c.Spec.GitRepoTemplate.Path = stack.GiteaUser
		c.Spec.DisplayName = `"quoted" {{ .Name }} ../$(id)` + "\nsecond line"
	})
	s.awaitReady(c)
	repo, _, err := s.Gitea().GetRepo(stack.GiteaUser, c.Name)
	require.NoError(t, err)
	assert.True(t, repo.Private)
	assert.Equal(t, `"quoted" {{ .Name }} ../$(id) second line`, repo.Description)
	assert.Equal(t, "ssh://git@git.example.com:2222/platform/"+c.Name+".git", c.Status.GitRepoURL)
	assert.Equal(t, "git.example.com ssh-ed25519 AAAA", c.Status.GitHostKeys)
}

func TestRepoStaysWhereItWasMade(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c")
	s.awaitReady(c)
	made := s.Repo(c.Name)

	s.Patch(c, `{"spec": {"gitRepoTemplate": {"repoName": %q}}}`, c.Name+"-new")
	assert.Contains(t, s.await(c, "RepoPinned"), "change the spec back, or move the repo on the host")
	assert.Nil(t, s.Repo(c.Name+"-new"))
	assert.Equal(t, made.SSHURL, c.Status.GitRepoURL, "the last good state stays")

	for _, name := range []string{c.Name + "-new", c.Name + "-by-hand"} {
		current, _, err := s.Gitea().GetRepoByID(made.ID)
		require.NoError(t, err)
		_, _, err = s.Gitea().EditRepo(stack.GiteaOrg, current.Name, gitea.EditRepoOption{Name: &name})
		require.NoError(t, err)
		s.must("pawl", "replay", id(c))
		s.awaitReady(c)
		assert.True(t, strings.HasSuffix(c.Status.GitRepoURL, "/"+name+".git"), c.Status.GitRepoURL)
		assert.Equal(t, made.ID, s.Repo(c.Name+"-new").ID, "no second repo was made")
	}
}

func TestBootstrapTokenExpiresOnTimeAndOnlyOnce(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", noRepo)
	s.awaitReady(c)
	token := c.Status.BootstrapToken
	require.True(t, token.TokenValid)
	value := secret(token.SecretRef.Name)
	require.True(t, s.Exists(value))
	random, err := base64.URLEncoding.DecodeString(string(value.Data["token"]))
	require.NoError(t, err)
	assert.Len(t, random, 16)
	issued := token.ValidUntil.Add(-24 * time.Hour)
	assert.WithinDuration(t, value.CreationTimestamp.Time, issued, patience)

	// It expires even while the Cluster is held up by something else.
	lifeTime := time.Since(issued).Truncate(time.Second) + 12*time.Second
	s.Patch(c, `{"spec": {"tokenLifeTime": %q}}`, lifeTime)
	s.awaitReady(c)
	s.loseTenant()
	s.await(c, "WaitingForTenant")
	s.awaitGone(value)
	assert.False(t, time.Now().Before(issued.Add(lifeTime)), "it was revoked early")
	s.eventually(func(t *assert.CollectT) {
		require.Equal(t, "false",
			s.must("kubectl", "get", id(c),
				"-o=jsonpath={.status.bootstrapToken.tokenValid}{.status.bootstrapToken.secretRef}"))
	})

	s.Create(&v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: s.Tenant}})
	s.Patch(c, `{"spec": {"tokenLifeTime": "48h"}}`)
	s.awaitReady(c)
	assert.False(t, c.Status.BootstrapToken.TokenValid)
	assert.False(t, s.Exists(value))
}

func TestTimerAloneExpiresTheBootstrapToken(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", noRepo, func(c *v1alpha1.Cluster) { c.Spec.TokenLifeTime = "5s" })
	s.must("kubectl", "wait", id(c), "--for=jsonpath={.status.bootstrapToken.tokenValid}=false", "--timeout=2m")
	s.settle(c)
	assert.False(t, time.Now().Before(c.Status.BootstrapToken.ValidUntil.Time))
	assert.False(t, s.Exists(secret(c.Name+"-bootstrap-token")))
}

func TestSpentBootstrapTokenStaysSpent(t *testing.T) {
	s := parallel(t)
	redeemed, removed := s.Cluster("redeemed", noRepo), s.Cluster("removed", noRepo)
	s.awaitReady(redeemed, removed)

	spend := client.RawPatch(types.MergePatchType, []byte(`{"status": {"bootstrapToken": {"tokenValid": false}}}`))
	require.NoError(t, env.kube.Status().Patch(s.Ctx, redeemed, spend))
	s.Delete(secret(removed.Name + "-bootstrap-token"))
	for _, c := range []*v1alpha1.Cluster{redeemed, removed} {
		s.awaitGone(secret(c.Name + "-bootstrap-token"))
		s.must("pawl", "replay", id(c))
		s.awaitReady(c)
		assert.False(t, c.Status.BootstrapToken.TokenValid)
		assert.False(t, s.Exists(secret(c.Name+"-bootstrap-token")))
	}
}

func TestVaultIsSkippedUntilItIsConfigured(t *testing.T) {
	s := alone(t)
	s.restartPawl(stack.PawlProcess{Env: []string{"VAULT_ADDR="}})
	c := s.Cluster("c", noRepo)
	assert.Contains(t, s.await(c, "Succeeded"), "no Vault is configured")
	assert.Empty(t, c.Status.VaultPath)
	assert.Nil(t, s.Stored(vaultPath(c, "steward")))

	s.restartPawl(stack.PawlProcess{})
	s.must("kubectl", "wait", id(c), "--for=jsonpath={.status.vaultPath}", "--timeout=2m")
	s.RequireTokenInVault(c, 1)
}

func TestRestartWithTheRightVaultSettingsIsEnough(t *testing.T) {
	s := alone(t)
	s.restartPawl(stack.PawlProcess{Env: []string{"VAULT_TOKEN="}})
	c := s.Cluster("c", noRepo)
	s.awaitMessage(c, "VaultDenied", "needs a token: set VAULT_TOKEN")
	s.restartPawl(stack.PawlProcess{Env: []string{"PAWL_VAULT_MOUNT=other"}})
	s.awaitMessage(c, "VaultDenied", "does not let Pawl read other/data/")
	s.restartPawl(stack.PawlProcess{})
	s.awaitReady(c)
}

func TestTriggerAndWorkerRunApart(t *testing.T) {
	s := alone(t)
	s.restartPawl(stack.PawlProcess{Command: "trigger", Env: []string{"VAULT_TOKEN="}},
		stack.PawlProcess{Command: "worker"})
	c := s.Cluster("c")
	s.awaitReady(c)
	s.RequireTokenInVault(c, 1)
}

func TestTokenRedeemedDuringARunStaysSpent(t *testing.T) {
	s := parallel(t)
	proxy, viaProxy := s.GiteaProxy()
	c := s.Cluster("c", viaProxy)
	s.settle(c)
	gate := faults.NewGate(t)
	proxy.Once(http.MethodGet, "/", gate.Before)
	s.Patch(c, `{"spec": {"tokenLifeTime": "48h"}}`)
	gate.AwaitRequest()

	s.must("kubectl", "patch", id(c), "--subresource=status", "--type=merge", "-p",
		`{"status": {"bootstrapToken": {"tokenValid": false}}}`)
	gate.Open()
	s.settle(c)
	assert.False(t, c.Status.BootstrapToken.TokenValid)
	assert.False(t, s.Exists(secret(c.Name+"-bootstrap-token")))
}
