package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	vault "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/faults"
)

func TestStatusAndSelectors(t *testing.T) {
	e := withNamespaces(parallel(t))
	proxy, viaProxy := e.giteaProxy()
	proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusUnauthorized, ""))
	prod := func(c *v1alpha1.Cluster) { c.Labels["tier"] = "prod" }
	good, denied := e.cluster("good", noRepo, prod), []v1alpha1.Object{e.cluster("denied-a", viaProxy, prod), e.cluster("denied-b", viaProxy)}
	waiting := e.cluster("waiting", noRepo, func(c *v1alpha1.Cluster) { c.Spec.TenantRef.Name = e.name("absent") })
	e.namespace("home")
	suspended := e.resource("home", "idle", `{suspend: true}`)
	e.settle(good)
	e.await(waiting, "WaitingForTenant")
	e.await(suspended, "Suspended")
	for _, c := range denied {
		e.await(c, "GitHostDenied")
	}
	a, b, tenant := "cluster/"+denied[0].GetName(), "cluster/"+denied[1].GetName(), "--tenant="+e.tenant
	names := func(args ...string) []string { return strings.Fields(e.tryPawl(append(args, "-o=name")...).stdout) }

	shown := e.tryPawl("status", tenant, "--limit=1", "--temporal-namespace=unused")
	assert.Equal(t, 1, shown.code, shown.stderr)
	assert.Regexp(t, `(?s)^STUCK, stalled: GitHostDenied \(2 objects\)\n  cluster/denied-.*replace it with a valid one\n  and 1 more.*`+
		`tenantresource/idle -n `+e.ns("home")+`.*\n2 of 5 objects stuck.\n$`, shown.stdout)
	assert.Zero(t, e.tryPawl("status", "tenants,tenantresources", tenant).code)
	assert.ElementsMatch(t, []string{a, b}, names("status", "-l", "scene="+e.tenant, "--state=stuck"))
	assert.ElementsMatch(t, []string{a, b, id(waiting)}, names("status", "-l", "scene="+e.tenant, "--state=stuck", "--stuck-after=0s", "clusters"))
	assert.Equal(t, []string{"tenantresource/" + e.ns("home") + "/idle"}, names("status", "-n", e.ns("home")))
	assert.Equal(t, 3, e.tryPawl("status", "--as=nobody").code)
	e.eventually(func(t *assert.CollectT) {
		require.Equal(t, []string{a}, names("runs", tenant, "-l", "tier=prod", "--state=stalled", "--limit=1"))
	})
	assert.Empty(t, names("runs", tenant, "--state=cancelled"))

	unasked := e.tryPawl("cancel", tenant, "--state=stalled")
	assert.Equal(t, 2, unasked.code)
	assert.Regexp(t, `(?s)`+a+` .*add --yes to go ahead`, unasked.stderr)
	assert.Contains(t, e.must("pawl", "cancel", tenant, "--state=stalled", "--dry-run", "--yes"), b)
	assert.Empty(t, names("status", tenant, "--state=cancelled"))
	assert.Equal(t, 1, e.tryPawl("replay", tenant, "--reason=GitHostDenied", "--yes").code, "they stall again")
	assert.Equal(t, 5, e.tryPawl("replay", "clusters", "--tenant", e.name("absent"), "--yes", "--timeout=1s").code)

	assert.Equal(t, "2 objects cancelled\n", e.must("pawl", "cancel", "clusters", tenant, "-l", "tier=prod", "--yes"))
	proxy.Heal()
	var replayed struct {
		Items []struct{ Name, State, Tenant string }
	}
	require.NoError(t, json.Unmarshal([]byte(e.must("pawl", "replay", tenant, "--state=stalled", "--yes", "-o=json")), &replayed))
	assert.Equal(t, fmt.Sprintf("[{%s Ready %s}]", denied[1].GetName(), e.tenant), fmt.Sprint(replayed.Items))
	assert.ElementsMatch(t, []string{a, id(good)}, names("status", tenant, "--state=cancelled"))
	assert.Nil(t, e.repo(denied[0].GetName()))
}

// diagnose returns what `pawl doctor` finds, as "result: message" by "system/check".
func (s *scene) diagnose(settings []string, args ...string) map[string]string {
	s.Helper()
	cmd := env.Command(s.ctx, "pawl", append([]string{"doctor", "-o=json"}, args...)...)
	cmd.Env = append(cmd.Env, settings...)
	printed, _ := cmd.Output() // Its exit code is checked below.
	require.NoError(s, env.secrets.leaksIn(map[string][]byte{"doctor's output": printed}))
	var report struct {
		Items []struct{ System, Check, Result, Message string }
	}
	require.NoError(s, json.Unmarshal(printed, &report))
	findings, code := map[string]string{}, 0
	for _, item := range report.Items {
		if findings[item.System+"/"+item.Check] = item.Result + ": " + item.Message; item.Result == "failed" {
			code = 1
		}
	}
	assert.Equal(s, code, cmd.ProcessState.ExitCode())
	return findings
}

