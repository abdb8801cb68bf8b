package workflows

import (
	"slices"

	"pawl.dev/pawl/activities/automations"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
	. "pawl.dev/pawl/workflows/engine"
)

func (a automationFlows) automationRun() Definition {
	undo := func(undos []automations.Planned) Task { return a.undoInOrder(undos, "") }
	return Definition{
		Steps: BasedOn("Read the object", a.OutlineAutomationRun, a.runSteps),
		Teardown: InOrder(
			BasedOn("Read what was made", a.OutlineAutomationUndo, undo),
			Local("Delete the notes of its steps", a.RemoveAutomationState),
		),
		Revoke: Local("Delete the rights that it applied", a.RevokeAutomationRights),
	}
}

func (a automationFlows) runSteps(o automations.Outline) Task {
	if o.Ending != "" {
		return Local("Start the undo: "+o.Ending, a.EndAutomationRun)
	}
	return func(p Pass) bool {
		unfinished := a.runGraph(p, o)
		done := a.prune(p, o.Reading, unfinished) && len(unfinished) == 0
		if done {
			status := v1alpha1.AutomationRunStatus{SucceededRevision: o.Revision}
			p.Report(step.Result{Status: step.StatusOf(&status, &status.SucceededRevision)})
		}
		return done
	}
}

// runGraph starts each step once the steps that it needs are done. It returns the steps that are not done.
func (a automationFlows) runGraph(p Pass, o automations.Outline) (unfinished []string) {
	var ended []string
	states := make([]v1alpha1.AutomationStepStatus, len(o.Steps))
	branches := make([]Task, len(o.Steps))
	for i, s := range o.Steps {
		branches[i] = func(p Pass) bool {
			p.Await(func() bool {
				return !slices.ContainsFunc(s.Needs, func(name string) bool { return !slices.Contains(ended, name) })
			})
			var outcome Outcome
			blocked := slices.IndexFunc(s.Needs, func(name string) bool { return slices.Contains(unfinished, name) })
			if blocked >= 0 {
				outcome.Line = run.Step{State: "Pending", Note: "it needs " + s.Needs[blocked]}
			} else {
				outcome = p.Do(a.callOf(p, s, a.DoAutomationStep, o.Reading))
			}
			if !outcome.Done() {
				unfinished = append(unfinished, s.Name)
			}
			states[i], ended = stateOf(s.Name, outcome.Line), append(ended, s.Name)
			return true
		}
	}
	p.Run(InParallel(branches...))
	status := v1alpha1.AutomationRunStatus{Steps: states}
	p.Report(step.Result{Status: step.StatusOf(&status, &status.Steps)})
	return unfinished
}

func stateOf(name string, line run.Step) v1alpha1.AutomationStepStatus {
	state := v1alpha1.AutomationStepStatus{Name: name, State: string(line.State), Message: line.Note}
	if line.State == run.StepRetrying || line.State == run.StepFailed {
		state.Message = line.LastError
	}
	return state
}

// prune undoes what the steps have made and no longer want.
func (a automationFlows) prune(p Pass, reading string, unfinished []string) bool {
	var undos []automations.Planned
	common := automations.StepInput{Input: p.Input, Reading: reading}
	input := automations.Pruning{StepInput: common, Unfinished: unfinished}
	find := NewCall("Find what is no longer wanted", a.OutlineAutomationPruning, input).Into(&undos)
	return p.Do(find).Done() && p.Run(a.undoInOrder(undos, reading))
}

func (a automationFlows) undoInOrder(undos []automations.Planned, reading string) Task {
	tasks := make([]Task, len(undos))
	for i, undo := range undos {
		tasks[i] = func(p Pass) bool {
			if len(undo.Holds) == 0 {
				return p.Do(a.callOf(p, undo, a.UndoAutomationThing, reading)).Done()
			}
			common := automations.StepInput{Input: p.Input, Reading: reading}
			input := automations.Held{StepInput: common, Entries: undo.Holds}
			check := NewCall(undo.Summary, a.HoldAutomationUndos, input)
			if undo.Remote {
				check.Executor = AsRemote
			}
			return p.Do(check).Done()
		}
	}
	return InOrder(tasks...)
}
