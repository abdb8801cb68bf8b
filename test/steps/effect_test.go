package steps

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
)

// mutate installs a webhook in the namespace of sample, and waits until the API server calls it.
func (s *scene) mutate(sample client.Object, resource string, patch func(*admissionv1.AdmissionRequest) string) {
	var called atomic.Bool
	webhook := faults.Mutate(s, sample.GetNamespace(), resource, func(r *admissionv1.AdmissionRequest) string {
		called.Store(true)
		return patch(r)
	})
	s.Create(webhook)
	s.Cleanup(func() { s.Delete(webhook) })
	s.eventually(func(t *assert.CollectT) {
		require.NoError(t, env.kube.Create(s.Ctx, sample.DeepCopyObject().(client.Object), client.DryRunAll))
		require.True(t, called.Load())
	})
}

func TestCopyThatAWebhookOverridesIsNeverReady(t *testing.T) {
	s := parallel(t)
	s.Namespace("one")
	var overrides atomic.Bool
	s.mutate(
		&corev1.ConfigMap{ObjectMeta: s.In("one", "sample")},
		"configmaps",
		func(r *admissionv1.AdmissionRequest) string {
			switch {
			case r.Name != "limits":
				return ""
			case overrides.Load():
				return `[{"op": "add", "path": "/data/size", "value": "small"}]`
			}
			return `[{"op": "add", "path": "/data/injected", "value": "yes"}]`
		},
	)
	const spec = `additionalResources: {items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: limits}, data: {size: %s}}]}`
	s.Set(s.owner, fmt.Sprintf(spec, "small"))
	s.awaitReady(s.owner)

	overrides.Store(true)
	s.Set(s.owner, fmt.Sprintf(spec, "large"))
	for range 2 {
		message := s.await(s.owner, kube.ReasonWriteIgnored)
		assert.Contains(t, message, "ConfigMap "+s.NS("one")+"/limits, but has not stored data.size")
	}

	overrides.Store(false)
	s.awaitReady(s.owner)
	assert.Equal(t, "large", s.Data("one", "limits")["size"])
}

func TestOwnedObjectMayBeRewrittenByAWebhookButNotTurnedBack(t *testing.T) {
	s := parallel(t)
	s.Namespace("one")
	labels := map[string]string{"app": "main"}
	deployment := func(image string) *appsv1.Deployment {
		return &appsv1.Deployment{ObjectMeta: s.In("one", "main"), Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}},
			},
		}}
	}
	var frozen atomic.Bool
	s.mutate(deployment("sample"), "deployments", func(r *admissionv1.AdmissionRequest) string {
		source, d := r.Object.Raw, appsv1.Deployment{}
		if frozen.Load() && r.Operation == admissionv1.Update {
			source = r.OldObject.Raw
		}
		assert.NoError(t, json.Unmarshal(source, &d))
		containers := d.Spec.Template.Spec.Containers
		image := "mirror/" + strings.TrimPrefix(containers[len(containers)-1].Image, "mirror/")
		return `[{"op": "replace", "path": "/spec/template/spec/containers", "value": ` +
			`[{"name": "sidecar", "image": "proxy"}, {"name": "main", "image": "` + image + `"}]}]`
	})
	owned := kube.Owned{Client: s.activities.Lifecycle.Kube}
	owned.Step.Target.Ref = object.Synapse.Ref(s.NS("one"), "main")
	changes := func(image string) int {
		result, err := owned.Apply(s.Ctx, deployment(image))
		require.NoError(t, err)
		return len(result.Changes)
	}
	assert.Equal(t, []int{1, 0, 0, 1, 0}, []int{changes("a"), changes("a"), changes("a"), changes("b"), changes("b")})

	frozen.Store(true)
	for range 2 {
		_, err := owned.Apply(s.Ctx, deployment("c"))
		require.True(t, step.HasReason(err, kube.ReasonWriteIgnored), "%v", err)
		assert.ErrorContains(t, err, "has not stored spec.template.spec.containers[0].image")
	}
}
