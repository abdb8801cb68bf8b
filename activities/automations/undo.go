package automations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Pruning asks what the steps no longer want.
type Pruning struct {
	StepInput
	// Unfinished names the steps that this pass did not get done.
	Unfinished []string `json:"unfinished,omitempty"`
}

// OutlineAutomationPruning returns the undos that are due, as a list of Planned.
func (a *Activities) OutlineAutomationPruning(ctx context.Context, in Pruning) (step.Result, error) {
	return a.Systems.with(ctx, in.StepInput, func(j *job) (step.Result, error) {
		if err := j.rejoin(ctx); err != nil {
			return step.Result{}, err
		}
		if err := j.retainRemoved(ctx); err != nil {
			return step.Result{}, err
		}
		unwanted := j.unwanted(in.Unfinished)
		result := step.Result{Output: j.undosAroundHold(unwanted), Status: j.madeField()}
		isRemoved := func(name string) bool { return j.program.Step(name) == nil }
		return result, cmp.Or(j.forgetSteps(ctx, isRemoved), j.withdrawStaleRequests(ctx, in.Unfinished))
	})
}

// UndoAutomationThing undoes one inventory entry, and returns an Outcome as its output.
func (a *Activities) UndoAutomationThing(ctx context.Context, in StepInput) (step.Result, error) {
	return a.Systems.with(ctx, in, func(j *job) (step.Result, error) {
		result, err := j.prepareUndo(ctx, in.Step)
		made, exists := j.state.entry(in.Step)
		if err != nil || result.Waiting != nil || !exists {
			return result, err
		}
		result, err = j.undo(ctx, made)
		result.Status = j.madeField()
		return result, j.withWayOut(err)
	})
}

// withWayOut tells how to give up an undo that is stuck or held.
func (j *job) withWayOut(err error) error {
	const wayOut = `To leave it behind instead: kubectl patch %s --type merge -p '{"spec":{"onDelete":"Retain"}}'`
	return step.WithWayOut(rewordAccount(err), fmt.Sprintf(wayOut, j.in.Target.Arguments()))
}

// unwanted returns the entries to prune. It spares what an unfinished step may still use, because the resource was
// replaced, or may still claim, because the step was only renamed.
func (j *job) unwanted(unfinished []string) []entry {
	var kept []string
	var unclaimed []automations.Type
	for _, s := range j.program.Steps {
		key := j.state.stepState(s.Name).Entry
		kept = append(kept, key)
		if key == "" && slices.Contains(unfinished, s.Name) {
			unclaimed = append(unclaimed, s.Type)
		}
	}
	return slices.DeleteFunc(j.state.inventory(), func(made entry) bool {
		skipped := j.state.stepState(made.Step).Outputs[automations.OutSkipped] == true
		replaced := j.program.Step(made.Step) != nil && !skipped
		return slices.Contains(kept, made.key) || slices.Contains(unfinished, made.Step) ||
			replaced && len(unfinished) > 0 || slices.Contains(unclaimed, made.Type)
	})
}

