package steps

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/engine/preview"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

const ofChat = `synapse: {name: chat}`

// restrictedNamespace creates a namespace that admits only restricted pods.
func (s *scene) restrictedNamespace() string {
	labels := map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
	s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Uniq("matrix"), Labels: labels}})
	return s.Uniq("matrix")
}

func (s *scene) synapse(home string) *v1alpha1.Synapse {
	chat := &v1alpha1.Synapse{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "chat"}}
	s.createWith(chat, `homeserver: {values: {serverName: chat.test}}`)
	return chat
}

func TestDryRunForetellsASynapseAndItsBridge(t *testing.T) {
	m := parallel(t)
	home, all := m.restrictedNamespace(), env.activities
	ctx := kube.WithOverlay(m.Ctx, kube.NewOverlay())
	kindsOf := func(obj v1alpha1.Object, steps ...step.Func) (kinds []string) {
		for _, do := range steps {
			target := step.Target{Ref: m.ref(obj), UID: obj.GetUID(), Generation: 1}
			result, err := recorded(do(ctx, step.Input{Target: target, DryRun: true}))
			require.NoError(t, err)
			require.Nil(t, result.Waiting)
			for _, change := range result.Changes {
				kinds = append(kinds, string(change.Action)+" "+strings.Fields(change.What)[0])
			}
		}
		return kinds
	}
	s, b, chat := all.Synapse, all.Bridge, m.synapse(home)
	roll := []step.Func{s.RollSynapse, s.AwaitSynapse, s.ConfirmSynapseTokens, s.SettleSynapse}
	assert.Equal(t,
		[]string{"create Secret", "create PersistentVolumeClaim", "create Service", "create ServiceAccount"},
		kindsOf(chat, s.CheckSynapseConfig, s.EnsureSynapseKeys, s.EnsureSynapseVolume, s.EnsureSynapseService))
	// The last two note on the claim where the data is, and tell later pods to expect it.
	assert.Equal(
		t,
		[]string{
			"create Secret",
			"create ConfigMap",
			"create Deployment",
			"update PersistentVolumeClaim",
			"create ConfigMap",
		},
		kindsOf(chat, roll...),
	)
	signal := &v1alpha1.MautrixSignal{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "signal"}}
	m.createWith(signal, ofChat)
	assert.Equal(t, []string{"create Secret", "create PersistentVolumeClaim", "create Service", "create Secret"},
		kindsOf(signal, b.EnsureBridgeKeys, b.EnsureBridgeVolume, b.OfferBridge))
	assert.Contains(t, kindsOf(chat, roll...), "update Deployment")
	assert.Equal(t, []string{"create ServiceAccount", "create Secret", "create Deployment"},
		kindsOf(signal, b.AwaitBridgeRegistration, b.StartBridge, b.AwaitBridge, b.PingBridge))
	assert.Empty(t, m.kubectl("get", "configmaps,secrets,services,serviceaccounts,pvc,deployments,rolebindings,pods",
		"-n", home, "-l", v1alpha1.LabelManaged, "-o", "name"))
	assert.NotContains(t, m.kubectl("get", "configmaps", "-n", namespace), home+".")
}

func TestPlanExtensionSeesTheOverlayAndCannotWrite(t *testing.T) {
	s := parallel(t)
	client := env.activities.Lifecycle.Kube
	account := func(name string) plan.Subject {
		return plan.Subject{Object: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1",
			"kind":       "ServiceAccount",
			"metadata":   map[string]any{"namespace": "default", "name": name},
		}}}
	}
	matched, unmatched := account(s.Uniq("matched")), account(s.Uniq("unmatched"))
	further := object.Ref{Kind: "Further", Name: "f"}
	extension := func(ctx context.Context, subject plan.Subject) ([]plan.Section, error) {
		if subject.Ref() != matched.Ref() {
			return nil, nil
		}
		found, err := client.Get(ctx, unmatched.Ref(), &corev1.ServiceAccount{})
		assert.True(t, found, err)
		actor, _ := client.As("")
		labels := map[string]any{"labels": map[string]any{s.Tenant: "written"}}
		return []plan.Section{{Object: further}}, actor.PatchMetadata(ctx, kube.Namespaces, "", "default", labels)
	}

	key, err := preview.Key(s.Ctx, client, namespace)
	require.NoError(t, err)
	request, err := key.SealRequest(plan.Request{Subjects: []plan.Subject{matched, unmatched}})
	require.NoError(t, err)
	extensions := []preview.Extension{extension}
	planner := preview.Activities{Kube: client, Settings: settings.Default(), Extensions: extensions}
	result, err := recorded(planner.MakePlan(s.Ctx, request))
	require.NoError(t, err)
	planned, err := key.OpenAnswer(result.Output.([]byte), request)
	require.NoError(t, err)

	assert.Equal(t, strings.Join([]string{
		matched.Ref().String(),
		"  Apply it",
		"    + create " + matched.Ref().String(),
		"  error: cannot update Namespace default: a step tried to write during a plan",
		"",
		"Further f: no changes",
		"",
		"Skipped " + unmatched.Ref().String() + ": Pawl has no steps for it.",
		"1 to create, 0 to update, 0 to delete. 1 problem: the steps that depend on it are not shown.",
		"",
	}, "\n"), planned.Text(false))
	target := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	require.True(t, s.Exists(target))
	assert.NotContains(t, target.Labels, s.Tenant)
}
