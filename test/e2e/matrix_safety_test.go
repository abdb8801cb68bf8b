package e2e

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/matrix/postgres"
	"pawl.dev/pawl/internal/matrix/synapse"
	"pawl.dev/pawl/internal/matrix/workload"
)

// guarded returns the Secrets and claims that have Pawl's finalizer, as "<kind>/<name>".
func (m matrix) guarded() (guarded []string) {
	listed := m.must("kubectl", "get", "secrets,pvc", "-n", m.namespace,
		`-o=jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.finalizers}{"\n"}{end}`)
	for line := range strings.Lines(listed) {
		if strings.Contains(line, v1alpha1.FinalizerData) {
			guarded = append(guarded, strings.Fields(line)[0])
		}
	}
	return guarded
}

func (m matrix) protect(value string, objects ...v1alpha1.Object) {
	m.Helper()
	for _, obj := range objects {
		m.Patch(obj, `{"metadata": {"annotations": {%q: %q}}}`, v1alpha1.AnnotationProtectedDelete, value)
	}
}

func (m matrix) imageOf(name string) string {
	m.Helper()
	deployment := &appsv1.Deployment{ObjectMeta: m.meta(name)}
	require.True(m, m.Exists(deployment))
	return deployment.Spec.Template.Spec.Containers[0].Image
}

func (m matrix) itself() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.namespace}}
}

func TestSynapseComesBackWithItsBridgesAndKeepsItsImage(t *testing.T) {
	m := withMatrix(parallel(t))
	const older, olderBridge = "matrixdotorg/synapse:v1.100.0", "hif1/heisenbridge:1.14.0"
	s := m.synapse(func(s *v1alpha1.Synapse) { s.Spec.Image = older })
	irc := m.heisenbridge("irc", func(h *v1alpha1.Heisenbridge) { h.Spec.Image = olderBridge })
	unwanted := m.signal("unwanted")
	m.settled(irc, unwanted, s)
	alice, keys, token, starts := m.user("alice"), m.publishedKeys(), m.token(irc), m.starts("chat")

	t.Log("an image that the spec does not name stays, even if only the Deployment tells of it")
	for obj, name := range map[v1alpha1.Object]string{s: "chat-keys", irc: "irc-heisenbridge-keys"} {
		pinning := &corev1.Secret{ObjectMeta: m.meta(name)}
		m.Patch(pinning, `{"metadata": {"annotations": {%q: null}}}`, v1alpha1.AnnotationImage)
		m.Patch(obj, `{"spec": {"image": null}}`)
	}
	m.settled(irc, s)
	upgrade := conditionOf(s, v1alpha1.ConditionUpgradeAvailable)
	assert.Contains(t, upgrade, "True NewerDefault: It keeps the image "+older)
	assert.Contains(t, upgrade, synapse.DefaultImage)
	assert.Contains(t, conditionOf(irc, v1alpha1.ConditionUpgradeAvailable), "True NewerDefault")
	assert.Contains(t, conditionOf(unwanted, v1alpha1.ConditionUpgradeAvailable), "False NoNewerDefault")

	t.Log("a rescue restarts nothing")
	m.protect("true", s, irc)
	for _, obj := range []v1alpha1.Object{s, irc} {
		m.Delete(obj)
		m.await(obj, "DeletionProtected")
		m.must("pawl", append([]string{"restore"}, strings.Fields(m.ref(obj).Arguments())...)...)
		m.settled(irc, s)
	}
	assert.Equal(t, []int{starts, 1}, []int{m.starts("chat"), m.starts("irc-heisenbridge")})

	t.Log("a forced replace brings back the bridge that went with it, and not the one that a person deleted")
	m.Delete(unwanted)
	m.protect("false", s, irc)
	before := irc.UID
	manifest := m.must("kubectl", "get", "synapse/chat", "-n", m.namespace, "-o=yaml")
	replaced := m.command(manifest, "kubectl", "replace", "--force", "-f", "-")
	require.Zero(t, replaced.code, replaced.stderr)
	m.settled(irc, s)
	assert.NotEqual(t, before, irc.UID)
	assert.False(t, m.Exists(unwanted))
	assert.Equal(t, []string{older, olderBridge}, []string{m.imageOf("chat"), m.imageOf("irc-heisenbridge")})
	assert.Equal(t, []int{http.StatusOK, http.StatusOK}, []int{m.whoami(alice.Token), m.whoami(token)})
	assert.Equal(t, keys, m.publishedKeys())
	assert.Contains(t,
		m.must("kubectl", "get", "configmap", "-n", namespace, "pawl-record.synapse."+m.namespace+".chat",
			"-o=jsonpath={.data.deletedBridges}"),
		"null", "it does so once")
}