func (s *scene) assertFindings(findings, want map[string]string) {
	s.Helper()
	for check, pattern := range want {
		assert.Regexp(s, "^"+pattern, findings[check], check)
	}
}

func TestDoctorFindsEachFaultAndWritesNothing(t *testing.T) {
	s := parallel(t)
	// It has a system namespace of its own, so that it calls no other test's host.
	home := withNamespaces(s).namespace("system").Name
	gitProxy, vaultProxy := faults.NewProxy(t, env.GiteaURL()), faults.NewProxy(t, env.VaultURL())
	env.secrets.add("revoked-git-token-7f3a")
	for name, token := range map[string]string{"good": env.GiteaToken(), "revoked": "revoked-git-token-7f3a", "spare": "revoked-git-token-7f3a"} {
		created := secret(s.name(name))
		created.Namespace, created.StringData = home, map[string]string{"type": "gitea", "endpoint": gitProxy.URL, "token": token}
		s.create(created)
	}
	for _, name := range []string{"revoked", "absent"} {
		s.cluster(name, withSecret(s.name(name)), func(c *v1alpha1.Cluster) { c.Spec.Suspend = true })
	}
	own := "--system-namespace=" + home
	s.assertFindings(s.diagnose([]string{"VAULT_ADDR=" + vaultProxy.URL, "VAULT_TOKEN=" + env.vaultToken}, own), map[string]string{
		"Kubernetes/API server": `ok: v1\.`, "Kubernetes/CRDs": "ok", "Kubernetes/admission policies": "ok",
		"Kubernetes/system namespace": "failed: .* run `pawl install`",
		"Temporal/search attributes":  "ok", "Temporal/workflows on pawl": "ok", "Temporal/steps on pawl-git": "ok",
		"Vault/sign-in": "ok", "Vault/mount": "ok", "Vault/policy": "ok",
		"Git/" + home + "/" + s.name("good"):    "ok: Gitea at",
		"Git/" + home + "/" + s.name("revoked"): "failed: .*replace it with a valid one. Named by cluster/" + s.name("revoked"),
		"Git/" + home + "/" + s.name("spare"):   "warning: .*replace it",
		"Git/" + home + "/" + s.name("absent"):  "failed: .* does not exist: create it",
	})
	assert.Empty(t, gitProxy.Writes())
	assert.Equal(t, []string{"PUT /v1/sys/capabilities-self"}, vaultProxy.Writes(), "that is a question")

	require.NoError(t, env.vault.Sys().PutPolicyWithContext(s.ctx, s.name("narrow"), `path "kv/data/*" { capabilities = ["create", "read", "update"] }`))
	narrow, err := env.vault.Auth().Token().CreateWithContext(s.ctx, &vault.TokenCreateRequest{Policies: []string{s.name("narrow")}, Renewable: new(false), TTL: "1h"})
	require.NoError(t, err)
	env.secrets.add(narrow.Auth.ClientToken, "hvs.unknown-to-vault")
	s.must("temporal", "operator", "namespace", "create", "--namespace", s.name("bare"))
	s.eventually(func(t *assert.CollectT) {
		require.Contains(t, s.tryPawl("runs", "--temporal-namespace", s.name("bare")).stderr, "search attributes")
	})
	s.assertFindings(s.diagnose([]string{"VAULT_TOKEN=" + narrow.Auth.ClientToken}, own, "--temporal-namespace", s.name("bare"), "--as=nobody"), map[string]string{
		"Kubernetes/CRDs": "skipped: .* as an administrator", "Git/credentials": "skipped",
		"Temporal/search attributes": "failed: missing: PawlKind", "Temporal/steps on pawl-bulk": "failed: no worker polls",
		"Vault/sign-in": "warning: .* expires in", "Vault/policy": `failed: .* delete kv/metadata/t-example/\*`,
	})
	s.assertFindings(s.diagnose([]string{"VAULT_TOKEN=hvs.unknown-to-vault", "KUBECONFIG=" + t.TempDir() + "/none"}, "--temporal-namespace", s.name("none")), map[string]string{
		"Kubernetes/API server": "failed: .* set KUBECONFIG", "Temporal/namespace": "failed: .* run `pawl install`", "Vault/sign-in": "failed: .* wrong or has expired",
	})
	reader := s.name("bundle-reader")
	s.must("kubectl", "create", "clusterrole", reader, "--verb=list", "--resource=bundles.pawl.dev")
	s.must("kubectl", "create", "clusterrolebinding", reader, "--clusterrole="+reader, "--user="+reader)
	s.eventually(func(t *assert.CollectT) {
		require.Regexp(t, "^ok", s.diagnose(nil, own, "--groups=trust", "--as="+reader)["Kubernetes/runs"], "it needs no right of a group that is off")
	})
	s.assertFindings(s.diagnose(nil, own, "--vault-mount=unmounted"), map[string]string{"Vault/mount": "failed: .*`vault secrets enable -path=unmounted kv-v2`"})
}
