package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/stack"
)

func TestExampleRotatingPassword(t *testing.T) {
	s := alone(t)
	proxy := faults.NewProxy(t, env.VaultURL())
	pawl := stack.PawlProcess{Env: []string{"VAULT_ADDR=" + proxy.URL}}
	s.restartPawl(pawl)
	c := s.Member("c", `{secrets: [{path: backup, generate: {password: Password}},
  {path: other, generate: {password: Password}}]}`)
	s.Patch(c, `{"metadata": {"labels": {"example.com/database": "managed"}}}`)
	s.example("rotating-password.yaml", "rotating-password")
	run, path := runForCluster("rotating-password", c), vaultPath(c, "database")
	s.awaitReady(c, run)
	login := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "databases", Name: c.Name + "-login"}}
	followed := func(version int) (password, previous, rotatedAt string) {
		t.Helper()
		s.eventually(func(t *assert.CollectT) {
			requireReason(t, s, run, "Succeeded")
			require.True(t, s.Exists(login))
			require.Equal(t, s.Stored(path).Data["password"], string(login.Data["password"]))
		})
		require.Equal(t, s.RequireStored(path, version)["password.previous"], string(login.Data["previous"]))
		env.secrets.Add(string(login.Data["password"]))
		return string(
				login.Data["password"],
			), string(
				login.Data["previous"],
			), login.Annotations["example.com/rotated-at"]
	}
	first, previous, rotatedAt := followed(1)
	assert.Equal(t, []string{first, ""}, []string{previous, rotatedAt})

	t.Log("the clock starts a run, and Pawl is killed just after Vault has the new password")
	gate := faults.NewGate(t)
	proxy.Once(http.MethodPut, "/database", gate.After)
	s.AgeSecrets(
		object.AutomationRun.RefTo(run),
		time.Until(run.Status.RenewAt.Time).Truncate(time.Second)-5*time.Second,
	)
	s.Patch(run, `{"metadata": {"annotations": {%q: "to read the new time"}}}`, v1alpha1.AnnotationReplay)
	gate.AwaitRequest()
	require.NoError(t, env.Kill(stack.Pawl))
	require.NoError(t, env.StartPawl(s.Ctx, configured(pawl)))
	second, previous, secondAt := followed(2)
	assert.Equal(t, first, previous)
	assert.NotEmpty(t, secondAt)

	t.Log("on demand, for a run")
	assert.Contains(t, s.must("pawl", "rotate", "--secret", path), "rotation 2: new password")
	_, previous, rotatedAt = followed(3)
	assert.Equal(t, second, previous)
	assert.Greater(t, rotatedAt, secondAt)

	t.Log("on demand, for a Cluster")
	backup, token := s.RequireStored(vaultPath(c, "backup"), 1), s.RequireTokenInVault(c, 1)
	s.must("pawl", "rotate", "--secret", "kv/"+vaultPath(c, "backup"))
	assert.Equal(t, backup["password"], s.RequireStored(vaultPath(c, "backup"), 2)["password.previous"])
	assert.Equal(t, token, s.RequireTokenInVault(c, 1))
	s.must("pawl", "rotate", id(c))

	t.Log("what cannot be rotated says why")
	refused := func(name string, code int, says string) {
		t.Helper()
		o := s.tryPawl("rotate", "--secret", vaultPath(c, name))
		assert.Equal(t, code, o.code, name)
		assert.Contains(t, o.stderr, says)
	}
	refused("bakcup", 4, "The nearest are:\n  kv/"+vaultPath(c, "backup")+" ("+id(c)+")")
	refused("steward", 2, "run `pawl rotate "+id(c)+"`")
	s.Set(c, `{secrets: [{path: backup, generate: {password: Password}}]}`)
	refused("other", 1, "no longer generates it")
	require.True(t, s.Exists(c))
	assert.NotContains(t, c.Annotations, v1alpha1.AnnotationRotateSecrets)
	s.RequireStored(vaultPath(c, "other"), 1)
	s.Set(c, `{suspend: true}`)
	refused("backup", 1, "is not rotated yet. The request stands")
	s.RequireStored(vaultPath(c, "backup"), 2)
	s.Set(c, `{suspend: false}`)
	s.awaitReady(c)
	s.RequireStored(vaultPath(c, "backup"), 3)

	t.Log("a plan shows a rotation that is due")
	s.AgeSecrets(object.AutomationRun.RefTo(run), 31*24*time.Hour)
	shown := s.tryPawl("plan", "automationrun/"+run.Name).stdout
	assert.Contains(t, shown, "rotation 3: new password")
	assert.Contains(t, shown, "Secret databases/"+login.Name)
	followed(3)
}