func TestProtectedDataOutlivesTheDeletionOfItsNamespace(t *testing.T) {
	m := withMatrix(parallel(t))
	s, signal := m.synapse(), m.signal("signal")
	m.awaitReady(signal, s)
	keys, bridgeKeys := m.secretData("chat-keys"), m.secretData("signal-mautrixsignal-keys")
	data := []string{
		"Secret/chat-keys", "Secret/signal-mautrixsignal-keys",
		"PersistentVolumeClaim/chat", "PersistentVolumeClaim/signal-mautrixsignal",
	}

	m.protect("true", s, signal)
	m.Delete(m.itself())
	m.awaitMessage(s, "DeletionProtected", "set persistentVolumeReclaimPolicy to Retain")
	m.awaitMessage(signal, "DeletionProtected", "Its namespace is being deleted")
	m.eventually(func(t *assert.CollectT) {
		require.Empty(t, m.must("kubectl", "get", "pods", "-n", m.namespace, "-o=name"))
		// Kubernetes has deleted each claim, and has taken its own finalizer off.
		finalizers := m.must("kubectl", "get", "pvc", "-n", m.namespace, "-o=jsonpath={..finalizers[*]}")
		require.Equal(t, []string{v1alpha1.FinalizerData, v1alpha1.FinalizerData}, strings.Fields(finalizers))
	})
	assert.NotZero(t, m.tryPawl("restore", "synapse/chat", "-n", m.namespace).code, "nothing can be created there")
	assert.ElementsMatch(t, data, m.guarded())
	assert.Equal(t, keys, m.secretData("chat-keys"))

	t.Log("once the protection is lifted the namespace goes, and the keys are in the archive")
	m.protect("false", s, signal)
	m.awaitGone(m.itself())
	assert.NotContains(t, m.must("kubectl", "get", "configmaps", "-n", namespace), m.namespace+".")
	m.Create(m.itself())
	m.must("pawl", "restore", "synapse/chat", "-n", m.namespace)
	m.must("pawl", "restore", "mautrixsignal/signal", "-n", m.namespace)
	m.awaitMessage(s, "DataLost", "create PersistentVolumeClaim "+m.namespace+"/chat on the old volume")
	m.awaitMessage(signal, "DataLost", "deleted together with its namespace")
	assert.Equal(t, keys, m.secretData("chat-keys"))
	assert.Equal(t, bridgeKeys, m.secretData("signal-mautrixsignal-keys"))
	spare := secret("pawl-keys.synapse." + m.namespace + ".chat")
	require.True(t, m.Exists(spare))
	assert.Equal(t, keys, spare.Data)
	assert.Empty(t, m.must("kubectl", "get", "pvc,deployments", "-n", m.namespace, "-o=name"), "nothing starts empty")

	t.Log("one goes on with its old volume, and the other is told to start without")
	m.Create(workload.Names{Namespace: m.namespace, Name: "chat"}.Volume(nil))
	m.Patch(s, `{"spec": {"creationPolicy": "Adopt"}}`)
	m.must("pawl", "confirm", "mautrixsignal/signal", "-n", m.namespace)
	m.awaitReady(signal, s)
	assert.Contains(t, m.publishedKeys(), "ed25519:"+strings.Fields(string(keys["signing.key"]))[1])
	assert.False(t, m.Exists(spare))
}

