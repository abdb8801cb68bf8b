package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

func TestStateFollowsWhatTheObjectAsksForNow(t *testing.T) {
	ready, stalled := run.Outcome{
		State:  run.Ready,
		Reason: "Succeeded",
	}, run.Outcome{
		State:  run.Stalled,
		Reason: "Conflict",
	}
	cancelled := run.Outcome{State: run.Cancelled, Reason: string(object.Cancelled)}
	asIs, edit := func(*v1alpha1.Cluster) {}, func(c *v1alpha1.Cluster) { c.Generation++ }
	cancel, replay := func(c *v1alpha1.Cluster) { object.Cancel(c) }, func(c *v1alpha1.Cluster) { object.RequestReplay(c, "now") }
	for name, c := range map[string]struct {
		reported run.Outcome
		then     func(*v1alpha1.Cluster)
		want     State
	}{
		"up to date":             {ready, asIs, StateReady},
		"new":                    {ready, func(c *v1alpha1.Cluster) { c.Status = v1alpha1.ClusterStatus{} }, StatePending},
		"edited":                 {ready, edit, StatePending},
		"replayed":               {ready, replay, StatePending},
		"at work":                {run.Outcome{State: run.Working, Reason: run.ReasonWorking}, asIs, StateProgressing},
		"retrying":               {run.Outcome{State: run.Retrying, Reason: "GitHostUnavailable"}, asIs, StateBlocked},
		"waiting":                {run.Outcome{State: run.Waiting, Reason: "WaitingForTenant"}, asIs, StateBlocked},
		"stalled":                {stalled, asIs, StateStalled},
		"stalled, then mended":   {stalled, edit, StatePending},
		"cancelled, not stalled": {cancelled, cancel, StateCancelled},
		"no longer cancelled":    {cancelled, replay, StatePending},
		"suspended just now":     {stalled, func(c *v1alpha1.Cluster) { c.Spec.Suspend = true }, StateSuspended},
	} {
		obj := &v1alpha1.Cluster{}
		obj.Generation = 1
		obj.Status.RunStatus = Apply(v1alpha1.RunStatus{},
			Report{Target: step.Target{Generation: 1}, Outcome: c.reported}, time.Now())
		c.then(obj)
		assert.Equal(t, c.want, StateOf(obj, object.Cluster.Ref("", "c")), name)
	}
}

func TestAConfirmedTeardownIsNoLongerStalled(t *testing.T) {
	ref := object.Cluster.Ref("", "c")
	obj := &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{
			Generation:        2,
			DeletionTimestamp: new(metav1.Now()),
			Finalizers:        []string{v1alpha1.Finalizer},
		},
	}
	held := run.Outcome{State: run.Stalled, Reason: string(object.TeardownHeld)}
	obj.Status.RunStatus = Apply(v1alpha1.RunStatus{}, Report{Target: step.Target{Generation: 2}, Outcome: held},
		time.Now())
	object.MarkTeardown(obj, false)
	assert.Equal(t, []any{StateStalled, true}, []any{StateOf(obj, ref), Answered(obj, ref)})
	object.ConfirmTeardown(obj)
	assert.Equal(t, []any{StatePending, false}, []any{StateOf(obj, ref), Answered(obj, ref)})
}
