package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/chat"
)

func TestMoveFromSynapseOperator(t *testing.T) {
	m := withMatrix(parallel(t))
	shared := "shared-secret-of-" + m.namespace
	env.secrets.Add(shared)
	m.must("kubectl", "label", "namespace", m.namespace, "pod-security.kubernetes.io/enforce-")
	m.serveOld("synapse-operator/*.yaml")
	m.setUpOld("synapse-operator", "NAMESPACE", m.namespace, "SHARED", shared)
	verifyKeys := func(t require.TestingT) map[string]any {
		var published struct {
			Keys map[string]any `json:"verify_keys"`
		}
		require.NoError(t, m.client("").Call(m.Ctx, http.MethodGet, "/_matrix/key/v2/server", nil, &published))
		require.NotEmpty(t, published.Keys)
		return published.Keys
	}
	var keys map[string]any
	m.eventually(func(t *assert.CollectT) { keys = verifyKeys(t) })
	alice, err := m.client("").Register(m.Ctx, shared, "alice", "a password")
	require.NoError(t, err)
	const note = "/_matrix/client/v3/user/@alice:" + serverName + "/account_data/test.note"
	require.NoError(t, alice.Call(m.Ctx, http.MethodPut, note, map[string]string{"from": "before"}, nil))
	made := []client.Object{
		&corev1.PersistentVolumeClaim{
			ObjectMeta: m.meta("chat"),
		},
		&corev1.PersistentVolumeClaim{ObjectMeta: m.meta("signal")},
		&corev1.Service{ObjectMeta: m.meta("chat")},
	}
	uids := m.uidsOf(made...)

	m.files(
		"signal-imported",
		"config.yaml",
		"appservice: {id: signal, bot: {username: signalbot}}\ndatabase: {type: sqlite3-fk-wal, uri: \"file:/data/old.db\"}\n",
	)
	manifests := m.imported(0, "synapse-operator")
	assert.Contains(t, manifests, "image: matrixdotorg/synapse:v1.143.0")
	planned := m.command(manifests, "pawl", "plan", "-f", "-")
	require.Equal(t, 1, planned.code, planned.stdout+planned.stderr)
	m.createAll(manifests)
	s, irc, signal := &v1alpha1.Synapse{
		ObjectMeta: m.meta("chat"),
	}, &v1alpha1.Heisenbridge{
		ObjectMeta: m.meta("libera"),
	}, &v1alpha1.MautrixSignal{
		ObjectMeta: m.meta("signal"),
	}
	m.awaitReady(irc, signal, s)
	for _, name := range []string{"libera", "signal"} {
		assert.False(t, m.Exists(&appsv1.Deployment{ObjectMeta: m.meta(name)}), "the old bridge %s is stopped", name)
	}
	m.followManual("synapse-operator", 0)
	for _, name := range []string{"chat", "signal"} {
		m.awaitGone(&corev1.ConfigMap{ObjectMeta: m.meta(name)})
	}

	assert.Equal(t, uids, m.uidsOf(made...))
	assert.Equal(t, keys, verifyKeys(t))
	var read map[string]string
	require.NoError(t, alice.Call(m.Ctx, http.MethodGet, note, nil, &read), "her session and her data are there")
	assert.Equal(t, "before", read["from"])
	_, err = m.client("").Register(m.Ctx, shared, "bob", "a password")
	require.NoError(t, err, "the shared secret is that of the volume")
	assert.Equal(t, "@heisenbridge:"+serverName, irc.Status.BotUserID)
	_, err = m.client("public-as-token").WhoAmI(m.Ctx)
	assert.Equal(t, &chat.Error{Status: http.StatusUnauthorized, ErrCode: "M_UNKNOWN_TOKEN"}, err)
	assert.Contains(t, m.must("kubectl", "get", "deployment/signal-mautrixsignal", "-n", m.namespace, "-o=yaml"),
		"claimName: signal\n")

	t.Log("users can be declared there too, but not with a bridge's name")
	m.Set(s, `users: [{name: boss}, {name: heisenbridge}]`)
	m.awaitMessage(s, "Conflict", "a bridge")
	m.signIn("boss", m.password("boss"))

	t.Log("a volume with no signing key gets none")
	m.createAll(
		`{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "empty", "namespace": "` + m.namespace + `"},
		"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}`,
	)
	empty := m.synapse(func(s *v1alpha1.Synapse) {
		s.Name, s.Spec.CreationPolicy, s.Spec.Homeserver.KeysOnVolume = "empty", v1alpha1.CreationPolicyAdopt, true
	})
	m.awaitMessage(empty, "SynapseFailing", "no new one is made")
	assert.NotContains(t, m.secretData("empty-keys"), "signing.key")
}
