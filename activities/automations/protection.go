package automations

import (
	"context"
	"slices"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// returnsWithin is how long a run waits before it looks again for an object that went without a teardown.
const returnsWithin = 3 * time.Second

// matchesOwnKind reports whether the run's object is of a kind that Pawl tears down.
func (j *job) matchesOwnKind() bool {
	matched := j.run.Spec.Object
	matches := func(kind object.Kind) bool { return kind.Name == matched.Kind }
	return matched.Group == v1alpha1.GroupVersion.Group && slices.ContainsFunc(object.Kinds, matches)
}

// protection returns what protects the matched object, which exists, and the annotation that would lift it.
func (j *job) protection() (cause, annotation string) {
	return object.Protection(j.object, j.Settings.ProtectByDefault && j.matchesOwnKind())
}

// guard returns what must still hold the undo if the matched object is deleted as it is now, or "".
// The protection of Pawl's own kinds is left out, since it is lifted a moment before they go.
func (j *job) guard() string {
	if automations.IsUnmanaged(j.object) {
		return automations.Unmanaged
	}
	if j.matchesOwnKind() {
		return ""
	}
	cause, _ := j.protection()
	return cause
}

// noteGuard records the matched object's guard. If an object of Pawl's own is gone, its archive has the guard.
func (j *job) noteGuard(ctx context.Context) error {
	h := j.state.header()
	switch {
	case !j.state.Exists():
		return nil
	case j.object != nil:
		h.Guard = j.guard()
	case h.Guard == "" && j.matchesOwnKind():
		entry, err := j.record().Archives().Find(ctx, automations.RefOf(j.run.Spec.Object), h.Tenant)
		if entry == nil || entry.Manifest == nil {
			return err
		}
		h.Guard, _ = object.Protection(entry.Manifest, j.Settings.ProtectByDefault)
	}
	return j.state.putHeader(ctx, h)
}

// holdForObject stops an undo while the matched object is unmanaged or protected, or if it was deleted like that.
func (j *job) holdForObject() (step.Result, error) {
	ref, reason := automations.RefOf(j.run.Spec.Object), string(object.Protected)
	if j.object == nil {
		guard := j.state.header().Guard
		if guard == "" {
			return step.Result{}, nil
		}
		return step.Hold(j.run, j.in.Target.Ref, reason, text.Hash("guard", string(j.run.UID)),
			"%s was deleted while protected by %s, so nothing is undone. If it comes back, the run goes on", ref, guard)
	}
	if automations.IsUnmanaged(j.object) {
		return j.waitUnmanaged(), nil
	}
	if cause, annotation := j.protection(); cause != "" {
		return step.Result{}, step.Permanent(reason, "nothing is undone while %s is protected by %s. "+
			"To go ahead, annotate it with %s=false", ref, cause, annotation)
	}
	return step.Result{}, nil
}

func (j *job) waitUnmanaged() step.Result {
	return waiting(automations.ReasonUnmanaged, "nothing is done or undone while %s has %s",
		automations.RefOf(j.run.Spec.Object), automations.Unmanaged)
}

// awaitReturn waits while one of Pawl's objects is missing although it has had no teardown, as during `pawl restore`.
// A backup that a backup tool has brought back proves nothing: its object may never follow.
func (j *job) awaitReturn(ctx context.Context, ref object.Ref) (step.Result, error) {
	backup, err := j.record().Archives().Backup(ctx, ref)
	if err != nil || backup.Entry == nil || backup.WasRestored() {
		return step.Result{}, err
	}
	result := waiting(automations.ReasonNotReady,
		"%s is missing and has had no teardown, so nothing is undone yet", ref)
	result.Waiting.For = returnsWithin
	return result, nil
}

// awaitObject is awaitReturn for the matched object. It does nothing if the object exists.
func (j *job) awaitObject(ctx context.Context) (step.Result, error) {
	if j.object != nil || !j.matchesOwnKind() {
		return step.Result{}, nil
	}
	return j.awaitReturn(ctx, automations.RefOf(j.run.Spec.Object))
}
