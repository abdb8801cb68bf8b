package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/api/serviceerror"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/kinds"
)

// ReconcileTimeout bounds the calls that the trigger makes for one object.
const ReconcileTimeout = 5 * time.Second

// objectState is what one reconciliation of an object keeps for the next.
type objectState struct {
	signalState
	// failing is set once a failure to wake the object has been reported.
	failing bool
	// goneSince is when the object was first found missing. orphanReported is set once its record was reported.
	goneSince      time.Time
	orphanReported bool
	// patientSince is when its inputs began to ask for patience.
	patientSince time.Time
	// requests sums up what a person has last asked of the object, beside its spec.
	requests string
	// resumes is how many pauses had ended at the last reconciliation.
	resumes int64
	// inBatch is set while its resync is a check in a batch.
	inBatch bool
	// toldAt is in Unix nanoseconds. The edits of its inputs until then are in a history, or have needed no run.
	toldAt int64
}

func (t *Trigger) reconcileNext(ctx context.Context) {
	ref, ended := t.queue.Get()
	if ended {
		return
	}
	defer t.queue.Done(ref)
	defer t.Informers.watchdog.watch(ref.String())()
	stored, _ := t.states.LoadOrStore(ref, &objectState{})
	state := stored.(*objectState)
	if t.Paused() {
		t.backlog.remove(ref)
		return
	}
	if resumes := t.resumes.Load(); resumes != state.resumes {
		state.resumes, state.resumed = resumes, true
	}

	again, err := t.reconcileOrFail(ctx, ref, state)
	if err != nil {
		if ctx.Err() == nil && !state.failing {
			t.reportFailure(ctx, ref, err)
		}
		state.failing = true
		t.backlog.add(ref, time.Now())
		t.queue.AddRateLimited(ref)
		return
	}
	state.failing = false
	t.backlog.remove(ref)
	t.queue.Forget(ref)
	if !again.IsZero() {
		t.queue.AddAfter(ref, time.Until(again))
	}
}

// reconcile wakes a workflow if it needs a run. It returns when to reconcile again even if nothing changes.
func (t *Trigger) reconcile(ctx context.Context, ref object.Ref, state *objectState) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, ReconcileTimeout)
	defer cancel()
	cached := t.objects[ref.Kind].Find(ref)
	r := &Request{Ref: ref, Now: time.Now(), trigger: t, state: state}
	r.Object, _ = cached.(v1alpha1.Object)
	r.View = kind.NewView(store{t, r}, t.Settings)
	defer func() {
		t.resyncs.set(ref, r.member, r.Now)
		// A new dependency may have changed between its read and now, when the graph did not list it yet.
		if t.graph.Set(ref, r.View.Reads()) {
			t.Enqueue(ref)
		}
	}()

	for _, e := range t.extensions {
		if needOf := e.Standalone[ref]; needOf != nil {
			n, notBefore := needOf(r.View, r.Now)
			if r.Now.Before(notBefore) {
				return notBefore, nil
			}
			return t.act(ctx, r, n, state, r.signal)
		}
	}
	if cached == nil {
		return t.reconcileGone(ctx, r, state)
	}
	if !state.goneSince.IsZero() {
		*state = objectState{resumes: state.resumes}
	}
	if r.Object == nil || status.TornDown(r.Object, ref) {
		return time.Time{}, nil
	}
	return t.reconcileAlone(ctx, r, state)
}

func (t *Trigger) reconcileObject(ctx context.Context, r *Request, state *objectState) (time.Time, error) {
	t.gatherInputs(r, state)
	t.dependOnOwned(r)
	for _, e := range t.extensions {
		if e.Prepare != nil {
			if err := e.Prepare(ctx, r); err != nil {
				return time.Time{}, err
			}
		}
	}
	if r.Now.Before(r.notBefore) {
		return r.notBefore, nil
	}
	r.fingerprint = fingerprintOf(r.Object, r.Ref, r.Inputs, t.Settings)
	if requests := r.fingerprint.requests(r.Object); requests != state.requests {
		// A deletion, a hold or a replay waits for no pause, and interrupts any pass.
		state.requests, state.pace = requests, pace{}
		t.repairs.forget(r.Ref)
	}
	r.fight = cmp.Or(t.repairs.fightOf(r.Ref, r.Now), r.fightAtResyncs(state.resyncPeriod))
	n, err := t.needOf(ctx, r)
	if err != nil {
		return time.Time{}, err
	}
	r.need = n
	again, err := t.act(ctx, r, n, state, r.signal)
	if err == nil && n.Cause == state.signalled && !state.pace.withheld {
		r.markTold()
	}
	again = earlier(earlier(again, r.fight.until), nextDeadline(r.Inputs.Deadlines, r.Now))
	for _, e := range t.extensions {
		if e.Finish != nil && err == nil {
			var next time.Time
			next, err = e.Finish(ctx, r, n)
			again = earlier(again, next)
		}
	}
	return again, err
}