func TestNoFinalizerOutlastsItsOwner(t *testing.T) {
	m := withMatrix(parallel(t))
	released, vanished := m.signal("released"), m.signal("vanished")
	m.await(released, "WaitingForSynapse")
	m.await(vanished, "WaitingForSynapse")
	require.Len(t, m.guarded(), 4)

	m.protect("true", released)
	m.Delete(released)
	m.await(released, "DeletionProtected")
	m.must("pawl", "release", "mautrixsignal/released", "-n", m.namespace)
	assert.Len(t, m.guarded(), 2)

	m.Patch(vanished, `{"spec": {"suspend": true}}`)
	m.Delete(vanished)
	m.await(vanished, "Suspended")
	m.Patch(vanished, `{"metadata": {"finalizers": null}}`)
	m.eventually(func(t *assert.CollectT) { require.Empty(t, m.guarded()) })
	assert.Subset(t, m.made(),
		[]string{"secret/vanished-mautrixsignal-keys", "persistentvolumeclaim/vanished-mautrixsignal"})
}

// requireDatabaseFollowsProtection is for a Synapse whose cluster the fake operator runs.
func (f fakeOperator) requireDatabaseFollowsProtection(s *v1alpha1.Synapse) {
	claim := workload.Names{Namespace: f.namespace, Name: "chat-pgsql-1"}.Volume(nil)
	claim.Labels = map[string]string{"cnpg.io/cluster": "chat-pgsql"}
	if f.Kind == postgres.Crunchy.Kind {
		claim.Labels = map[string]string{"postgres-operator.crunchydata.com/cluster": "chat-pgsql"}
	}
	f.Create(claim)
	for _, protected := range []string{"true", "false"} {
		f.protect(protected, s)
		f.eventually(func(t *assert.CollectT) {
			finalizers := f.must("kubectl", "get", "-n", f.namespace, "pvc/"+claim.Name,
				f.Resource().GroupResource().String()+"/chat-pgsql", "-o=jsonpath={..finalizers[*]}")
			require.Equal(t, map[string]int{"true": 2}[protected], strings.Count(finalizers, v1alpha1.FinalizerData))
		})
	}
}

func TestNoStrangerClaimsAHeisenbridgeAndNoOldFileStaysMounted(t *testing.T) {
	m := withMatrix(parallel(t))
	s, claimed, unclaimed := m.synapse(), m.heisenbridge("irc"), m.heisenbridge("libera")
	b := m.bridge("b")
	m.settled(claimed, unclaimed, b, s)
	_, err := m.user("alice").AskVersion(m.Ctx, claimed.Status.BotUserID)
	require.NoError(t, err)

	files := func() []string { return slices.Sorted(maps.Keys(m.secretData("b-bridge-config"))) }
	m.Patch(b, `{"spec": {"config": {"fileName": "new.yaml"}, "args": ["-c", "/config/new.yaml", "--no-update"]}}`)
	m.awaitReady(b)
	assert.Equal(t, []string{"new.yaml", "registration.yaml"}, files())
	m.Patch(b, `{"spec": {"config": null}}`)
	m.eventually(func(t *assert.CollectT) { require.Equal(t, []string{"registration.yaml"}, files()) })

	m.Patch(s, `{"spec": {"homeserver": {"values": {"enableRegistration": true}}}}`)
	m.awaitMessage(unclaimed, "OwnerRequired", "set spec.owner")
	m.await(claimed, "OwnerRequired")
	assert.False(t, m.Exists(&appsv1.Deployment{ObjectMeta: m.meta("libera-heisenbridge")}))
	assert.True(t, m.Exists(&appsv1.Deployment{ObjectMeta: m.meta("irc-heisenbridge")}), "it has an owner")
	m.Patch(unclaimed, `{"spec": {"owner": "@alice:chat.test"}}`)
	m.awaitReady(unclaimed)
}
