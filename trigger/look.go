package trigger

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/status"
)

const (
	lookTimeout = 5 * time.Second
	// Changes that come together, as from one `kubectl apply`, make one signal.
	settleTime = 50 * time.Millisecond
)

// tracked is what the looks at one object keep for the next.
type tracked struct {
	memory
	recounting recounting
	// failing is set once a failure to wake the object has been reported.
	failing    bool
	vanishedAt time.Time
	orphaned   bool
	// askedAt is since when an Operator has been without a verdict.
	askedAt time.Time
	// pauses is how many had ended at the last look.
	pauses int64
}

func (t *Trigger) lookSoon(ref object.Ref, delay time.Duration) {
	t.backlog.add(ref, time.Now().Add(delay))
	t.queue.AddAfter(ref, delay)
}

func (t *Trigger) lookAtNext(ctx context.Context) bool {
	ref, ended := t.queue.Get()
	if ended {
		return false
	}
	defer t.queue.Done(ref)
	lookCtx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()

	stored, _ := t.tracked.LoadOrStore(ref, &tracked{})
	state := stored.(*tracked)
	if t.caches.pause.holds() {
		t.backlog.remove(ref)
		return true
	}
	if ends := t.caches.pause.ends.Load(); ends != state.pauses {
		state.pauses, state.resumed = ends, true
	}
	var again time.Time
	var err error
	obj, exists := lookUp(t.caches.objects[ref.Kind], ref).(v1alpha1.Object)
	switch {
	case exists:
		again, err = t.look(lookCtx, ref, obj, state, time.Now())
	case ref == object.TheResolution:
		again, err = t.lookAtResolution(lookCtx, state, time.Now())
	default:
		again, err = t.lookAtVanished(lookCtx, ref, state, time.Now())
	}
	if err != nil {
		if ctx.Err() == nil && !state.failing {
			t.reportFailure(ctx, ref, obj, err)
		}
		state.failing = true
		t.backlog.add(ref, time.Now())
		t.queue.AddRateLimited(ref)
		return true
	}
	state.failing = false
	t.backlog.remove(ref)
	t.queue.Forget(ref)
	if !again.IsZero() {
		t.queue.AddAfter(ref, time.Until(again))
	}
	return true
}

// look wakes the object if it needs a run, and returns when to look again even if nothing changes.
func (t *Trigger) look(ctx context.Context, ref object.Ref, obj v1alpha1.Object, state *tracked, now time.Time) (time.Time, error) {
	if !state.vanishedAt.IsZero() {
		*state = tracked{pauses: state.pauses}
	}
	if object.Released(obj) {
		return time.Time{}, nil
	}
	i, held := t.interestsNow(ref, obj, state, now)
	if now.Before(i.notBefore) {
		return i.notBefore, nil
	}
	inputs := fingerprintOf(obj, ref, i, t.settings, t.caches.newsOf)
	o, keepsCopies := t.caches.ownerOf(ref, obj)
	if keepsCopies && !held && t.caches.isAtWork(ref, obj) {
		if until := t.caches.awaitKinds(o, now); !until.IsZero() {
			return until, nil
		}
		inputs = append(inputs, t.caches.partsOf(o)...)
	}
	if home, _ := t.caches.namespace(ref.Namespace); home.Tenant != nil {
		i.tenant = home.Tenant.Name
	}
	switch obj := obj.(type) {
	case *v1alpha1.AutomationRun:
		i.tenant = t.caches.tenantOfRun(obj)
	case *v1alpha1.Automation:
		runs, err := t.dispatch(ctx, obj, held)
		if err != nil {
			return time.Time{}, err
		}
		inputs = append(inputs, runs...)
	}
	wake := func(signal, reason string) error {
		return t.wake(ctx, ref, i.tenant, signal, run.Wake{Reason: reason, Fingerprint: inputs.String(), ClustersSeen: t.caches.clustersSeen(ref)})
	}
	n, err := t.needOf(ctx, ref, obj, inputs, i, now)
	if err != nil {
		return time.Time{}, err
	}
	d, remembered := decide(n, state.memory, now)
	if err := t.carryOut(ctx, d, ref, wake); err != nil {
		return time.Time{}, err
	}
	state.memory = remembered
	again := earlier(d.lookAgainAt, i.allDeadlines().next(now))
	if !keepsCopies || n.cause != "" {
		state.recounting = recounting{}
		return again, nil
	}
	recountAt, err := t.recount(o, &state.recounting, wake, now)
	return earlier(again, recountAt), err
}

// interestsNow leaves out what can make no difference as things are, and sets the time of the next resync.
func (t *Trigger) interestsNow(ref object.Ref, obj v1alpha1.Object, state *tracked, now time.Time) (_ interests, held bool) {
	filled, inherited := t.caches.withTemplates(obj)
	i := interestsOf(ref, filled, t.settings)
	if o, ok := obj.(*v1alpha1.Operator); ok {
		i = t.caches.operatorInterests(o, state, now)
	}
	if catalog, ok := obj.(*v1alpha1.Catalog); ok {
		i.parts = t.caches.lostCatalogRecord(catalog)
	}
	if t.caches.dependants.set(ref, t.caches.dependenciesOf(ref, obj, i)) {
		t.caches.changed(ref)
	}
	i.inputs = append(i.inputs, t.caches.serving(ref)...)
	serves := t.caches.servesDeleted(ref, obj)
	if !object.Deleting(obj) || serves {
		i.parts = append(i.parts, inherited...)
	}
	if ref.Kind == object.Tenant.Name || ref != ref.Whole() && object.Deleting(obj) {
		i.parts = append(i.parts, t.caches.membersOf(ref))
	}
	if hold, _ := object.HoldOn(obj, ref, t.settings.ProtectByDefault); hold != "" && !serves {
		state.resyncAt = time.Time{}
		return interests{tenant: i.tenant, parts: t.caches.confirmationOf(obj), expiries: i.expiries}, true
	}
	if period := *cmp.Or(i.resync, &t.settings.Resync); state.resyncAt.IsZero() || period != state.resyncPeriod {
		state.resyncAt, state.resyncPeriod = nextResync(obj, period, now), period
	}
	// The deadlines of a Tenant's own run concern its repo, which a deleted Tenant no longer serves.
	if object.Deleting(obj) && (!serves || ref.Kind == object.Tenant.Name) {
		i.deadlines, i.expiries = nil, nil
	}
	return i, false
}

func (t *Trigger) carryOut(ctx context.Context, d decision, ref object.Ref, wake func(signal, reason string) error) error {
	switch d.action {
	case doNothing:
		return nil
	case nudge:
		return wake(run.SignalNudge, d.reason)
	case ensureOpen:
		if lost, err := t.rechecks.findsLost(d, func() (bool, error) { return t.isOpen(ctx, ref) }); !lost {
			return err
		}
	}
	return wake(run.SignalWake, d.reason)
}

// reportFailure also tells those who only have kubectl: without a run, nothing writes the status.
func (t *Trigger) reportFailure(ctx context.Context, ref object.Ref, obj v1alpha1.Object, err error) {
	slog.ErrorContext(ctx, "Cannot start a run, and will keep trying", "object", ref.ID(), "error", err)
	if obj != nil {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		t.events.Emit(ctx, obj, status.Event{Type: corev1.EventTypeWarning, Reason: "CannotStartRun", Message: err.Error()})
	}
}
