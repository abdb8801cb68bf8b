package automate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

// Pruning asks what the steps no longer want.
type Pruning struct {
	step.Input
	// Unfinished names the steps that this pass did not get done.
	Unfinished []string `json:"unfinished,omitempty"`
}

// OutlineAutomationPruning returns the undos that are due, as a list of Planned.
func (a *Activities) OutlineAutomationPruning(ctx context.Context, in Pruning) (step.Result, error) {
	return a.Systems.with(ctx, in.Input, func(j *job) (step.Result, error) {
		if err := j.resume(ctx); err != nil {
			return step.Result{}, err
		}
		if err := j.retainRemoved(ctx); err != nil {
			return step.Result{}, err
		}
		unwanted := j.unwanted(in.Unfinished)
		return step.Result{Output: j.undos(unwanted), Status: j.madeField()}, cmp.Or(j.forgetRemovedSteps(ctx), j.withdrawStaleRequests(ctx, in.Unfinished))
	})
}

// OutlineAutomationUndo returns the undos of all that a run has made, as a list of Planned.
func (a *Activities) OutlineAutomationUndo(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.with(ctx, in, func(j *job) (step.Result, error) {
		if result, err := j.beginUndo(ctx); err != nil || result.Waiting != nil {
			return result, err
		}
		err := j.retainRemoved(ctx)
		return step.Result{Output: j.undos(j.state.things()), Status: map[string]any{"steps": nil, "approvals": nil}}, err
	})
}

// UndoAutomationThing undoes one thing, and returns an Outcome as its output.
func (a *Activities) UndoAutomationThing(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.with(ctx, in, func(j *job) (result step.Result, err error) {
		if object.Deleting(j.run) {
			result, err = j.beginUndo(ctx)
		} else {
			err = j.resume(ctx)
		}
		made, exists := j.state.thing(in.Step)
		if err != nil || result.Waiting != nil || !exists {
			return result, err
		}
		result, err = j.undo(ctx, made)
		result.Status = j.madeField()
		wayOut := fmt.Sprintf(`To leave it behind instead: kubectl patch %s --type merge -p '{"spec":{"onDelete":"Retain"}}'`, in.Target.Arguments())
		return result, step.WithWayOut(reword(err, "spec.serviceAccount", "spec.serviceAccountName"), wayOut)
	})
}

// RemoveAutomationState ends the undo of a run.
func (a *Activities) RemoveAutomationState(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.with(ctx, in, func(j *job) (step.Result, error) {
		if len(j.state.things()) > 0 {
			return step.Result{}, step.Superseded() // An attempt that Temporal had given up has made something since.
		}
		if err := j.forgetApprovals(ctx); err != nil {
			return step.Result{}, err
		}
		_, err := j.state.owned.Remove(ctx, j.state.secret)
		return step.Result{}, err
	})
}

// beginUndo reads the Automation, so that an edit of it can mend an undo that is stuck.
func (j *job) beginUndo(ctx context.Context) (step.Result, error) {
	a, err := j.readAutomation(ctx, automation.Fields{{"spec"}})
	if a == nil {
		return step.Result{}, err
	}
	if a.Spec.Suspend {
		return waiting(automation.ReasonAutomationSuspended, "nothing is undone while Automation %s is suspended", a.Name), nil
	}
	if j.program, err = j.Systems.program(ctx, a.Name, a.Status.Revision); err == nil && object.Deleting(a) {
		// It gets no more revisions.
		if edited, err := automation.Compile(a.Spec.AutomationDefinition); err == nil {
			j.program = edited
		}
	}
	return step.Result{}, err
}

// unwanted returns the things that no step keeps any more. While steps are unfinished that leaves out what one of them may
// still use, because it was replaced, or may still claim, because the step was only renamed.
func (j *job) unwanted(unfinished []string) []thing {
	var kept []string
	var unclaimed []automation.Type
	for _, s := range j.program.Steps {
		key := j.state.memo(s.Name).Thing
		if kept = append(kept, key); key == "" && slices.Contains(unfinished, s.Name) {
			unclaimed = append(unclaimed, s.Type)
		}
	}
	return slices.DeleteFunc(j.state.things(), func(made thing) bool {
		replaced := j.program.Step(made.Step) != nil && j.state.memo(made.Step).Outputs[automation.OutSkipped] != true
		return slices.Contains(kept, made.key) || slices.Contains(unfinished, made.Step) || replaced && len(unfinished) > 0 || slices.Contains(unclaimed, made.Type)
	})
}

