package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

func (m matrix) made() []string {
	return strings.Fields(
		m.must("kubectl", "get", "configmaps,secrets,services,serviceaccounts,pvc,deployments,rolebindings,pods",
			"-n", m.namespace, "-l", v1alpha1.LabelManaged, "-o", "name"))
}

func TestDeletingASynapseTakesItsBridgesAndRetainsItsData(t *testing.T) {
	m := withMatrix(parallel(t))
	s, irc, signal := m.synapse(), m.heisenbridge("irc"), m.signal("signal")
	m.settled(irc, signal, s)
	alice, keys, starts := m.user("alice"), m.publishedKeys(), m.starts("chat")

	m.Patch(signal, `{"metadata": {"annotations": {%q: "true"}}}`, v1alpha1.AnnotationProtectedDelete)
	m.Delete(s)
	m.awaitGone(irc)
	m.awaitMessage(s, "WaitingForBridges", "not gone yet: MautrixSignal signal.")
	m.Patch(signal, `{"metadata": {"annotations": null}}`)
	m.awaitGone(s)
	assert.False(t, m.Exists(signal))
	assert.Equal(t, starts, m.starts("chat"), "it is not restarted for their sake")
	assert.ElementsMatch(t, []string{
		"secret/chat-keys",
		"persistentvolumeclaim/chat",
		"secret/signal-mautrixsignal-keys",
		"persistentvolumeclaim/signal-mautrixsignal",
	}, m.made())
	assert.Empty(t, m.guarded(), "what is retained holds up no deletion")

	other := m.synapse(func(s *v1alpha1.Synapse) { s.Spec.Homeserver.Values.ServerName = "other.test" })
	m.await(other, "ServerNameChanged")
	m.deleteAndWait(other)

	signal = m.signal("signal",
		func(b *v1alpha1.MautrixSignal) { b.Spec.DeletionPolicy = v1alpha1.DeletionPolicyDelete })
	s = m.synapse(func(s *v1alpha1.Synapse) { s.Spec.DeletionPolicy = v1alpha1.DeletionPolicyDelete })
	m.awaitReady(signal, irc, s)
	assert.Equal(t, http.StatusOK, m.whoami(alice.Token))
	assert.Equal(t, keys, m.publishedKeys())
	m.deleteAndWait(s)
	m.eventually(func(t *assert.CollectT) { require.Empty(t, m.made()) })
}

func TestPodFollowsTheSpecAndDriftIsRepaired(t *testing.T) {
	m := withMatrix(parallel(t))
	m.Create(&storagev1.StorageClass{
		ObjectMeta:           metav1.ObjectMeta{Name: m.namespace},
		Provisioner:          "example.test/none",
		AllowVolumeExpansion: new(true),
	})
	s := m.synapse(func(s *v1alpha1.Synapse) {
		s.Spec.Resources = &corev1.ResourceRequirements{
			Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1024Mi")},
		}
		s.Spec.Storage = &v1alpha1.Storage{Size: new(resource.MustParse("1Gi")), StorageClassName: m.namespace}
	})
	deployment, volume := &appsv1.Deployment{
		ObjectMeta: m.meta("chat"),
	}, &corev1.PersistentVolumeClaim{
		ObjectMeta: m.meta("chat"),
	}
	container := func() corev1.Container {
		deployment = &appsv1.Deployment{ObjectMeta: m.meta("chat")}
		require.True(t, m.Exists(deployment))
		return deployment.Spec.Template.Spec.Containers[0]
	}
	m.settled(s)
	assert.Equal(t, "1Gi", new(container().Resources).Limits.Memory().String())

	m.Patch(s, `{"spec": {"resources": null, "storage": {"size": "2Gi"}}}`)
	m.settled(s)
	assert.Empty(t, container().Resources.Limits)
	require.True(t, m.Exists(volume))
	assert.Equal(t, "2Gi", volume.Spec.Resources.Requests.Storage().String())
	m.Patch(s, `{"spec": {"storage": {"size": "1Gi"}}}`)
	assert.Contains(t, m.await(s, "InvalidSpec"), "cannot shrink")

	// A new image never goes together with a new bridge, and is never rolled back.
	m.Patch(s, `{"spec": {"storage": null, "image": "example.test/absent:1"}}`)
	m.awaitMessage(s, "WaitingForPod", "cannot pull its image")
	b := m.bridge("b")
	m.await(b, "WaitingForSynapse")
	m.Patch(s, `{"spec": {"image": "matrixdotorg/synapse:next"}}`)
	m.settled(b, s)
	assert.Equal(t, 5, m.starts("chat"))

	for _, obj := range []client.Object{
		&corev1.Service{ObjectMeta: m.meta("chat")}, &corev1.Secret{ObjectMeta: m.meta(s.Status.Revision)}, &corev1.ConfigMap{ObjectMeta: m.meta(s.Status.Revision)},
		&corev1.Secret{ObjectMeta: m.meta("b-bridge-registration")}, &corev1.Secret{ObjectMeta: m.meta("b-bridge-config")},
	} {
		m.Delete(obj)
		m.eventually(func(t *assert.CollectT) {
			require.NoError(t, env.kube.Get(m.Ctx, client.ObjectKeyFromObject(obj), obj))
		})
	}
	m.settled(b, s)
	m.requirePing(b, "b")
	assert.Equal(t, 5, m.starts("chat"))

	// Kubernetes keeps a deleted claim while a pod uses it, so a restart would lose the data.
	m.Delete(volume)
	m.await(s, "StillDeleting")
	assert.Contains(t, m.awaitMessage(m.bridge("late"), "WaitingForSynapse", "It shows"), "StillDeleting")
	assert.Equal(t, 5, m.starts("chat"))
}

