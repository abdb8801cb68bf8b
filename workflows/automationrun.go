package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/automate"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

func automationRunWorkflow(ctx workflow.Context, request run.Request) (run.Progress, error) {
	return runLoop(ctx, request, kind{
		steps: basedOn("Read the object", automations.OutlineAutomationRun, automationRunSteps),
		teardown: inOrder(
			basedOn("Read what was made", automations.OutlineAutomationUndo, func(undos []automate.Planned) task { return undoInOrder(undos, "") }),
			local("Delete the notes of its steps", automations.RemoveAutomationState),
		),
		revoke: local("Delete the rights that it applied", automations.RevokeAutomationRights),
	})
}

func automationRunSteps(o automate.Outline) task {
	if o.Ending != "" {
		return local("Start the undo: "+o.Ending, automations.EndAutomationRun)
	}
	return func(ctx workflow.Context, p *pass) bool {
		unfinished := asTheyAreReady(ctx, p, o)
		done := prune(ctx, p, o.Reading, unfinished) && len(unfinished) == 0
		if done {
			p.sum.Add(step.Result{Status: map[string]any{"succeededRevision": o.Revision}})
		}
		return done
	}
}

// asTheyAreReady starts each step once those that it needs are done, and returns the names of those that did not get done.
func asTheyAreReady(ctx workflow.Context, p *pass, o automate.Outline) (unfinished []string) {
	var ended []string
	states := make([]v1alpha1.AutomationStepStatus, len(o.Steps))
	branches := make([]task, len(o.Steps))
	for i, s := range o.Steps {
		branches[i] = func(ctx workflow.Context, p *pass) bool {
			await(ctx, func() bool {
				return !slices.ContainsFunc(s.Needs, func(name string) bool { return !slices.Contains(ended, name) })
			})
			states[i] = v1alpha1.AutomationStepStatus{Name: s.Name, State: "Pending"}
			blocked := slices.IndexFunc(s.Needs, func(name string) bool { return slices.Contains(unfinished, name) })
			if blocked >= 0 {
				states[i].Message = "it needs " + s.Needs[blocked]
			}
			if blocked >= 0 || !doPlanned(ctx, p, s, automations.DoAutomationStep, o.Reading) {
				unfinished = append(unfinished, s.Name)
			}
			if blocked < 0 && !p.interrupted {
				states[i] = stateOf(s.Name, *p.line(s.Summary))
			}
			ended = append(ended, s.Name)
			return true
		}
	}
	sideBySide(branches...)(ctx, p)
	p.sum.Add(step.Result{Status: map[string]any{"steps": states}})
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
func prune(ctx workflow.Context, p *pass, reading string, unfinished []string) bool {
	var undos []automate.Planned
	input := automate.Pruning{Input: step.Input{Target: p.target, Reading: reading}, Unfinished: unfinished}
	return p.do(ctx, call{summary: "Find what is no longer wanted", activity: automations.OutlineAutomationPruning, input: input, output: &undos}, callLocal) &&
		undoInOrder(undos, reading)(ctx, p)
}

func undoInOrder(undos []automate.Planned, reading string) task {
	return func(ctx workflow.Context, p *pass) bool {
		return !slices.ContainsFunc(undos, func(undo automate.Planned) bool {
			if len(undo.Holds) > 0 {
				input := automate.Held{Input: step.Input{Target: p.target, Reading: reading}, Things: undo.Holds}
				return !p.do(ctx, call{summary: undo.Summary, activity: automations.HoldAutomationUndos, input: input}, callLocal)
			}
			return !doPlanned(ctx, p, undo, automations.UndoAutomationThing, reading)
		})
	}
}
