package steps

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/engine/lifecycle"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
)

// asUntouched returns the input of a first pass, as if the trigger had found no trace of Pawl's work.
func (h byHand) asUntouched() step.Input {
	require.True(h, h.Exists(h.cluster))
	untouched := object.Untouched{Version: h.cluster.ResourceVersion, Tenant: h.cluster.Spec.TenantRef.Name}
	return step.Input{Target: step.Target{Ref: object.Cluster.Ref("", h.cluster.Name), Untouched: untouched}}
}

func (h byHand) begin(in step.Input) (lifecycle.Snapshot, []step.Change) {
	result, err := recorded(h.Lifecycle.BeginPass(h.Ctx, in))
	require.NoError(h, err)
	require.True(h, h.Exists(h.cluster))
	return result.Output.(lifecycle.Snapshot), result.Changes
}

func TestUntouchedObjectGetsItsFinalizerAndBackupInTwoWrites(t *testing.T) {
	h := newByHand(t)
	snapshot, _ := h.begin(h.asUntouched())
	assert.True(t, snapshot.Target.New)
	assert.Equal(t, []string{v1alpha1.Finalizer}, h.cluster.Finalizers)
	h.begin(h.input(false))
	assert.EqualValues(t, 2, h.kubeWrites.Load(), "the usual way finds nothing missing")
}

func TestUntouchedObjectThatWasEditedMeanwhileBeginsTheUsualWay(t *testing.T) {
	h := newByHand(t)
	in := h.asUntouched()
	h.Patch(h.cluster, `{"metadata": {"finalizers": ["example.com/other"]}, "spec": {"suspend": true}}`)
	snapshot, _ := h.begin(in)
	assert.Equal(t, object.Suspended, snapshot.Hold)
	assert.Equal(t, []string{"example.com/other"}, h.cluster.Finalizers)
	h.Patch(h.cluster, `{"metadata": {"finalizers": null}}`)
}

func TestUntouchedObjectTakesBackItsPredecessorsArchive(t *testing.T) {
	h := newByHand(t)
	manifest := h.cluster.DeepCopy()
	h.awaitReady(h.cluster)
	token := h.SecretValue(h.cluster.Name, "token")
	h.deleteAndWait(h.cluster)
	manifest.ResourceVersion, manifest.UID = "", ""
	h.cluster = manifest
	h.Create(h.cluster)

	snapshot, changes := h.begin(h.asUntouched())
	assert.False(t, snapshot.Target.New)
	assert.NotEmpty(t, changes)
	assert.Equal(t, token, h.SecretValue(h.cluster.Name, "token"))
}

func TestUntouchedObjectThatHasABackupIsNotNew(t *testing.T) {
	h := newByHand(t)
	h.makeAccount()
	h.Patch(h.cluster, `{"metadata": {"finalizers": null}}`)
	snapshot, _ := h.begin(h.asUntouched())
	assert.False(t, snapshot.Target.New)
	assert.Equal(t, []string{v1alpha1.Finalizer}, h.cluster.Finalizers)
}

func TestHostIsProbedOnceForAllNewReposAndAgainBeforeARepoCountsAsGone(t *testing.T) {
	h := newByHand(t)
	ensure := func(c *v1alpha1.Cluster) error {
		h.cluster = c
		snapshot, _ := h.begin(h.input(false))
		_, err := recorded(h.Onboarding.EnsureRepo(h.Ctx, step.Input{Target: snapshot.Target}))
		return err
	}
	first, second := h.cluster, h.Draft("second")
	second.Spec.GitRepoTemplate.APISecretRef = first.Spec.GitRepoTemplate.APISecretRef
	h.Create(second)
	require.NoError(t, ensure(first))
	require.NoError(t, ensure(second))
	isOther := func(request string) bool { return !strings.HasSuffix(request, "/version") }
	assert.Len(t, slices.DeleteFunc(h.gitProxy.Requests(), isOther), 1)

	noRoute := faults.Answer(http.StatusNotFound, `{"message": "no Route"}`, "Content-Type", "application/json")
	h.gitProxy.Always(http.MethodGet, "/", noRoute)
	assert.True(t, step.HasReason(ensure(first), "GitHostUnavailable"))
	h.gitProxy.Heal()
}
