package trigger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
)

// By this time a teardown that removed the finalizer has closed its run, and the caches agree about its record.
const afterVanishing = 3 * time.Second

// reconcileGone deals with an object that is gone. If it went without its finalizer, its backup is still there, and
// a run has to end its access. The rest of what its record lists is reported, and never acted on.
func (t *Trigger) reconcileGone(ctx context.Context, r *Request, state *objectState) (time.Time, error) {
	ref := r.Ref
	if state.goneSince.IsZero() {
		*state = objectState{goneSince: r.Now}
	}
	if settled := state.goneSince.Add(afterVanishing); r.Now.Before(settled) {
		return settled, nil
	}
	if backup, flags := t.backupOf(ref); backup != nil && !flags.wasRestored {
		vanished := Need{Reason: "it vanished without a teardown", Cause: string(backup.UID)}
		return t.act(ctx, r, vanished, state, func(ctx context.Context, name, reason string) error {
			return t.Signal(ctx, ref, "", name, run.Wake{Reason: reason, Vanished: true})
		})
	}
	if record := t.anyRecordOf(ref); record != nil && !state.orphanReported {
		state.orphanReported = true
		t.ReportOrphan(ctx, ref, &corev1.ConfigMap{ObjectMeta: record.ObjectMeta}, fmt.Sprintf(
			"%s vanished without a teardown, so what its record lists is still there. %s. Otherwise clean up by hand, "+
				"and delete ConfigMap %s/%s", ref, object.HowToRestore(ref), record.Namespace, record.Name))
	}
	err := t.Temporal.SignalWorkflow(ctx, ref.ID(), "", run.SignalWake, run.Wake{Reason: "it is gone"})
	if _, closed := errors.AsType[*serviceerror.NotFound](err); err != nil && !closed {
		return time.Time{}, err
	}
	for _, e := range t.extensions {
		if e.Gone != nil {
			e.Gone(ctx, ref)
		}
	}
	t.states.Delete(ref)
	t.memos.Delete(ref)
	return time.Time{}, nil
}

// ReportOrphan logs that a record has outlived its object, and records an event on the record.
func (t *Trigger) ReportOrphan(ctx context.Context, gone object.Ref, record client.Object, message string) {
	slog.WarnContext(ctx, message, "object", gone.ID())
	t.Events.Emit(ctx, record, status.Event{Type: corev1.EventTypeWarning, Reason: "Orphaned", Message: message})
}

// orphans counts the records that list an object which is gone.
func (t *Trigger) orphans() (count float64) {
	isGone := func(ref object.Ref) bool { return t.objects[ref.Kind].Find(ref) == nil }
	for _, users := range t.eachRecord {
		if slices.ContainsFunc(users, isGone) {
			count++
		}
	}
	return count
}
