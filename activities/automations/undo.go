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
		if err := j.releaseClaims(ctx, in.Unfinished); err != nil {
			return step.Result{}, err
		}
		result := step.Result{Output: j.undosAroundHold(j.unwanted(in.Unfinished)), Status: j.madeField()}
		j.forgetLoopNotes()
		isRemoved := func(name string) bool { return j.program.Step(name) == nil }
		return result, cmp.Or(j.forgetSteps(ctx, isRemoved), j.withdrawStaleRequests(ctx, in.Unfinished))
	})
}

// UndoAutomationThing undoes one inventory entry, or several of one loop, and returns an Outcome as its output.
func (a *Activities) UndoAutomationThing(ctx context.Context, in StepInput) (step.Result, error) {
	return a.Systems.with(ctx, in, func(j *job) (step.Result, error) {
		keys := append([]string{in.Step}, in.More...)
		result, err := j.prepareUndo(ctx, keys...)
		if err != nil || result.Waiting != nil {
			return result, err
		}
		result, err = j.undoAll(ctx, keys)
		result.Status, j.watched = j.madeField(), j.watched[:min(len(j.watched), maxWatched)]
		return result, j.withWayOut(err)
	})
}

// undoAll undoes the entries that still exist. They are all of one step.
func (j *job) undoAll(ctx context.Context, keys []string) (step.Result, error) {
	var entries []entry
	for _, key := range keys {
		if made, exists := j.state.entry(key); exists {
			entries = append(entries, made)
		}
	}
	switch len(entries) {
	case 0:
		return step.Result{}, nil
	case 1:
		return j.undo(ctx, entries[0])
	}
	all := j.newTally()
	err := j.inBatch(ctx, j.typeOfUndo(entries[0]), func() {
		for _, made := range entries {
			if all.stopped(ctx) == nil {
				result, err := j.undo(ctx, made)
				all.add("", result, err)
			}
		}
	})
	return all.sum("step "+entries[0].Step, cmp.Or(err, all.stopped(ctx)))
}

// withWayOut tells how to give up an undo that is stuck or held.
func (j *job) withWayOut(err error) error {
	const wayOut = `To leave it behind instead: kubectl patch %s --type merge -p '{"spec":{"onDelete":"Retain"}}'`
	return step.WithWayOut(rewordAccount(err), fmt.Sprintf(wayOut, j.in.Target.Arguments()))
}

// unwanted returns the entries to prune. It spares what an unfinished step may still use, because the resource was
// replaced, or may still claim, because the step was only renamed.
func (j *job) unwanted(unfinished []string) []entry {
	kept, replaced, keepsOthers := map[string]bool{}, map[string]bool{}, map[string]bool{}
	var unclaimed []automations.Type
	for _, s := range j.program.Steps {
		saved := j.state.stepState(s.Name)
		for _, key := range saved.entries() {
			kept[key], keepsOthers[s.Name] = true, true
		}
		replaced[s.Name] = saved.Outputs[automations.OutSkipped] != true
		if len(saved.entries()) == 0 && slices.Contains(unfinished, s.Name) {
			unclaimed = append(unclaimed, s.Type)
		}
	}
	return slices.DeleteFunc(j.state.inventory(), func(made entry) bool {
		if made.Review.Pending && keepsOthers[made.Step] { // Nothing uses it yet, and someone might merge it.
			return kept[made.key]
		}
		return kept[made.key] || slices.Contains(unfinished, made.Step) ||
			replaced[made.Step] && len(unfinished) > 0 || slices.Contains(unclaimed, made.Type)
	})
}

// releaseClaims lets an unfinished step have what another step no longer keeps, as when an item has moved from one
// loop to another. It then starts the pass again.
func (j *job) releaseClaims(ctx context.Context, unfinished []string) error {
	if len(unfinished) == 0 {
		return nil
	}
	wanted := map[string]bool{}
	for _, name := range unfinished {
		saved := j.state.stepState(name)
		wanted[saved.Wants] = true
		for _, it := range saved.Items {
			wanted[it.Wants] = true
		}
	}
	for _, made := range j.unwanted(nil) {
		if wanted[made.key] && made.For != "" {
			made.For = ""
			if err := j.state.stage(prefixEntry+made.key, made); err != nil {
				return err
			}
		}
	}
	if len(j.state.staged) == 0 {
		return nil
	}
	return cmp.Or[error](j.state.commit(ctx, false), step.Superseded())
}

