package trigger

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
)

// After a worker is killed, the workflow task that it held is retried this soon. A live worker renews a task after
// 2.4 seconds, so the rest is the time that its calls to Temporal may take.
const workflowTaskTimeout = 5 * time.Second

// Signal signals an object's run, and starts one if none is open.
func (t *Trigger) Signal(ctx context.Context, ref object.Ref, tenant, signal string, wake run.Wake) error {
	wake.At, wake.Settings = time.Now(), t.settingsDigest
	woken, err := t.Temporal.SignalWithStartWorkflow(ctx, ref.ID(), signal, wake, client.StartWorkflowOptions{
		TaskQueue:             t.Settings.TaskQueue,
		WorkflowTaskTimeout:   workflowTaskTimeout,
		StaticSummary:         ref.String() + ": " + wake.Reason,
		Memo:                  map[string]any{run.MemoReason: wake.Reason},
		TypedSearchAttributes: run.AttributesOf(ref, tenant),
	}, ref.Kind, run.Request{Object: ref})
	if err != nil {
		return t.ExplainTemporal(err)
	}
	t.wakes.WithLabelValues(ref.Kind).Inc()
	slog.InfoContext(ctx, "Woke", "object", ref.ID(), "run", woken.GetRunID(), "reason", wake.Reason)
	return nil
}

// isOpen also reports a run that has failed with no word in the status, as after a panic.
func (t *Trigger) isOpen(ctx context.Context, r *Request) (bool, error) {
	latest, err := t.Temporal.DescribeWorkflow(ctx, r.Ref.ID(), "")
	if _, missing := errors.AsType[*serviceerror.NotFound](err); missing {
		return false, nil
	}
	if err != nil {
		return false, t.ExplainTemporal(err)
	}
	failed := latest.Status == enums.WORKFLOW_EXECUTION_STATUS_FAILED
	if failed && r.Object != nil && !status.Stalled(*r.Ref.StatusOf(r.Object)) {
		t.Events.Emit(ctx, r.Object, status.Event{
			Type: corev1.EventTypeWarning, Reason: "RunFailed", Message: "Run " + latest.WorkflowExecution.RunID +
				" failed before it could report, and a new run takes over. The worker's log has the cause",
		})
	}
	return latest.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, nil
}

// Checks that find a run open are limited to this rate.
const openChecksPerSecond, openChecksBurst = 5, 200

// rechecks spares a Temporal that is behind: in a burst, thousands of runs are open and only wait their turn.
// A check that finds a run lost is free, so all runs come back at full speed after the loss of Temporal's database.
type rechecks struct{ limiter *rate.Limiter }

func newRechecks() rechecks { return rechecks{rate.NewLimiter(openChecksPerSecond, openChecksBurst)} }

// findsLost reports whether a run is lost. It skips an early check while too many checks have found their runs open.
func (r rechecks) findsLost(d decision, isOpen func() (bool, error)) (bool, error) {
	if d.early && r.limiter.Tokens() < 1 {
		return false, nil
	}
	open, err := isOpen()
	if open {
		r.limiter.Allow()
	}
	return !open && err == nil, err
}
