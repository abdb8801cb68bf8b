package kube

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"pawl.dev/pawl/internal/core/step"
)

func deployment(image string) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "d"}}
	d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: image}}
	return d
}

func secretWith(keys map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, Data: bytesOf(keys)}
}

func TestApplyFallsSilentUnderAMutatingWebhook(t *testing.T) {
	server, c := newFakeServer()
	field := []string{"spec", "template", "spec", "containers"}
	server.webhook = func(obj *unstructured.Unstructured) {
		containers, _, _ := unstructured.NestedSlice(obj.Object, field...)
		injected := []any{containers[0], map[string]any{"name": "sidecar"}}
		require.NoError(t, unstructured.SetNestedSlice(obj.Object, injected, field...))
	}
	changes := func(image string) int {
		result, err := Owned{Client: c, Step: owner}.Apply(t.Context(), deployment(image))
		require.NoError(t, err)
		require.Len(t, result.Watched, 1)
		return len(result.Changes)
	}
	assert.Equal(t, []int{1, 0, 0, 0}, []int{changes("a"), changes("a"), changes("a"), changes("a")})
	assert.Equal(t, []string{"create", "update"}, server.writes, "one update shows that it makes no difference")

	drifted := []any{map[string]any{"name": "main", "image": "theirs"}, map[string]any{"name": "sidecar"}}
	require.NoError(t, unstructured.SetNestedSlice(server.objects["d"].Object, drifted, field...))
	assert.Equal(t, 1, changes("a"), "drift is repaired")
	assert.Equal(t, 1, changes("b"), "a new spec is written")
}

func TestPolicySaysWhichKeysOfASecretStay(t *testing.T) {
	for name, c := range map[string]struct {
		policy        Policy
		immutable     bool
		desired, left map[string]string
		writes        []string
	}{
		"a merge leaves other keys": {
			desired: map[string]string{"a": "1"}, left: map[string]string{"a": "1", "b": "2"},
		},
		"exact data removes them": {
			policy: Policy{ExactData: true}, desired: map[string]string{"a": "1"}, left: map[string]string{"a": "1"},
			writes: []string{"update"},
		},
		"and the last key too": {policy: Policy{ExactData: true}, writes: []string{"update"}},
		"immutable data is replaced": {
			policy: Policy{ExactData: true}, immutable: true, desired: map[string]string{"a": "1"},
			left: map[string]string{"a": "1"}, writes: []string{"delete", "create"},
		},
		"a new manifest removes them": {
			policy: Policy{Manifest: true}, desired: map[string]string{"a": "1"}, left: map[string]string{"a": "1"},
			writes: []string{"update"},
		},
	} {
		server, client := newFakeServer()
		owned, first := Owned{Client: client, Step: owner}, secretWith(map[string]string{"a": "1", "b": "2"})
		first.Immutable = &c.immutable
		_, err := owned.ApplyWith(t.Context(), c.policy, first)
		require.NoError(t, err, name)
		for range 2 {
			_, err = owned.ApplyWith(t.Context(), c.policy, secretWith(c.desired))
			require.NoError(t, err, name)
		}
		left, err := owned.Keys(t.Context(), secretWith(nil))
		require.NoError(t, err, name)
		assert.True(t, maps.Equal(left, c.left), "%s: %v", name, left)
		assert.Equal(t, append([]string{"create"}, c.writes...), server.writes, name)
	}
}

func TestAFenceCallsOffOnlyAWrite(t *testing.T) {
	server, c := newFakeServer()
	owned, fenced := Owned{Client: c, Step: owner}, Policy{Fence: func() error { return step.Superseded() }}
	_, err := owned.Apply(t.Context(), deployment("a"))
	require.NoError(t, err)
	_, err = owned.ApplyWith(t.Context(), fenced, deployment("a"))
	assert.NoError(t, err)
	_, err = owned.ApplyWith(t.Context(), fenced, deployment("b"))
	assert.Equal(t, step.Superseded(), err)
	assert.Equal(t, []string{"create"}, server.writes)
}

func TestAForeignObjectIsAConflictUnlessItIsAdopted(t *testing.T) {
	server, c := newFakeServer()
	require.NoError(t, server.Create(t.Context(), secretWith(map[string]string{"theirs": "1"})))
	owned, kept := Owned{Client: c, Step: owner}, secretWith(map[string]string{"ours": "2"})
	_, err := owned.Keep(t.Context(), kept, false)
	assert.True(t, step.HasReason(err, "Conflict"), err)

	owned.Adopt = true
	result, err := owned.Keep(t.Context(), kept, false)
	require.NoError(t, err)
	assert.Equal(t, "[updated Secret s (adopted)]", fmt.Sprint(result.Changes))
	assert.True(t, owned.Owns(kept))
	assert.Equal(t, bytesOf(map[string]string{"theirs": "1"}), kept.Data)
}

func TestAServerSideApplyHasAPreconditionAndIsValidYAML(t *testing.T) {
	const odd = "a\u0080b" // JSON allows this character as it is, and YAML does not.
	desired := named(corev1.SchemeGroupVersion.WithKind("ConfigMap"), "ns", "c")
	desired.Object["data"] = map[string]any{"key": odd}
	live := desired.DeepCopy()
	live.SetUID("u")
	live.SetResourceVersion("7")
	sent := func(live *unstructured.Unstructured, how ServerSide) string {
		body, err := Write{Policy: Policy{ServerSide: &how}, Desired: desired, Live: live}.body()
		require.NoError(t, err)
		var decoded corev1.ConfigMap
		require.NoError(t, yaml.Unmarshal(body, &decoded))
		assert.Equal(t, odd, decoded.Data["key"])
		return string(decoded.UID) + "/" + decoded.ResourceVersion
	}
	assert.Equal(t, "u/", sent(live, ServerSide{}))
	assert.Equal(t, "/7", sent(live, ServerSide{MetadataOnly: true}))
	assert.Equal(t, "/"+noObject, sent(nil, ServerSide{}))
	assert.Empty(t, desired.GetResourceVersion())
}
