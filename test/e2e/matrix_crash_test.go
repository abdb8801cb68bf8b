package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/faults"
	"pawl.dev/pawl/test/kubelet"
	"pawl.dev/pawl/test/stack"
)

// killOnceThere does something, and kills Pawl the moment that it has created an object whose name matches.
func (m matrix) killOnceThere(list client.ObjectList, matches func(name string) bool, do func()) client.Object {
	m.Helper()
	events, err := env.kube.Watch(m.Ctx, list,
		&client.ListOptions{
			Namespace: m.namespace,
			Raw:       &metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(patience.Seconds()))},
		})
	require.NoError(m, err)
	defer events.Stop()
	do()
	for event := range events.ResultChan() {
		if obj, ok := event.Object.(client.Object); ok && matches(obj.GetName()) {
			require.NoError(m, env.Kill(stack.Pawl))
			return obj
		}
	}
	m.Fatal("the object never came")
	return nil
}

func is(name string) func(string) bool { return func(other string) bool { return other == name } }

func TestKillAtEachStageOfTheHandshake(t *testing.T) {
	m := withMatrix(alone(t))
	proxy := faults.NewProxy(t, env.ServiceProxy())
	viaProxy := stack.PawlProcess{Env: []string{"PAWL_SERVICE_PROXY=" + proxy.URL}}
	m.restartPawl(viaProxy)
	revive := func() { require.NoError(t, env.StartPawl(m.Ctx, configured(viaProxy))) }
	crash := func() {
		require.NoError(t, env.Kill(stack.Pawl))
		revive()
	}
	s, incumbent := m.synapse(), m.bridge("incumbent")
	m.settled(incumbent, s)
	starts, good := m.starts("chat"), s.Status.Revision
	confirming, pinging := faults.NewGate(t), faults.NewGate(t)
	proxy.Once(http.MethodGet, "/whoami", confirming.After)
	proxy.Once(http.MethodPost, "/appservice/irc/ping", pinging.After)
	m.steer(kubelet.Hold, "synapse,heisenbridge")

	t.Log("the tokens are generated")
	var irc *v1alpha1.Heisenbridge
	keys := m.killOnceThere(&corev1.SecretList{}, is("irc-heisenbridge-keys"), func() { irc = m.heisenbridge("irc") }).(*corev1.Secret)
	t.Log("the registration is offered")
	m.killOnceThere(&corev1.SecretList{}, is("irc-heisenbridge-registration"), revive)
	t.Log("the revision is written")
	m.killOnceThere(&corev1.ConfigMapList{},
		func(name string) bool { return strings.HasPrefix(name, "chat-") && name != good }, revive)
	t.Log("Synapse is restarting")
	revive()
	m.await(s, "WaitingForPod")
	m.await(irc, "WaitingForSynapse")
	crash()
	t.Log("the token is being confirmed")
	m.steer(kubelet.Hold, "heisenbridge")
	confirming.AwaitRequest()
	require.NoError(t, env.Kill(stack.Pawl))
	assert.Zero(t, m.starts("irc-heisenbridge"))
	t.Log("the bridge is being started")
	m.killOnceThere(&corev1.SecretList{}, is("irc-heisenbridge-config"), revive)
	t.Log("the bridge is awaited, and gets ready with nobody watching")
	revive()
	m.await(irc, "WaitingForPod")
	require.NoError(t, env.Kill(stack.Pawl))
	m.steer(kubelet.Hold, "")
	m.must("kubectl", "-n", m.namespace, "rollout", "status", "deployment/irc-heisenbridge")
	t.Log("the ping is under way")
	revive()
	pinging.AwaitRequest()
	crash()

	m.settled(irc, s)
	assert.Equal(t, keys.Data, m.secretData(keys.Name))
	assert.Equal(t, starts+1, m.starts("chat"))
	assert.Equal(t, 1, m.starts("irc-heisenbridge"))
	assert.Zero(t, m.exits("irc-heisenbridge"))
	m.requirePing(irc, "irc")

	t.Log("the last good revision is coming back")
	bad := m.bridge("bad", withUsers(breaksSynapse))
	m.await(s, "RollingBack")
	crash()
	m.await(bad, "RegistrationRefused")
	m.settled(s)
	assert.Equal(t, starts+3, m.starts("chat"))

	t.Log("the bridge is being unregistered")
	m.steer(kubelet.Hold, "synapse")
	m.Delete(irc)
	m.await(s, "WaitingForPod")
	crash()
	require.True(t, m.Exists(irc))
	m.steer(kubelet.Hold, "")
	m.awaitGone(irc)
	assert.Equal(t, http.StatusUnauthorized, m.whoami(string(keys.Data["as_token"])))
	m.requirePing(incumbent, "incumbent")
	m.settled(s)
	assert.Equal(t, starts+4, m.starts("chat"))
	assert.Equal(t, "configmap/"+s.Status.Revision+"\nconfigmap/chat-pawl-has-data\n",
		m.must("kubectl", "get", "configmaps", "-n", m.namespace, "-o", "name"), "no revision is left behind")
}

