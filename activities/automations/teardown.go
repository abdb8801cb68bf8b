package automations

import (
	"cmp"
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// teardown is a job for a run that is being deleted.
type teardown struct {
	*job
	// automation is nil if it is gone.
	automation *v1alpha1.Automation
	// wanted is set if a new run for the object will follow this one.
	wanted bool
}

// OutlineAutomationUndo returns the undos that a deleted run is due for, as a list of Planned.
func (a *Activities) OutlineAutomationUndo(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.inTeardown(ctx, in, func(t *teardown) (step.Result, error) {
		if err := t.retainRemoved(ctx); err != nil {
			return step.Result{}, err
		}
		var none v1alpha1.AutomationRunStatus
		status := step.StatusOf(&none, &none.Steps, &none.Approvals)
		return step.Result{Output: t.undosAroundHold(t.due()), Status: status}, nil
	})
}

// RemoveAutomationState ends the undo of a run. If entries are left for the next run, the state stays too.
func (a *Activities) RemoveAutomationState(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.inTeardown(ctx, in, func(t *teardown) (result step.Result, _ error) {
		if len(t.due()) > 0 {
			return result, step.Superseded() // The object is no longer wanted, or a late attempt has made something.
		}
		var handedOver tally
		for _, made := range t.state.inventory() {
			handedOver.add("", step.Changed(step.Update, made.What, "handed over to the next run"), nil)
		}
		if len(handedOver.total.Changes) > 0 {
			return handedOver.sum("the next run", nil)
		}
		return result, t.archiveState(ctx)
	})
}

// RevokeAutomationRights is for a run that vanished without its undo. It deletes the roles and bindings that the run
// applied, unless the object is protected or gets a new run, and names what is left.
func (a *Activities) RevokeAutomationRights(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.inTeardown(ctx, in, func(t *teardown) (total step.Result, _ error) {
		if t.wanted {
			return total, nil
		}
		hold, holdErr := t.holdForObject()
		var failure error // A cluster that does not answer must not keep the other rights in place.
		for _, made := range t.state.inventory() {
			if made.Object == nil || made.Object.Group != rbacv1.GroupName || holdErr != nil || hold.Waiting != nil {
				continue
			}
			result, err := t.undo(ctx, made)
			total.Add(result)
			failure = cmp.Or(failure, err)
		}
		if failure != nil {
			return total, failure
		}
		var left []string
		for _, made := range t.state.inventory() {
			left = append(left, made.What)
		}
		if len(left) > 0 {
			total.Warn("LeftBehind", "The run vanished without its undo, which leaves %s. "+
				"The next run for %s takes that over", text.Some(left, 10), automations.RefOf(t.run.Spec.Object))
		}
		return total, nil
	})
}

// inTeardown runs an activity on the whole inventory of a deleted run.
func (y *Systems) inTeardown(ctx context.Context, in step.Input, do work[*teardown]) (step.Result, error) {
	return y.with(ctx, StepInput{Input: in}, func(j *job) (step.Result, error) {
		t := &teardown{job: j}
		var output any
		result, err := step.Sequence(
			func() (step.Result, error) { return j.reconcileInventory(ctx) },
			// This comes before any undo, because the run may lose its finalizer before the undo ends.
			func() (step.Result, error) { return step.Result{}, j.outdateApprovals(ctx) },
			func() (step.Result, error) { return t.begin(ctx) },
			func() (step.Result, error) {
				result, err := do(t)
				output = result.Output
				return result, err
			},
		)
		result.Output = output
		return result, err
	})
}

// begin reads the Automation and the object as they are now, so that an edit of either can end a hold.
func (t *teardown) begin(ctx context.Context) (step.Result, error) {
	if result, err := t.readProgram(ctx); err != nil || result.Waiting != nil {
		return result, err
	}
	deletes := func(made entry) bool {
		return t.policyFor(made) == v1alpha1.UndoDelete || made.proposes() && !t.isAbandoned()
	}
	if !slices.ContainsFunc(t.state.inventory(), deletes) {
		return step.Result{}, nil
	}
	result, err := step.Sequence(
		func() (step.Result, error) { return t.awaitAutomation(ctx) },
		func() (step.Result, error) { return awaitTenant(t.findObject(ctx)) },
		func() (step.Result, error) { return t.awaitObject(ctx) },
		func() (step.Result, error) { return step.Result{}, t.noteGuard(ctx) },
	)
	if err == nil && result.Waiting == nil {
		t.wanted, err = t.matchesAgain(ctx)
	}
	return result, t.withWayOut(err)
}

func (t *teardown) readProgram(ctx context.Context) (_ step.Result, err error) {
	t.automation, err = t.readAutomation(ctx, automations.Fields{{"spec"}, {"status", "revision"}})
	a := t.automation
	if a == nil {
		return step.Result{}, err
	}
	if a.Spec.Suspend {
		reason := automations.ReasonAutomationSuspended
		return waiting(reason, "nothing is undone while Automation %s is suspended", a.Name), nil
	}
	if t.program, err = t.Systems.program(ctx, a.Name, a.Status.Revision); err == nil && object.Deleting(a) {
		// A deleted Automation gets no more revisions, so an edit is read from its spec.
		if edited, err := automations.Compile(a.Spec.AutomationDefinition); err == nil {
			t.program = edited
		}
	}
	return step.Result{}, err
}

// awaitAutomation waits while the Automation is being restored, or is back and has no revision yet.
func (t *teardown) awaitAutomation(ctx context.Context) (step.Result, error) {
	ref := object.Automation.Ref("", t.run.Spec.Automation)
	switch {
	case t.automation == nil:
		return t.awaitReturn(ctx, ref)
	case t.automation.Status.Revision == "" && !object.Deleting(t.automation):
		const message = "nothing is undone until the spec of %s has passed its checks"
		return waiting(automations.ReasonNotReady, message, ref), nil
	}
	return step.Result{}, nil
}

// findObject is readObject for a run whose Automation may be gone, or for another kind by now.
// An object whose kind is no longer served is gone.
func (j *job) findObject(ctx context.Context) error {
	kind, fields := automations.KindOf(j.run.Spec.Object).WithVersion(""), automations.GuardReads()
	if j.program != nil && j.program.Kind.GroupKind() == kind.GroupKind() {
		kind, fields = j.program.Kind, j.program.Reads
	}
	resource, err := j.resolve(kind)
	if step.HasReason(err, step.ReasonNotServed) {
		resource, err = j.resolve(kind.GroupKind().WithVersion("")) // It may live on in another version.
	}
	if err == nil {
		j.object, err = j.readMatched(ctx, resource, fields)
	}
	if step.HasReason(err, step.ReasonNotServed) {
		err = nil
	}
	j.noteClusterDeletion(err)
	return err
}

// matchesAgain reports whether the trigger will replace this run with a run that may take over its inventory.
func (t *teardown) matchesAgain(ctx context.Context) (bool, error) {
	if t.program == nil || object.Deleting(t.automation) || t.object == nil || object.Deleting(t.object) ||
		t.program.Kind != t.object.GroupVersionKind() || t.changedTenant() {
		return false, nil
	}
	mismatch, err := t.mismatch(ctx, t.program.Matcher, t.object)
	if step.HasReason(err, automations.ReasonExpression) {
		return false, nil
	}
	return mismatch == "" && err == nil, err
}

// due returns the entries to undo. The next run gets the others: everything if Pawl itself ended this run or the object
// is protected, and otherwise what would be held.
func (t *teardown) due() []entry {
	if !t.wanted {
		return t.state.inventory()
	}
	if cause, _ := t.protection(); cause != "" || automations.WasEnded(t.run) {
		return nil
	}
	first, _ := putLast(t.state.inventory(), t.mayNeedConfirmation)
	return first
}

// prepareUndo reads what an undo depends on, and restarts the pass if an entry is no longer due.
func (j *job) prepareUndo(ctx context.Context, keys ...string) (step.Result, error) {
	if !object.Deleting(j.run) {
		return step.Result{}, j.rejoin(ctx)
	}
	if !j.state.Exists() {
		return step.Result{}, step.Superseded()
	}
	t := &teardown{job: j}
	result, err := t.begin(ctx)
	if err != nil {
		return result, err
	}
	due := map[string]bool{}
	for _, made := range t.due() {
		due[made.key] = true
	}
	for _, key := range keys {
		if _, exists := j.state.entry(key); exists && !due[key] {
			return result, step.Superseded()
		}
	}
	return result, nil
}