// forgetLoopNotes stages the removal of what loops have noted and no longer need.
func (j *job) forgetLoopNotes() {
	j.state.forgetOldest()
	j.state.forgetUnusedSpecs()
	shrunk := j.shrinkages()
	for _, name := range j.state.stepNames() {
		if _, isHeld := shrunk[name]; !isHeld {
			j.state.stageRemoval(prefixHeld + name)
		}
	}
}

func (j *job) forgetSteps(ctx context.Context, picks func(name string) bool) error {
	for _, name := range j.state.stepNames() {
		if picks(name) {
			for _, prefix := range []string{prefixStep, prefixWatched, prefixHeld} {
				j.state.stageRemoval(prefix + name)
			}
		}
	}
	return j.state.commit(ctx, false)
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

// undos plans one undo for each entry. The entries of a loop share theirs.
func (j *job) undos(entries []entry) (undos []Planned) {
	for len(entries) > 0 {
		made, count := entries[0], 1
		for count < min(len(entries), itemsPerBatch) && j.areUndoneAlike(made, entries[count]) {
			count++
		}
		undo := Planned{Type: j.typeOfUndo(made)}
		if now := j.stepOf(made); now != nil && undo.Type == made.Type {
			undo = planned(now)
		}
		undo.Name, undo.Needs, undo.Remote, undo.Loop = made.key, nil, j.needsCluster(made), count > 1
		what := made.What
		for _, other := range entries[1:count] {
			undo.More, what = append(undo.More, other.key), fmt.Sprintf("%s and %d more", made.What, count-1)
		}
		undo.Summary = fmt.Sprintf("%s %s (step %s)", j.policyFor(made), what, made.Step)
		undos, entries = append(undos, undo), entries[count:]
	}
	return undos
}

func (j *job) areUndoneAlike(a, b entry) bool {
	return a.Item != "" && b.Item != "" && a.Step == b.Step && a.Type == b.Type && j.policyFor(a) == j.policyFor(b) &&
		j.typeOfUndo(a) == j.typeOfUndo(b)
}

// typeOfUndo returns the type of step whose systems an undo calls. To retain something takes only Kubernetes,
// unless there may be a pull request to close.
func (j *job) typeOfUndo(made entry) automations.Type {
	if j.policyFor(made) == v1alpha1.UndoRetain && !made.Review.Required && !made.proposes() {
		return automations.Wait
	}
	return made.Type
}

// undo removes an entry from the inventory once its resource is gone, or is to be retained.
func (j *job) undo(ctx context.Context, made entry) (step.Result, error) {
	if j.policyFor(made) == v1alpha1.UndoRetain {
		result, err := j.withdrawRetained(ctx, &made)
		if err != nil || result.Waiting != nil {
			return result, err
		}
		// Whoever takes it back must not delete it by default.
		made.Adopted = made.Adopted || j.asksToRetain(made)
		return result, j.markRetained(ctx, made)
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
	inventory := slices.DeleteFunc(j.state.inventory(), func(made entry) bool { return made.Refused })
	total, named := map[string]int{}, map[string]int{}
	for _, made := range inventory {
		total[made.Step]++
	}
	for _, made := range inventory {
		named[made.Step]++
		if rest := total[made.Step] - maxNamed; named[made.Step] > maxNamed+1 {
			continue
		} else if named[made.Step] > maxNamed && rest > 1 {
			made.What = fmt.Sprintf("%d more", rest)
		}
		s.Made = append(s.Made, v1alpha1.MadeThing{Step: made.Step, What: made.What, OnDelete: j.policyFor(made)})
	}
	return step.StatusOf(&s, &s.Made)
}
