package steps

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/fixture"
	"pawl.dev/pawl/test/stack"
)

// check returns why a resync would start a run, or "".
func (s *scene) check(ref object.Ref) string {
	s.Helper()
	result, err := recorded(s.activities.Resync.CheckObjects(s.Ctx, []run.BatchObject{{Ref: ref}}))
	require.NoError(s, err)
	return result.Output.(map[string]string)[ref.ID()]
}

func TestCheckFindsEachDriftOfAClusterAndWritesNothing(t *testing.T) {
	s := parallel(t)
	gitProxy, viaProxy := s.GiteaProxy()
	vaultProxy := faults.NewProxy(t, env.VaultURL())
	auth := s.AppRole()
	useVault := func(chosen *settings.Settings) { chosen.VaultAddress, chosen.VaultAuth = vaultProxy.URL, auth }
	s.reconfigure(useVault)
	c := s.Cluster("c", viaProxy, fixture.WithValuables)
	s.awaitReady(s.owner, c)
	s.reconfigure(useVault) // A check may have to sign in.
	observe := func() []any {
		writes, err := env.Writes(stack.PawlUser)
		require.NoError(t, err)
		return []any{
			slices.DeleteFunc(writes, func(w stack.Write) bool { return !strings.HasSuffix(w.Name, c.Name) }),
			slices.DeleteFunc(vaultProxy.Writes(), func(w string) bool { return strings.Contains(w, "/auth/") }),
			gitProxy.Writes(),
		}
	}
	require.Empty(t, s.check(s.ref(c)))
	for _, drift := range []struct {
		stopsAt string
		cause   func()
	}{
		{"Store the token in Vault", func() {
			require.NoError(t, env.vault.KVv2("kv").Delete(s.Ctx, vaultPath(c, "steward")))
		}},
		{"repo catalogs/" + c.Name, func() {
			_, _, err := s.Gitea().EditRepo(stack.GiteaOrg, c.Name, gitea.EditRepoOption{Private: new(false)})
			require.NoError(t, err)
		}},
		{"Read Cluster", func() { s.Delete(secret(archive.BackupName(s.ref(c)))) }},
		{"Report the status", func() {
			require.True(t, s.Exists(c))
			c.Status.VaultPath = "kv/elsewhere"
			require.NoError(t, env.kube.Status().Update(s.Ctx, c))
		}},
	} {
		drift.cause()
		before := observe()
		assert.Regexp(t, drift.stopsAt+".*: it has something to write", s.check(s.ref(c)))
		assert.Equal(t, before, observe(), drift.stopsAt)
		s.awaitReady(c)
		assert.Empty(t, s.check(s.ref(c)), drift.stopsAt)
	}
	gitProxy.Always(http.MethodGet, "/", faults.Answer(http.StatusForbidden, "{}"))
	assert.Contains(t, s.check(s.ref(c)), "it fails")
	assert.Empty(t, s.check(object.Cluster.Ref("", s.Uniq("gone"))))
}

// Gitea never shows a secret's value, so each run writes it again, and reports no change.
func TestCheckLeavesAWriteThatIsNoChangeToARun(t *testing.T) {
	s := parallel(t)
	r := s.gitRepo("repo", `{`+onGitea+`, `+keyAndSecret+`}`)
	s.awaitReady(r)
	assert.Equal(t, "Set its CI variables: it has something to write", s.check(s.ref(r)))
}

func TestCheckFindsDriftInAnAPI(t *testing.T) {
	a := newAutomated(parallel(t))
	a.automate(thingStep, `{name: never, when: "false", wait: {duration: 1h}}`)
	a.awaitReady(a.run)
	assert.Empty(t, a.check(a.ref(a.run)))

	writes := a.proxy.Writes()
	a.api.Tamper(func() { a.api.Objects["thing"]["text"] = "edited" })
	assert.Equal(t, "thing (http): it has something to write", a.check(a.ref(a.run)))
	assert.Equal(t, writes, a.proxy.Writes())
}

func TestCheckFindsACopyThatIsGone(t *testing.T) {
	s := parallel(t)
	s.Namespace("one")
	s.Set(s.owner, `additionalResources: {items: [{apiVersion: v1, kind: ConfigMap, data: {a: b}}]}`)
	s.awaitCounts(1, 1)
	copies := object.TenantReplication.RefTo(s.owner)
	assert.Empty(t, s.check(copies)+s.check(s.ref(s.owner)))

	made := &corev1.ConfigMap{ObjectMeta: s.In("one", s.Tenant)}
	s.Delete(made)
	assert.Equal(t, "Copy to each namespace: it has something to write", s.check(copies))
	assert.False(t, s.Exists(made))
}
