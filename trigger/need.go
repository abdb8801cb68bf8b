package trigger

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

// Need is why an object is not settled. The zero value means that it is.
type Need struct {
	Reason string
	// Cause tells this need from the next, so that each is signalled once. It is empty when the object only needs an
	// open run.
	Cause string
	// Drift is set if someone has undone Pawl's work. Drift that keeps coming back is repaired ever more slowly.
	Drift bool
	// Damage says what was undone, if that is known.
	Damage Damage
	// Input is set if an object that the steps read has changed. An input that keeps changing is slowed down.
	Input bool
	// Batched waits a moment for more changes.
	Batched bool
}

// needOf compares an object and its inputs with what the last pass has reported in the status.
func (t *Trigger) needOf(ctx context.Context, r *Request) (Need, error) {
	reported := r.Ref.StatusOf(r.Object)
	if changed, differs := r.fingerprint.change(reported.Fingerprint); differs {
		if reported.Fingerprint == "" && !object.Deleting(r.Object) {
			changed = kind.Part{Reason: "it is new"}
		}
		isOwn := reported.Fingerprint == "" || slices.Contains(r.fingerprint[:ownParts], changed)
		return Need{
			Reason: changed.Reason, Cause: r.fingerprint.String(), Batched: changed.Batched,
			Input: !isOwn && !changed.Batched,
		}, nil
	}
	if lost, err := t.lostSafeguard(ctx, r); lost != (Need{}) || err != nil {
		return lost, err
	}
	overdue := passedDeadline(r.Inputs.Deadlines, r.Now)
	drift, err := t.ownedDrift(ctx, r)
	for _, e := range t.extensions {
		if e.Drift != nil && drift == (Need{}) && err == nil {
			drift, err = e.Drift(ctx, r)
		}
	}
	switch {
	case drift != Need{} || err != nil:
		// Drift can last while the object is stalled. A deadline that passes meanwhile must still be signalled.
		drift.Cause += overdue.Cause
		if last := reported.LastRun; drift.Drift && last != nil {
			// A repair may be undone before the caches have seen it. Only the status then shows that it took place.
			drift.Cause += last.RunID
		}
		return drift, err
	case overdue != Need{}:
		return overdue, nil
	}
	return t.outdatedOutcome(r, *reported), nil
}

// outdatedOutcome returns a need if the inputs are as the status says, but its outcome is not the last word.
func (t *Trigger) outdatedOutcome(r *Request, reported v1alpha1.RunStatus) Need {
	switch reason, fights := status.Ready(reported).Reason, r.RepairRepeats(); {
	case reason == step.ReasonSettingsDiffer:
		// The open run may hold the settings of an earlier trigger.
		return Need{Reason: "Pawl's settings changed", Cause: t.settingsDigest}
	case reason == run.ReasonSucceeded && fights:
		return Need{Reason: run.RepairRepeats, Cause: run.ReasonRepairRepeats}
	case reason == run.ReasonRepairRepeats && !fights:
		return Need{Reason: run.RepairLasts, Cause: run.ReasonSucceeded}
	case status.Unfinished(reported):
		return Need{Reason: "it is unfinished, and no run was open"}
	}
	return Need{}
}

// passedDeadline returns the need of the latest deadline that has passed. So a missed deadline hides no later one.
func passedDeadline(deadlines []kind.Deadline, now time.Time) (n Need) {
	var latest time.Time
	for _, d := range deadlines {
		if !d.At.After(now) && d.At.After(latest) {
			latest, n = d.At, Need{Reason: d.Reason, Cause: d.At.String()}
		}
	}
	return n
}

// nextDeadline returns the zero time if none is still to come.
func nextDeadline(deadlines []kind.Deadline, now time.Time) (next time.Time) {
	for _, d := range deadlines {
		if d.At.After(now) {
			next = earlier(next, d.At)
		}
	}
	return next
}

// fingerprint sums up an object's inputs. Each input has a part of its own, so a comparison with the stored
// fingerprint also tells what has changed, even after a restart.
type fingerprint []kind.Part

// ownParts is how many parts come before those of the kind's inputs.
const ownParts = 5

func fingerprintOf(obj v1alpha1.Object, ref object.Ref, inputs kind.Inputs, s settings.Settings) fingerprint {
	specReason := fmt.Sprintf("the spec changed (generation %d)", obj.GetGeneration())
	if object.Deleting(obj) {
		specReason = "it is being deleted"
	}
	hold, _ := object.HoldOn(obj, ref, s.ProtectByDefault)
	holdReason := "it is no longer held back"
	switch hold {
	case object.Cancelled:
		holdReason = "it was cancelled"
	case object.Protected, object.Suspended, object.TeardownHeld:
		holdReason = "it is held back"
	}
	var own kind.Inputs
	own.Add(specReason, string(obj.GetUID()), fmt.Sprint(obj.GetGeneration()))
	own.Add("a rotation was requested", object.RotationRequest(obj))
	own.Add("a replay was requested", object.ReplayRequest(obj))
	own.Add(holdReason, string(hold))
	own.Add("Pawl's settings changed", append([]string{s.SystemNamespace}, inputs.Settings...)...)
	return append(own.Parts, inputs.Parts...)
}

func (f fingerprint) String() string {
	hashes := make([]string, len(f))
	for i, part := range f {
		hashes[i] = part.Hash
	}
	return strings.Join(hashes, ".")
}

// requests returns the parts that only a person moves: all of the object's own, but for its generation.
func (f fingerprint) requests(obj v1alpha1.Object) string {
	return fmt.Sprint(obj.GetUID(), object.Deleting(obj), f[1:ownParts])
}

// change returns the first part that a stored fingerprint lacks, and reports whether the two differ.
func (f fingerprint) change(stored string) (kind.Part, bool) {
	if stored == f.String() {
		return kind.Part{}, false
	}
	hashes := strings.Split(stored, ".")
	for i, part := range f {
		// The parts of inputs move when one before them comes or goes.
		if i < ownParts && (i >= len(hashes) || hashes[i] != part.Hash) || !slices.Contains(hashes, part.Hash) {
			return part, true
		}
	}
	return kind.Part{Reason: "one of its inputs is gone"}, true
}