func (j *job) forgetSteps(ctx context.Context, picks func(name string) bool) error {
	for _, name := range j.state.stepNames() {
		if picks(name) {
			if err := j.state.put(ctx, prefixStep+name, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// retainRemoved honours an `onDelete: Retain` that this run never saw, because the step was removed before the rollout
// of that edit reached the run.
func (j *job) retainRemoved(ctx context.Context) error {
	isSettled := func(made entry) bool { return made.Retain || j.stepOf(made) != nil }
	removed := slices.DeleteFunc(j.state.inventory(), isSettled)
	if len(removed) == 0 {
		return nil
	}
	a, err := j.readAutomation(ctx, nil)
	for _, made := range removed {
		if err == nil && a != nil && slices.Contains(a.Status.RetainedSteps, made.Step) {
			made.Retain = true
			err = j.state.putEntry(ctx, made)
		}
	}
	return err
}

// stepOf returns the current definition of the step that made an entry, or nil.
func (j *job) stepOf(made entry) *automations.Step {
	if j.program == nil {
		return nil
	}
	if s := j.program.Step(made.Step); s != nil && s.Type == made.Type {
		return s
	}
	return nil
}

func (j *job) policyFor(made entry) v1alpha1.UndoPolicy {
	// A Cluster may have been deleted by mistake, while its cluster goes on serving.
	if j.asksToRetain(made) || j.outlivedCluster(made) && !j.saysDelete(made) {
		return v1alpha1.UndoRetain
	}
	return v1alpha1.UndoDelete
}

// outlivedCluster reports whether an object in a workload cluster was last applied for a Cluster that has been deleted.
// That also holds after a restore, since a Cluster that has no status yet may fail conditions that it met before.
func (j *job) outlivedCluster(made entry) bool {
	if made.cluster() == nil || made.Object.AppliedFor == "" {
		return false
	}
	return j.clusterDeleted || j.object != nil && j.object.GetUID() != made.Object.AppliedFor
}

func (j *job) asksToRetain(made entry) bool {
	now := j.stepOf(made)
	return now != nil && now.OnDelete == v1alpha1.UndoRetain || made.Retain ||
		j.run.Spec.OnDelete == v1alpha1.UndoRetain
}

// needsCluster reports whether an undo has to reach a workload cluster.
func (j *job) needsCluster(made entry) bool {
	return made.cluster() != nil && j.policyFor(made) == v1alpha1.UndoDelete
}

func (j *job) undos(entries []entry) (undos []Planned) {
	for _, made := range entries {
		undo := Planned{Type: made.Type}
		if j.policyFor(made) == v1alpha1.UndoRetain {
			undo.Type = automations.Wait // It calls nothing but Kubernetes.
		} else if now := j.stepOf(made); now != nil {
			undo = planned(now)
		}
		undo.Name, undo.Needs = made.key, nil
		undo.Remote = j.needsCluster(made)
		undo.Summary = fmt.Sprintf("%s %s (step %s)", j.policyFor(made), made.What, made.Step)
		undos = append(undos, undo)
	}
	return undos
}

// undo removes an entry from the inventory once its resource is gone, or is to be retained.
func (j *job) undo(ctx context.Context, made entry) (step.Result, error) {
	if j.policyFor(made) == v1alpha1.UndoRetain {
		// Whoever takes it back must not delete it by default.
		made.Adopted = made.Adopted || j.asksToRetain(made)
		return step.Result{}, j.markRetained(ctx, made)
	}
	result, err := j.holdUndo(ctx, made)
	if err == nil && result.Waiting == nil {
		result, err = j.destroy(ctx, made)
	}
	switch {
	case errors.Is(err, errStays):
		return result, j.markRetained(ctx, made)
	case err != nil || result.Waiting != nil || result.Output != nil:
		return result, err
	}
	return result, j.state.dropEntry(ctx, made.key)
}

// errStays ends the undo of a resource that is left where it is, although its step does not retain it.
var errStays = errors.New("it stays")

func (j *job) destroy(ctx context.Context, made entry) (result step.Result, _ error) {
	if made.Lost {
		result.Warn(string(object.RecordLost), "%s was not undone, because %s was lost", made.What, j.state.Ref)
		return result, nil
	}
	undos := map[automations.Type]func(context.Context, entry) (step.Result, error){
		automations.Apply:       j.deleteObject,
		automations.GitRepo:     j.deleteRepo,
		automations.GitFile:     j.deleteFile,
		automations.VaultSecret: j.deleteSecret,
		automations.HTTP:        j.deleteOverHTTP,
		automations.Activity:    j.undoCall,
	}
	return undos[made.Type](ctx, made)
}

func (j *job) madeField() step.Status {
	var s v1alpha1.AutomationRunStatus
	for _, made := range j.state.inventory() {
		s.Made = append(s.Made, v1alpha1.MadeThing{Step: made.Step, What: made.What, OnDelete: j.policyFor(made)})
	}
	return step.StatusOf(&s, &s.Made)
}
