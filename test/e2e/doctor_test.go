package e2e

import (
	"encoding/json"
	"net/http/httptest"
	"testing"

	vault "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/fakes/github"
	"pawl.dev/pawl/test/fakes/gitlab"
	"pawl.dev/pawl/test/faults"
)

// diagnose returns what `pawl doctor` finds, as "result: message" by "system/check".
func (s *scene) diagnose(settings []string, args ...string) map[string]string {
	s.Helper()
	cmd := env.Command(s.Ctx, "pawl", append([]string{"doctor", "-o=json", "--timeout=2m"}, args...)...)
	cmd.Env = append(cmd.Env, settings...)
	printed, _ := cmd.Output() // Its exit code is checked below.
	require.NoError(s, env.secrets.LeaksIn(map[string][]byte{"doctor's output": printed}))
	var report struct {
		Items []struct{ System, Check, Result, Message string }
	}
	require.NoError(s, json.Unmarshal(printed, &report))
	findings, code := map[string]string{}, 0
	for _, item := range report.Items {
		findings[item.System+"/"+item.Check] = item.Result + ": " + item.Message
		if item.Result == "failed" {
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
	home := withNamespaces(s).Namespace("system").Name
	gitProxy, vaultProxy := faults.NewProxy(t, env.GiteaURL()), faults.NewProxy(t, env.VaultURL())
	env.secrets.Add("revoked-git-token-7f3a")
	for name, token := range map[string]string{"good": env.GiteaToken(), "revoked": "revoked-git-token-7f3a", "spare": "revoked-git-token-7f3a"} {
		created := secret(s.Uniq(name))
		created.Namespace, created.StringData = home, map[string]string{
			"type":     "gitea",
			"endpoint": gitProxy.URL,
			"token":    token,
		}
		s.Create(created)
	}
	for _, name := range []string{"revoked", "absent"} {
		s.Cluster(name, withSecret(s.Uniq(name)), func(c *v1alpha1.Cluster) { c.Spec.Suspend = true })
	}
	own := "--system-namespace=" + home
	s.assertFindings(s.diagnose([]string{"VAULT_ADDR=" + vaultProxy.URL, "VAULT_TOKEN=" + env.vaultToken}, own),
		map[string]string{
			"Kubernetes/API server":              `ok: v1\.`,
			"Kubernetes/CRDs":                    "ok",
			"Kubernetes/admission policies":      "ok",
			"Kubernetes/system namespace":        "failed: .* run `pawl install`",
			"Temporal/retention":                 "ok: .* 30d",
			"Temporal/search attributes":         "ok",
			"Temporal/start a workflow":          "ok",
			"Temporal/workflows on pawl":         "ok",
			"Temporal/steps on pawl-git":         "ok",
			"Vault/sign-in":                      "ok",
			"Vault/mount":                        "ok",
			"Vault/policy":                       "ok",
			"Git/" + home + "/" + s.Uniq("good"): "ok: Gitea at",
			"Git/" + home + "/" + s.Uniq("revoked"): "failed: .*replace it with a valid one. Named by cluster/" + s.Uniq(
				"revoked",
			),
			"Git/" + home + "/" + s.Uniq("spare"):  "warning: .*replace it",
			"Git/" + home + "/" + s.Uniq("absent"): "failed: .* does not exist: create it",
		})
	assert.Empty(t, gitProxy.Writes())
	assert.Equal(t, []string{"PUT /v1/sys/capabilities-self"}, vaultProxy.Writes(), "that is a question")

	require.NoError(t,
		env.vault.Sys().
			PutPolicyWithContext(s.Ctx, s.Uniq("narrow"), `path "kv/data/*" { capabilities = ["create", "read", "update"] }`),
	)
	narrow, err := env.vault.Auth().
		Token().
		CreateWithContext(s.Ctx, &vault.TokenCreateRequest{Policies: []string{s.Uniq("narrow")}, Renewable: new(false), TTL: "1h"})
	require.NoError(t, err)
	env.secrets.Add(narrow.Auth.ClientToken, "hvs.unknown-to-vault")
	s.must("temporal", "operator", "namespace", "create", "--namespace", s.Uniq("bare"))
	s.eventually(func(t *assert.CollectT) {
		require.Contains(t, s.tryPawl("runs", "--temporal-namespace", s.Uniq("bare")).stderr, "search attributes")
	})
	s.assertFindings(
		s.diagnose([]string{"VAULT_TOKEN=" + narrow.Auth.ClientToken}, own, "--temporal-namespace", s.Uniq("bare"),
			"--as=nobody", "--timeout=1s"),
		map[string]string{
			"Kubernetes/CRDs":            "skipped: .* as an administrator",
			"Git/credentials":            "skipped",
			"Temporal/retention":         "warning: .* kept for 3d.*--retention 720h",
			"Temporal/search attributes": "failed: missing: PawlKind",
			"Temporal/workflows on pawl": "failed: no worker ran",
			"Vault/sign-in":              "warning: .* expires in",
			"Vault/policy":               `failed: .* delete kv/metadata/t-example/\*`,
		})
	s.assertFindings(s.diagnose([]string{"VAULT_TOKEN=hvs.unknown-to-vault", "KUBECONFIG=" + t.TempDir() + "/none"},
		"--temporal-namespace", s.Uniq("none")),
		map[string]string{
			"Kubernetes/API server": "failed: .* set KUBECONFIG",
			"Temporal/namespace":    "failed: .* run `pawl install`",
			"Vault/sign-in":         "failed: .* wrong or has expired",
		})
	reader := s.Uniq("bundle-reader")
	s.must("kubectl", "create", "clusterrole", reader, "--verb=list", "--resource=bundles.pawl.dev")
	s.must("kubectl", "create", "clusterrolebinding", reader, "--clusterrole="+reader, "--user="+reader)
	s.eventually(func(t *assert.CollectT) {
		require.Regexp(t, "^ok", s.diagnose(nil, own, "--groups=trust", "--as="+reader)["Kubernetes/runs"],
			"it needs no right of a group that is off")
	})
	s.assertFindings(s.diagnose(nil, own, "--vault-mount=unmounted"),
		map[string]string{"Vault/mount": "failed: .*`vault secrets enable -path=unmounted kv-v2`"})
}

func TestDoctorSignsInAsAWorkerWould(t *testing.T) {
	s := parallel(t)
	home, lab, hub := withNamespaces(s).Namespace("system").Name, gitlab.New(s), github.New(s)
	hub.AddOwner("acme")
	for name, data := range map[string]map[string]string{
		"gitlab":   {"endpoint": lab.URL, "token": lab.Token},
		"github":   {"type": "github", "endpoint": hub.URL, "token": hub.Token},
		"app":      {"type": "github", "endpoint": hub.URL, "appID": github.AppID, "privateKey": hub.AddApp("acme")},
		"astray":   {"type": "gitea", "endpoint": env.GiteaURL() + "/astray", "token": env.GiteaToken()},
		"mistyped": {"type": "gitlab", "endpoint": env.GiteaURL(), "token": env.GiteaToken()},
		"swapped":  {"endpoint": lab.URL, "token": hub.Token},
	} {
		created := secret(name)
		created.Namespace, created.StringData = home, data
		s.Create(created)
	}
	auth, door := s.AppRole(), s.NewVaultDoor(httptest.NewServer)
	s.VaultWrite("auth/"+auth.Path+"/role/pawl", map[string]any{"token_no_default_policy": false})
	diagnose := func() map[string]string {
		return s.diagnose([]string{"VAULT_ADDR=" + door.URL, "VAULT_TOKEN=", "VAULT_AUTH_PATH=" + auth.Path},
			"--system-namespace="+home, "--vault-auth=approle", "--vault-role-id="+auth.RoleID,
			"--vault-secret-id-file="+auth.SecretIDFile)
	}
	s.assertFindings(diagnose(), map[string]string{
		"Git/" + home + "/gitlab":   "ok: GitLab at",
		"Git/" + home + "/github":   "ok: GitHub at",
		"Git/" + home + "/app":      "ok: GitHub at",
		"Git/" + home + "/astray":   "warning",
		"Git/" + home + "/mistyped": "warning",
		"Git/" + home + "/swapped":  "warning: .*replace it",
		"Vault/sign-in":             "ok",
		"Vault/policy":              "ok",
	})
	_, err := env.vault.Auth().Token().LookupWithContext(s.Ctx, door.LastToken())
	require.ErrorContains(t, err, "bad token", "it has signed out")

	s.SwapCredential(auth.SecretIDFile, "a-secret-id-that-was-spent")
	s.assertFindings(diagnose(), map[string]string{"Vault/sign-in": "failed: .*secret ID"})
}
