package trigger

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.temporal.io/api/serviceerror"
	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/status"
)

// By this time a teardown that removed the finalizer has closed its run, and the caches agree about its record.
const afterVanishing = 3 * time.Second

// lookAtVanished deals with an object that is gone. If it went without its finalizer, its backup is still there, and
// a run has to end its access. The rest of what its record lists is reported, never acted on.
func (t *Trigger) lookAtVanished(ctx context.Context, ref object.Ref, state *tracked, now time.Time) (time.Time, error) {
	if state.vanishedAt.IsZero() {
		*state = tracked{vanishedAt: now}
	}
	if settled := state.vanishedAt.Add(afterVanishing); now.Before(settled) {
		return settled, nil
	}
	if backup := t.caches.backupOf(ref); backup != nil && !backup.restored {
		d, remembered := decide(need{reason: "it vanished without a teardown", cause: string(backup.UID)}, state.memory, now)
		err := t.carryOut(ctx, d, ref, func(signal, reason string) error {
			return t.wake(ctx, ref, "", signal, run.Wake{Reason: reason, Vanished: true})
		})
		if err == nil {
			state.memory = remembered
		}
		return d.lookAgainAt, err
	}
	record := t.caches.recordOf(ref)
	if record != nil && !state.orphaned {
		state.orphaned = true
		message := ref.String() + " vanished without a teardown, so what its record lists is still there. " +
			object.HowToReturn(ref) + ". Otherwise clean up by hand, and delete ConfigMap " + record.Namespace + "/" + record.Name
		slog.WarnContext(ctx, message, "object", ref.ID())
		t.events.Emit(ctx, &corev1.ConfigMap{ObjectMeta: record.ObjectMeta}, status.Event{Type: corev1.EventTypeWarning, Reason: "Orphaned", Message: message})
	}
	err := t.temporal.SignalWorkflow(ctx, ref.ID(), "", run.SignalWake, run.Wake{Reason: "it is gone"})
	if _, closed := errors.AsType[*serviceerror.NotFound](err); err != nil && !closed {
		return time.Time{}, err
	}
	t.reportUnclaimedState(ctx, ref)
	if ref.Kind == object.Automation.Name {
		t.caches.subjects.stop(ref.Name)
	}
	t.tracked.Delete(ref)
	t.caches.owners.Delete(ref)
	t.caches.dependants.set(ref, nil)
	return time.Time{}, nil
}

// orphans counts the records whose object is gone.
func (t *Trigger) orphans() float64 {
	var count float64
	for _, record := range t.caches.records.GetStore().List() {
		owner, err := object.ParseID(record.(*stub).owner)
		if err == nil && t.settings.Groups.Serves(owner.Kind) && lookUp(t.caches.objects[owner.Kind], owner) == nil {
			count++
		}
	}
	return count + t.caches.operatorOrphans()
}