func (j *job) forgetRemovedSteps(ctx context.Context) error {
	for _, key := range slices.Sorted(maps.Keys(j.state.secret.Data)) {
		if name, isMemo := strings.CutPrefix(key, prefixMemo); isMemo && j.program.Step(name) == nil {
			if err := j.state.put(ctx, key, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// retainRemoved honours an onDelete of Retain that this run never saw, because the step was removed before that edit had reached it.
func (j *job) retainRemoved(ctx context.Context) error {
	removed := slices.DeleteFunc(j.state.things(), func(made thing) bool { return made.Retain || j.stepOf(made) != nil })
	if len(removed) == 0 {
		return nil
	}
	a, err := j.readAutomation(ctx, nil)
	for _, made := range removed {
		if made.Retain = true; err == nil && a != nil && slices.Contains(a.Status.RetainedSteps, made.Step) {
			err = j.state.put(ctx, prefixThing+made.key, made)
		}
	}
	return err
}

// stepOf returns the step that made a thing as it is now, or nil.
func (j *job) stepOf(made thing) *automation.Step {
	if j.program == nil {
		return nil
	}
	if s := j.program.Step(made.Step); s != nil && s.Type == made.Type {
		return s
	}
	return nil
}

func (j *job) policyFor(made thing) v1alpha1.UndoPolicy {
	if now := j.stepOf(made); now != nil && now.OnDelete == v1alpha1.UndoRetain || made.Retain || j.run.Spec.OnDelete == v1alpha1.UndoRetain {
		return v1alpha1.UndoRetain
	}
	return v1alpha1.UndoDelete
}

func (j *job) undos(things []thing) (undos []Planned) {
	for _, made := range things {
		undo := Planned{Type: made.Type}
		if j.policyFor(made) == v1alpha1.UndoRetain {
			undo.Type = automation.Wait // It calls nothing but Kubernetes.
		} else if now := j.stepOf(made); now != nil {
			undo = planned(now)
		}
		undo.Name, undo.Needs, undo.Summary = made.key, nil, fmt.Sprintf("%s %s (step %s)", j.policyFor(made), made.What, made.Step)
		undos = append(undos, undo)
	}
	return undos
}

// undo takes a thing off the record once it is gone, or is to be retained.
func (j *job) undo(ctx context.Context, made thing) (result step.Result, err error) {
	switch retain := j.policyFor(made) == v1alpha1.UndoRetain; {
	case made.Type == automation.VaultSecret && retain:
		result, err = j.retireSecret(ctx, made, v1alpha1.DeletionPolicyRetain)
	case retain:
	case made.Type == automation.VaultSecret:
		result, err = j.retireSecret(ctx, made, v1alpha1.DeletionPolicyDelete)
	case made.Type == automation.Apply:
		result, err = j.deleteObject(ctx, made)
	case made.Type == automation.GitRepo:
		result, err = j.deleteRepo(ctx, made)
	case made.Type == automation.GitFile:
		result, err = j.deleteFile(ctx, made)
	case made.Type == automation.HTTP:
		result, err = j.deleteOverHTTP(ctx, made)
	default:
		result, err = j.undoCall(ctx, made)
	}
	if err != nil || result.Waiting != nil || result.Output != nil {
		return result, err
	}
	return result, j.state.put(ctx, prefixThing+made.key, nil)
}

func (j *job) madeField() map[string]any {
	var listed []v1alpha1.MadeThing
	for _, made := range j.state.things() {
		listed = append(listed, v1alpha1.MadeThing{Step: made.Step, What: made.What, OnDelete: j.policyFor(made)})
	}
	return map[string]any{"made": listed}
}
