package automations

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Held names the inventory entries whose undo may need a confirmation.
type Held struct {
	StepInput
	Entries []string `json:"things"`
}

// HoldAutomationUndos lists all holds at once, so that one `pawl confirm` covers them. Each undo checks its own again.
func (a *Activities) HoldAutomationUndos(ctx context.Context, in Held) (step.Result, error) {
	return a.Systems.with(ctx, in.StepInput, func(j *job) (step.Result, error) {
		if result, err := j.prepareUndo(ctx, in.Entries[0]); err != nil || result.Waiting != nil {
			return result, err
		}
		result, err := step.Sequence(
			j.holdForObject,
			func() (step.Result, error) { return j.holdShrinkages(ctx, in.Entries) },
			func() (step.Result, error) { return j.holdAll(ctx, in.Entries) },
		)
		result.Status, j.watched = j.madeField(), j.watched[:min(len(j.watched), maxWatched)]
		return result, j.withWayOut(err)
	})
}

func (j *job) holdAll(ctx context.Context, keys []string) (total step.Result, first error) {
	var others []string
	for _, key := range keys {
		made, exists := j.state.entry(key)
		if !exists {
			continue
		}
		result, err := j.holdFor(ctx, made)
		if errors.Is(err, errStays) {
			continue
		}
		if err != nil && len(result.Held) == 0 {
			return step.Result{}, err
		}
		if err != nil && first != nil {
			others = append(others, made.What)
		}
		total.Add(result)
		first = cmp.Or(first, err)
	}
	if len(others) > 0 {
		first = step.WithWayOut(first, "That also covers "+text.Some(others, 5))
	}
	return total, first
}

// mayNeedConfirmation reports whether an undo would destroy data that no step says to delete, or cannot be done.
func (j *job) mayNeedConfirmation(made entry) bool {
	if j.policyFor(made) == v1alpha1.UndoRetain {
		return false
	}
	if made.Object == nil {
		return made.Lost
	}
	return object.HoldsData(automations.KindOf(made.Object.MatchedObject)) && !j.saysDelete(made)
}

// saysDelete reports whether the step of an applied object has onDelete: Delete in so many words.
func (j *job) saysDelete(made entry) bool {
	// What a step says about an object of another kind is not meant for this one.
	if now := j.stepOf(made); now != nil && now.Kind.GroupKind() == automations.KindOf(made.Object.MatchedObject) {
		return now.OnDelete == v1alpha1.UndoDelete
	}
	return made.Deletes
}

// holdFor returns nothing if the undo of a resource may go ahead, and errStays if the resource is to be left.
func (j *job) holdFor(ctx context.Context, made entry) (step.Result, error) {
	if !j.mayNeedConfirmation(made) {
		return step.Result{}, nil
	}
	if made.Lost {
		id := text.Hash("lost", string(j.run.UID), made.key)
		return step.Hold(j.run, j.in.Target.Ref, string(object.RecordLost), id,
			"%s cannot be undone, because %s was lost with what that takes. Remove it by hand, and let the run go on",
			made.What, j.state.Ref)
	}
	d, result, err := j.destinationOf(ctx, made)
	if err != nil {
		return result, err
	}
	found, err := j.findApplied(ctx, d, made.Object)
	if found.live == nil || object.Deleting(found.live) {
		return step.Result{}, err
	}
	j.watched = append(j.watched, found.watch())
	return step.Hold(j.run, j.in.Target.Ref, step.ReasonDeletionHeld, text.Hash("delete", string(found.live.GetUID())),
		"deleting %s can destroy data, and step %s does not say `onDelete: Delete`. "+
			"If it is wanted again, it stays as it is", made.What, made.Step)
}

// putLast keeps the order of the undos, but puts last the entries that may be stuck and the entries they need.
func putLast(entries []entry, mayBeStuck func(entry) bool) (first, last []entry) {
	late := map[string]bool{}
	for _, made := range entries {
		if mayBeStuck(made) {
			late[made.key] = true
			for _, key := range made.Needs {
				late[key] = true
			}
		}
	}
	for _, made := range entries {
		if late[made.key] || late[prefixStep+made.Step] {
			last = append(last, made)
		} else {
			first = append(first, made)
		}
	}
	return first, last
}

// undosAroundHold returns the undos that no hold can stop, the check for holds, and then the other undos.
func (j *job) undosAroundHold(entries []entry) []Planned {
	if len(entries) == 0 {
		return nil
	}
	shrunk := j.shrinkages()
	first, last := putLast(entries, func(made entry) bool {
		_, hasShrunk := shrunk[made.Step]
		return hasShrunk || j.mayNeedConfirmation(made)
	})
	atHome, elsewhere := putLast(first, func(made entry) bool {
		return j.needsCluster(made) || j.needsMerge(made) || made.proposes()
	})
	prompt, removals := putLast(elsewhere, func(made entry) bool { return j.needsMerge(made) && !made.Review.Pending })
	first = slices.Concat(atHome, prompt, removals)
	if len(last) == 0 {
		return j.undos(first)
	}
	check := Planned{Summary: "Check what needs a confirmation", Remote: slices.ContainsFunc(last, j.needsCluster)}
	for _, made := range last {
		check.Holds = append(check.Holds, made.key)
	}
	return slices.Concat(j.undos(first), []Planned{check}, j.undos(last))
}

// holdUndo checks all that can stop the undo of one entry. In a plan a hold is a wait, not an error.
func (j *job) holdUndo(ctx context.Context, made entry) (step.Result, error) {
	result, err := step.Sequence(j.holdForObject, func() (step.Result, error) { return j.holdFor(ctx, made) })
	if j.in.DryRun && (len(result.Held) > 0 || step.HasReason(err, string(object.Protected))) {
		return waiting(step.ReasonDeletionHeld, "%v", err), nil
	}
	return result, err
}
