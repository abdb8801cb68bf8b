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
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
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

func TestLargeCopyThatAWebhookOverridesIsNeverReady(t *testing.T) {
	for kind, sample := range map[string]client.Object{"ConfigMap": &corev1.ConfigMap{}, "Secret": &corev1.Secret{}} {
		t.Run(kind, func(t *testing.T) {
			s := parallel(t)
			s.Namespace("one")
			sample.SetNamespace(s.NS("one"))
			sample.SetName("sample")
			var exempt atomic.Bool
			s.mutate(sample, strings.ToLower(kind)+"s", func(r *admissionv1.AdmissionRequest) string {
				if r.Name != "large" || exempt.Load() {
					return ""
				}
				return `[{"op": "add", "path": "/data/roots", "value": "b3RoZXJz"}]`
			})
			s.Set(s.owner, `additionalResources: {items: [{apiVersion: v1, kind: `+kind+`, metadata: {name: large}, `+
				`data: {empty: "", roots: `+strings.Repeat("cm9v", 15_000)+`}}]}`)
			for range 2 {
				s.awaitMessage(s.owner, kube.ReasonWriteIgnored, "/large, but has not stored data.roots")
			}
			exempt.Store(true)
			s.awaitReady(s.owner)
		})
	}
}

func TestCopyWhoseAccessAWebhookChangesIsNeverReady(t *testing.T) {
	for resource, c := range map[string]struct {
		sample             client.Object
		item, patch, field string
	}{
		"resourcequotas": {
			&corev1.ResourceQuota{},
			`apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: 0, cpu: 0.5, memory: 1024Mi}}`,
			`"path": "/spec/hard/pods", "value": "10"`, "spec.hard.pods",
		},
		"networkpolicies": {
			&networkingv1.NetworkPolicy{},
			`apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {egress: [{ports: [{port: 53}]}]}`,
			`"path": "/spec/ingress", "value": [{}]`, "spec.ingress",
		},
		"rolebindings": {
			&rbacv1.RoleBinding{RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"}},
			`apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: ClusterRole, name: view}, ` +
				`subjects: [{kind: Group, name: team}]`,
			`"path": "/subjects/-", "value": {"kind": "Group", "name": "others"}`, "subjects",
		},
	} {
		t.Run(resource, func(t *testing.T) {
			s := parallel(t)
			s.Namespace("one")
			c.sample.SetNamespace(s.NS("one"))
			c.sample.SetName("sample")
			var exempt atomic.Bool
			s.mutate(c.sample, resource, func(r *admissionv1.AdmissionRequest) string {
				if r.Name != "access" || exempt.Load() {
					return ""
				}
				return `[{"op": "add", ` + c.patch + `}]`
			})
			s.Set(s.owner, `additionalResources: {items: [{metadata: {name: access}, `+c.item+`}]}`)
			for range 2 {
				s.awaitMessage(s.owner, kube.ReasonWriteIgnored, "/access, but has not stored "+c.field+" as")
			}
			exempt.Store(true)
			s.awaitReady(s.owner)
		})
	}
}

func TestAppliedObjectWhoseAccessAWebhookChangesIsNeverReady(t *testing.T) {
	a := newAutomated(parallel(t))
	a.kubectl("create", "role", "policies", "-n", a.Tenant, "--verb=*", "--resource=networkpolicies")
	a.kubectl("create", "rolebinding", "policies", "-n", a.Tenant, "--role=policies",
		"--serviceaccount="+namespace+":"+a.Tenant)
	sample := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: a.Tenant, Name: "sample"}}
	var exempt atomic.Bool
	a.mutate(sample, "networkpolicies", func(*admissionv1.AdmissionRequest) string {
		if exempt.Load() {
			return ""
		}
		return `[{"op": "add", "path": "/spec/ingress", "value": [{}]}]`
	})
	const deny = `{name: deny, apply: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, ` +
		`metadata: {name: deny, namespace: TENANT}, spec: {policyTypes: [Ingress]}}}`
	a.automate(deny)
	for range 2 {
		a.awaitMessage(a.run, kube.ReasonWriteIgnored, "has not stored spec.ingress as")
	}
	exempt.Store(true)
	a.kubectl("delete", "networkpolicy", "deny", "-n", a.Tenant)
	a.awaitReady(a.run)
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