func TestWhatRunsOutlivesBadEditsAndLostKeys(t *testing.T) {
	m := withMatrix(parallel(t))
	s, b, irc := m.synapse(), m.bridge("b"), m.heisenbridge("irc")
	m.settled(b, irc, s)
	edit := m.command("", "kubectl", "patch", "-n", m.namespace, "heisenbridge/irc", "--type=merge",
		`-p={"spec": {"userPrefix": "other_"}}`)
	assert.Contains(t, edit.stderr, "spec.userPrefix cannot change once the bridge is registered")

	m.Patch(b, `{"spec": {"port": 9999, "id": "irc"}}`)
	m.await(b, "RegistrationRefused")
	m.requirePing(b, "b")

	m.Patch(s, `{"spec": {"resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}}}}`)
	assert.Contains(t, m.await(s, "KubernetesRefused"), "must be less than or equal to cpu limit")
	service := &corev1.Service{ObjectMeta: m.meta("chat")}
	m.Delete(service)
	m.eventually(func(t *assert.CollectT) { require.True(t, m.Exists(service)) })
	m.deleteAndWait(irc)

	m.Patch(&corev1.Secret{ObjectMeta: m.meta("chat-keys")}, `{"data": null}`)
	m.Patch(&corev1.Secret{ObjectMeta: m.meta("b-bridge-keys")}, `{"data": null}`)
	assert.Contains(t, m.await(s, "DataLost"), "is empty")
	m.await(b, "DataLost")
	assert.Empty(t, m.secretData("chat-keys"))
	assert.Empty(t, m.secretData("b-bridge-keys"))
}

func TestRetainedBridgeDataGetsNoNewKeys(t *testing.T) {
	m := withMatrix(parallel(t))
	signal := m.signal("signal")
	m.await(signal, "WaitingForSynapse")
	m.deleteAndWait(signal)
	m.Delete(&corev1.Secret{ObjectMeta: m.meta("signal-mautrixsignal-keys")})
	assert.Contains(t, m.await(m.signal("signal"), "DataLost"), "any volume of its")
}

func TestStrangersObjectsAreLeftAlone(t *testing.T) {
	m := withMatrix(parallel(t))
	theirs := &corev1.PersistentVolumeClaim{ObjectMeta: m.meta("chat"), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("20Gi")},
		},
	}}
	m.Create(theirs)
	s := m.synapse(func(s *v1alpha1.Synapse) { s.Spec.DeletionPolicy = v1alpha1.DeletionPolicyDelete })
	assert.Contains(t, m.await(s, "Conflict"), "PersistentVolumeClaim "+m.namespace+"/chat exists and is not ours")
	m.Patch(s, `{"spec": {"creationPolicy": "Adopt"}}`)
	assert.Contains(t, m.await(s, "DataLost"), "signing.key", "a volume with data gets no new key")

	m.Create(&corev1.Secret{
		ObjectMeta: m.meta("irc-heisenbridge-keys"),
		StringData: map[string]string{"theirs": "a value of theirs"},
	})
	m.await(m.heisenbridge("irc"), "Conflict")
	m.deleteAndWait(s)
	assert.True(t, m.Exists(theirs) && theirs.DeletionTimestamp == nil)
	assert.Equal(t, map[string][]byte{"theirs": []byte("a value of theirs")}, m.secretData("irc-heisenbridge-keys"))
}

func TestAnyUIDIsBoundOnlyWhereAllowed(t *testing.T) {
	m := withMatrix(alone(t))
	// This cluster has no security context constraints to fill in what a pod for OpenShift leaves out.
	m.must("kubectl", "label", "namespace", m.namespace, "pod-security.kubernetes.io/enforce-")
	s, b := m.synapse(func(s *v1alpha1.Synapse) { s.Spec.IsOpenshift = true }), m.bridge("b")
	check := func(allowed bool) {
		m.eventually(func(t *assert.CollectT) {
			for _, name := range []string{"chat", "b-bridge"} {
				deployment := &appsv1.Deployment{ObjectMeta: m.meta(name)}
				require.True(t, m.Exists(deployment))
				security := deployment.Spec.Template.Spec.SecurityContext
				require.Equal(t, allowed, m.Exists(&rbacv1.RoleBinding{ObjectMeta: m.meta(name + "-anyuid")}))
				require.Equal(t, allowed, security.RunAsUser != nil)
				require.Equal(t, allowed, security.SeccompProfile == nil)
			}
		})
	}
	assert.Contains(t, m.await(s, "Succeeded"), "--anyuid-namespaces does not list this namespace")
	check(false)
	m.restartPawl(stack.PawlProcess{Args: []string{"--anyuid-namespaces=other," + m.namespace}})
	check(true)
	m.restartPawl(stack.PawlProcess{})
	check(false)
	m.settled(b, s)
}