func TestTokensSurviveEditsRestartsAndAKill(t *testing.T) {
	m := withMatrix(alone(t))
	s, irc := m.synapse(), m.heisenbridge("irc")
	m.settled(irc, s)
	tokens, starts := m.secretData("irc-heisenbridge-keys"), m.starts("chat")

	m.steer(kubelet.Hold, "heisenbridge")
	m.Patch(irc, `{"spec": {"verboseLevel": 2}}`)
	m.await(irc, "WaitingForPod")
	m.kill(stack.Pawl)
	m.steer(kubelet.Hold, "")
	m.revive()
	m.awaitReady(irc)
	m.restartPod("irc-heisenbridge")
	m.settled(irc, s)

	assert.Contains(t, m.podLogs(), "DEBUG:")
	assert.Equal(t, tokens, m.secretData("irc-heisenbridge-keys"))
	assert.Equal(t, starts, m.starts("chat"))
	m.requirePing(irc, "irc")

	before := m.writesByPawl(m.Tenant)
	m.kill(stack.Pawl)
	m.revive()
	m.letTriggerCatchUp()
	assert.Equal(t, before, m.writesByPawl(m.Tenant), "a restart of Pawl writes nothing")
}

func TestBridgeDeletedWhilePawlIsDownIsUnregistered(t *testing.T) {
	m := withMatrix(alone(t))
	s, first, second := m.synapse(), m.bridge("first"), m.bridge("second")
	m.settled(first, second, s)
	token := m.token(first)

	m.kill(stack.Pawl)
	m.Delete(first)
	m.steer(kubelet.Hold, "synapse")
	m.revive()
	assert.Contains(t, m.await(first, "WaitingForSynapse"), "has not restarted without the registration")
	m.await(s, "WaitingForPod")
	require.True(t, m.Exists(first), "the finalizer holds")
	m.steer(kubelet.Hold, "")
	m.awaitGone(first)
	m.restartPod("chat")
	assert.Equal(t, http.StatusUnauthorized, m.whoami(token))
	assert.Equal(t, http.StatusOK, m.whoami(m.token(second)))
	assert.Zero(t, m.exits("chat"))

	m.deleteAndWait(second)
	m.settled(s)
	text, _ := m.rendered(s)
	assert.Contains(t, text, "app_service_config_files: []\n")
}

func TestSigningKeyIsMadeOnceAndItsLossIsReported(t *testing.T) {
	m := withMatrix(alone(t))
	t.Cleanup(m.revive)
	var s *v1alpha1.Synapse
	keys := m.killOnceThere(&corev1.SecretList{}, is("chat-keys"), func() { s = m.synapse() }).(*corev1.Secret)
	assert.False(t, m.Exists(&appsv1.Deployment{ObjectMeta: m.meta("chat")}))
	m.revive()
	m.settled(s)
	require.Equal(t, keys.Data, m.secretData(keys.Name))
	keyID := "ed25519:" + strings.Fields(string(keys.Data["signing.key"]))[1]
	assert.Contains(t, m.publishedKeys(), keyID)

	m.Delete(keys)
	assert.Contains(t, m.await(s, "DataLost"), "Secret "+s.Status.Revision+" holds a copy")
	assert.False(t, m.Exists(&corev1.Secret{ObjectMeta: m.meta(keys.Name)}))
	m.restartPod("chat")
	assert.Contains(t, m.publishedKeys(), keyID, "the server runs on with its key")

	m.Create(&corev1.Secret{ObjectMeta: m.meta(keys.Name), Data: keys.Data})
	m.Patch(s, `{"spec": {"creationPolicy": "Adopt"}}`)
	m.settled(s)
	assert.Equal(t, 2, m.starts("chat"))
}

func (m matrix) publishedKeys() map[string]any {
	m.Helper()
	var published struct {
		Keys map[string]any `json:"verify_keys"`
	}
	require.NoError(m, m.client("").Call(m.Ctx, http.MethodGet, "/_matrix/key/v2/server", nil, &published))
	return published.Keys
}