// gatherInputs calls the kind's Inputs, drops those that a hold or a teardown ignores, and schedules the next resync.
func (t *Trigger) gatherInputs(r *Request, state *objectState) {
	k := kinds.Named(r.Ref.Kind)
	r.Inputs = k.Inputs(r.Object, r.View)
	if at := r.Ref.StatusOf(r.Object).RenewAt; at != nil {
		r.Inputs.Deadlines = append(r.Inputs.Deadlines, kind.Deadline{At: at.Time, Reason: "a renewal is due"})
	}
	hold, _ := object.HoldOn(r.Object, r.Ref, t.Settings.ProtectByDefault)
	r.Held = hold != "" && !r.Inputs.Serving
	if r.Held {
		r.Inputs, r.notBefore, state.resyncAt = heldInputs(k, r), time.Time{}, time.Time{}
	} else {
		scheduleResync(r, state, *cmp.Or(r.Inputs.Resync, &t.Settings.Resync))
	}
	if k.Expiries != nil {
		r.Inputs.Deadlines = append(r.Inputs.Deadlines, k.Expiries(r.Object)...)
	}
	if object.Deleting(r.Object) && !r.Held && !r.Inputs.Serving {
		r.Inputs.Deadlines = nil
	}
	if r.Inputs.Patience == 0 {
		state.patientSince = time.Time{}
		return
	}
	state.patientSince = cmp.Or(state.patientSince, r.Now)
	r.postpone(state.patientSince.Add(r.Inputs.Patience))
}

// scheduleResync leaves a Ready object to a batch. Any other needs a real run, with all that only the trigger knows.
func scheduleResync(r *Request, state *objectState, period time.Duration) {
	wasInBatch, samePeriod := state.inBatch, period == state.resyncPeriod
	state.inBatch = period > 0 && status.Ready(*r.Ref.StatusOf(r.Object)).Reason == run.ReasonSucceeded
	state.resyncPeriod = period
	switch {
	case state.inBatch:
		state.resyncAt = time.Time{}
		r.member = member{
			BatchObject: run.BatchObject{Ref: r.Ref, Tenant: r.tenant(), ListVersion: r.listVersion()},
			period:      period, slot: slotOf(r.Object, period), firstAt: firstResync(r.Object, period),
		}
	case wasInBatch: // It has only just had a run, which its batch may have started a little before its slot.
		state.resyncAt = nextResync(r.Object, period, r.Now.Add(period/2))
	case state.resyncAt.IsZero() || !samePeriod:
		state.resyncAt = nextResync(r.Object, period, r.Now)
	}
}

// heldInputs returns the one input of an object on hold: whether its controller's teardowns were confirmed.
func heldInputs(k kind.Kind, r *Request) (in kind.Inputs) {
	if k.Controller == nil || !object.IsTeardownHeld(r.Object) {
		return in
	}
	ref := k.Controller(r.Object)
	if controller := r.View.Get(ref); controller != nil && object.IsTeardownConfirmed(controller) {
		in.Add("the teardowns of its "+ref.Kind+" were confirmed", v1alpha1.TeardownConfirmed)
	}
	return in
}

// sender sends the signal of that name to an object's workflow.
type sender func(ctx context.Context, name, reason string) error

// act decides about a need, and sends the signal that follows. It returns when to reconcile again.
func (t *Trigger) act(ctx context.Context, r *Request, n Need, state *objectState, send sender) (time.Time, error) {
	var err error
	d, remembered := decide(n, state.signalState, r.Now)
	r.unsettled = cmp.Or(r.fight.outcome(), remembered.pace.unsettled(n))
	switch d.action {
	case doNothing:
	case nudge:
		err = send(ctx, run.SignalNudge, d.reason)
	case signal:
		err = send(ctx, run.SignalWake, d.reason)
	case ensureOpen:
		var lost bool
		lost, err = t.rechecks.findsLost(d, func() (bool, error) { return t.isOpen(ctx, r) })
		if lost {
			err = send(ctx, run.SignalWake, d.reason)
		}
	}
	if err != nil {
		return d.requeueAt, err
	}
	state.signalState = remembered
	if d.isNew && n.Drift && n.Damage != (Damage{}) {
		t.NoteDamage(r.Ref, n.Damage)
	}
	return d.requeueAt, nil
}

// reportFailure logs the error and records an event, because without a run nothing writes the status.
func (t *Trigger) reportFailure(ctx context.Context, ref object.Ref, err error) {
	slog.ErrorContext(ctx, "Cannot start a run, and will keep trying", "object", ref.ID(), "error", err)
	if obj, ok := t.objects[ref.Kind].Find(ref).(v1alpha1.Object); ok {
		ctx, cancel := context.WithTimeout(ctx, ReconcileTimeout)
		defer cancel()
		event := status.Event{Type: corev1.EventTypeWarning, Reason: "CannotStartRun", Message: err.Error()}
		t.Events.Emit(ctx, obj, event)
	}
}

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
	err := t.Temporal.SignalWorkflow(ctx, ref.ID(), "", run.SignalWake, run.Wake{Reason: "it is gone", At: r.Now})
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
	t.repairs.forget(ref)
	t.journal.drop(ref, "")
	return time.Time{}, nil
}

// ReportOrphan logs that a record has outlived its object, and records an event on the record.
func (t *Trigger) ReportOrphan(ctx context.Context, gone object.Ref, record client.Object, message string) {
	slog.WarnContext(ctx, message, "object", gone.ID())
	t.Events.Emit(ctx, record, status.Event{Type: corev1.EventTypeWarning, Reason: "Orphaned", Message: message})
}
