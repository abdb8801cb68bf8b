package status_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func report(state run.State, changes ...string) status.Report {
	return status.Report{
		Target: step.Target{Generation: 3}, RunID: "run", Changes: changes, Wake: run.Wake{Fingerprint: "f"},
		Outcome: run.Outcome{State: state, Reason: string(state), Message: "because"},
	}
}

func TestKstatusReadsEachState(t *testing.T) {
	for state, want := range map[run.State]kstatus.Status{
		run.Ready: kstatus.CurrentStatus, run.Stalled: kstatus.FailedStatus, run.Cancelled: kstatus.FailedStatus,
		run.Working: kstatus.InProgressStatus, run.Waiting: kstatus.InProgressStatus, run.Retrying: kstatus.InProgressStatus,
		run.Suspended: kstatus.InProgressStatus,
	} {
		tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Generation: 3}}
		tenant.Status.RunStatus = status.Apply(v1alpha1.RunStatus{}, report(state), now)
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(tenant)
		require.NoError(t, err)
		result, err := kstatus.Compute(&unstructured.Unstructured{Object: content})
		require.NoError(t, err)
		assert.Equal(t, want, result.Status, state)
		require.Len(t, tenant.Status.Conditions, 3)
		for _, condition := range tenant.Status.Conditions {
			assert.EqualValues(t, 3, condition.ObservedGeneration)
		}
	}
}

func TestTheSameNewsChangesNothing(t *testing.T) {
	first := status.Apply(v1alpha1.RunStatus{}, report(run.Ready, "created x"), now)
	resync := report(run.Ready)
	resync.RunID = "later"
	for _, again := range []status.Report{report(run.Ready, "created x"), resync, report(run.Working)} {
		assert.Equal(t, first, status.Apply(first, again, now.Add(time.Hour)))
		_, worthAnEvent := status.EventFor(first, first, again.Outcome)
		assert.False(t, worthAnEvent)
	}
}

func TestEvents(t *testing.T) {
	ready := status.Apply(v1alpha1.RunStatus{}, report(run.Ready), now)
	for want, r := range map[status.Event]status.Report{
		{Type: "Normal", Reason: "Ready", Message: "because: created x, updated y"}: report(run.Ready, "created x", "updated y"),
		{Type: "Warning", Reason: "Retrying", Message: "because"}:                   report(run.Retrying),
		{Type: "Normal", Reason: "Waiting", Message: "because"}:                     report(run.Waiting),
	} {
		event, ok := status.EventFor(ready, status.Apply(ready, r, now), r.Outcome)
		assert.True(t, ok)
		assert.Equal(t, want, event)
	}
}

func TestSecondResyncWithTheSameChangeIsAWarning(t *testing.T) {
	var stored v1alpha1.RunStatus
	var reasons []string
	for i, change := range []string{"updated key a", "updated key b", "updated key b"} {
		r := report(run.Ready, change)
		r.Wake.Reason, r.RunID = run.Resync, fmt.Sprint(i)
		next := status.Apply(stored, r, now)
		event, _ := status.EventFor(stored, next, r.Outcome)
		stored, reasons = next, append(reasons, event.Reason)
	}
	assert.Equal(t, []string{"Ready", "Ready", run.ReasonRepairRepeats}, reasons)
}

func TestMessageIsBounded(t *testing.T) {
	long := report(run.Stalled)
	long.Outcome.Message = strings.Repeat("x", 1<<20)
	assert.Len(t, status.Ready(status.Apply(v1alpha1.RunStatus{}, long, now)).Message, 2000)
}
