package e2e

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/kubelet"
)

func TestUserTalksToHeisenbridgeWhicheverCameFirst(t *testing.T) {
	t.Parallel()
	for name, apply := range map[string]func(matrix) (*v1alpha1.Synapse, *v1alpha1.Heisenbridge){
		"Synapse first": func(m matrix) (*v1alpha1.Synapse, *v1alpha1.Heisenbridge) {
			s := m.synapse()
			m.awaitReady(s)
			return s, m.heisenbridge("irc")
		},
		"bridge first": func(m matrix) (*v1alpha1.Synapse, *v1alpha1.Heisenbridge) {
			irc := m.heisenbridge("irc")
			assert.Contains(m, m.await(irc, "WaitingForSynapse"), "does not exist")
			assert.NotEmpty(m, irc.Status.Registration)
			return m.synapse(), irc
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := withMatrix(parallel(t))
			s, irc := apply(m)
			m.awaitReady(irc, s)

			reply, err := m.user("alice").AskVersion(m.Ctx, irc.Status.BotUserID)
			require.NoError(t, err)
			assert.Equal(t, "heisenbridge v1.15.4", reply)
			assert.Zero(t, m.exits("irc-heisenbridge"))
			assert.NotContains(t, m.podLogs(), "outside host")
			assert.Subset(t, m.signalsTo(m.ref(irc).ID()), []string{
				"Synapse " + m.namespace + "/chat has confirmed the token",
				"Deployment " + m.namespace + "/irc-heisenbridge is ready",
			})
			assert.Contains(t, m.must("pawl", "describe", "heisenbridge/irc", "-n", m.namespace),
				"Ping it through Synapse")
			m.eventually(func(t *assert.CollectT) {
				listed := m.must("pawl", "runs", "-n", m.namespace, "-o", "name")
				require.Contains(t, listed, m.ref(s).ID())
				require.NotContains(t, listed, "tenant/")
			})
		})
	}
}

func TestBridgeGetsEveryMessageAfterSynapseRestartsOnSQLite(t *testing.T) {
	m := withMatrix(parallel(t))
	s, irc := m.synapse(), m.heisenbridge("irc")
	m.awaitReady(irc, s)
	alice := m.user("alice")
	_, err := alice.AskVersion(m.Ctx, irc.Status.BotUserID)
	require.NoError(t, err)

	m.restartPod("chat")
	m.awaitReady(irc, s)
	ctx, cancel := context.WithTimeout(m.Ctx, *longestWait)
	defer cancel()
	reply, err := alice.AskVersion(ctx, irc.Status.BotUserID)
	require.NoError(t, err)
	assert.Equal(t, "heisenbridge v1.15.4", reply)
	assert.Equal(t, 1, m.starts("irc-heisenbridge"))
}

func TestBridgesAddedTogetherCostOneRestartAndGoOneByOne(t *testing.T) {
	m := withMatrix(parallel(t))
	s := m.synapse()
	m.awaitReady(s)
	require.Equal(t, 1, m.starts("chat"))

	// They share a name with each other, and with their Synapse.
	signal, irc := m.signal("chat"), m.heisenbridge("chat")
	m.settled(irc, signal, s)
	assert.Equal(t, 2, m.starts("chat"))
	_, config := m.rendered(s)
	assert.Equal(t, []any{"/secrets/bridge-heisenbridge-chat.yaml", "/secrets/bridge-mautrixsignal-chat.yaml"},
		config["app_service_config_files"])
	deployment := &appsv1.Deployment{ObjectMeta: m.meta("chat")}
	require.True(t, m.Exists(deployment))
	for _, volume := range deployment.Spec.Template.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			assert.Equal(t, "chat", claim.ClaimName, "Synapse mounts no bridge's volume")
		}
	}

	before := m.writes()
	m.replay(irc, signal, s, irc, signal)
	assert.Equal(t, before, m.writes(), "the same events again write nothing")

	second := m.heisenbridge("libera")
	m.awaitReady(second, s)
	first := m.token(irc)
	require.Equal(t, http.StatusOK, m.whoami(first))
	m.deleteAndWait(irc)
	assert.Equal(t, http.StatusUnauthorized, m.whoami(first))
	assert.Equal(t, http.StatusOK, m.whoami(m.token(second)))
	m.requirePing(signal, "signal-chat")
	m.settled(s)
	assert.NotContains(t, m.secretData(s.Status.Revision), "bridge-heisenbridge-chat.yaml")
	assert.NotContains(t, m.must("kubectl", "get", "all,secrets,serviceaccounts", "-n", m.namespace, "-o", "name"),
		"chat-heisenbridge")
	assert.Equal(t, 4, m.starts("chat"))
	assert.Equal(t, 1, m.starts("chat-mautrixsignal"), "the other bridges run on")
}

func TestBridgeThatNeedsAPingToGetReadyGetsIt(t *testing.T) {
	m := withMatrix(parallel(t))
	m.synapse()
	signal := m.signal("signal")
	m.awaitReady(signal)
	service := &corev1.Service{ObjectMeta: m.meta("signal-mautrixsignal")}
	require.True(t, m.Exists(service))
	assert.True(t, service.Spec.PublishNotReadyAddresses)
	assert.Equal(t, 1, m.starts(service.Name))

	// The fake would exit on another pickle key.
	m.restartPod(service.Name)
	assert.Zero(t, m.exits(service.Name))
}

func TestBridgeThatSynapseCannotReachIsNotReady(t *testing.T) {
	m := withMatrix(parallel(t))
	m.steer(kubelet.Unreachable, "irc-heisenbridge")
	s, irc := m.synapse(), m.heisenbridge("irc")
	assert.Contains(t, m.await(irc, "M_CONNECTION_FAILED"), "cannot reach the bridge")
	m.awaitReady(s)

	m.steer(kubelet.Unreachable, "")
	m.awaitReady(irc)
	assert.Equal(t, 1, m.starts("chat"))
}

func TestBridgeStartsOnlyOnceASlowSynapseKnowsItsToken(t *testing.T) {
	m := withMatrix(parallel(t))
	s := m.synapse()
	m.awaitReady(s)
	m.steer(kubelet.Hold, "synapse")
	irc := m.heisenbridge("irc")
	m.eventually(func(t *assert.CollectT) { require.Equal(t, 2, m.starts("chat")) })
	m.await(s, "WaitingForPod")
	m.letTriggerCatchUp()
	assert.Contains(t, m.await(irc, "WaitingForSynapse"), "has not loaded it yet")
	assert.False(t, m.Exists(&appsv1.Deployment{ObjectMeta: m.meta("irc-heisenbridge")}))

	m.steer(kubelet.Hold, "")
	m.awaitReady(irc)
	assert.Equal(t, 1, m.starts("irc-heisenbridge"))
	assert.Zero(t, m.exits("irc-heisenbridge"))
}

func TestGenericBridgeRunsARealAppserviceWithNoCode(t *testing.T) {
	m := withMatrix(parallel(t))
	m.synapse()
	b := m.bridge("oftc", withUsers("@oftc_.*"), func(b *v1alpha1.Bridge) {
		b.Spec.Image, b.Spec.Port, b.Spec.Command, b.Spec.Config, b.Spec.ReadinessPath = "hif1/heisenbridge:1.15.4", 9000, nil, nil, ""
		b.Spec.Args = []string{"-c", "/config/registration.yaml", "-p", "9000", m.client("").URL}
	})
	m.awaitReady(b)
	reply, err := m.user("alice").AskVersion(m.Ctx, b.Status.BotUserID)
	require.NoError(t, err)
	assert.Contains(t, reply, "heisenbridge")
}
