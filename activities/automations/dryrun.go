package automations

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

// tried is the dry run of a step or an undo.
type tried struct {
	summary string
	result  step.Result
	err     error
}

// dryRun starts a dry run within a real pass. The copy of the job writes nothing, not even to its state.
func (j *job) dryRun(ctx context.Context) (context.Context, *job) {
	dry, state := *j, *j.state
	state.InMemory, state.staged = true, map[string]kube.Edit{}
	dry.in.DryRun, dry.state, dry.watched, dry.changing = true, &state, nil, nil
	overlay := kube.NewOverlay()
	// Only Pawl's own records go into the overlay. The API server would refuse them once a parallel step has written.
	overlay.Unvalidated = true
	return kube.WithOverlay(ctx, overlay), &dry
}

func needsAny(s *automations.Step, names []string) bool {
	return slices.ContainsFunc(s.Needs, func(name string) bool { return slices.Contains(names, name) })
}

// tryAll goes on past a wait, and leaves out only the steps that need a failed step. Those count as failed too.
func (j *job) tryAll(ctx context.Context, steps []*automations.Step) (all []tried, failed []string) {
	for _, s := range steps {
		if needsAny(s, failed) {
			failed = append(failed, s.Name)
			continue
		}
		t := tried{summary: planned(s).Summary}
		t.result, t.err = j.do(ctx, s)
		if t.err != nil {
			failed = append(failed, s.Name)
		}
		if len(t.result.Changes) > 0 {
			j.changing = append(j.changing, s.Name)
		}
		all = append(all, t)
	}
	return all, failed
}

func (j *job) tryUndos(ctx context.Context, entries []entry) (all []tried) {
	if j.object == nil && len(entries) > 0 {
		if err := j.findObject(ctx); err != nil {
			return []tried{{summary: "Read the object", err: err}}
		}
	}
	for _, undo := range j.undos(entries) {
		result, err := j.undoAll(ctx, append([]string{undo.Name}, undo.More...))
		all = append(all, tried{undo.Summary, result, err})
	}
	return all
}

// shown turns a wait into a note, because the plan has gone on as if the wait were over.
func (t tried) shown() plan.Step {
	s := plan.StepOf(t.summary, t.result, t.err)
	if s.Waiting != "" {
		s.Notes, s.Waiting = []string{"may wait: " + s.Waiting}, ""
	}
	for _, warning := range t.result.Warnings {
		s.Notes = append(s.Notes, warning.Message)
	}
	if outcome, _ := t.result.Output.(Outcome); outcome.Skipped {
		s.Notes = []string{"skipped, as its condition is false"}
	}
	return s
}

// errUnknown ends the dry run of a step that cannot tell which resource it is about.
var errUnknown = errors.New("it depends on what is only known after apply")

// isUnknown reports whether a value holds an output that a dry run has had to make up.
func (j *job) isUnknown(value any) bool {
	return j.in.DryRun && strings.Contains(fmt.Sprint(value), plan.Unknown)
}

// assumeOutputs puts placeholders for the outputs that other steps read, and that only a real run would have.
func (t *task) assumeOutputs() {
	t.outputs = automations.Decoded(t.outputs).(map[string]any)
	for _, path := range t.program.OutputReads(t.step.Name) {
		if _, found, _ := unstructured.NestedFieldNoCopy(t.outputs, path...); !found {
			// This fails only below another placeholder, which serves as well.
			_ = unstructured.SetNestedField(t.outputs, plan.Unknown, path...)
		}
	}
}

// changesPrecede reports whether a dry run has found changes in a step that s needs.
func (j *job) changesPrecede(s *automations.Step) bool {
	changes := func(earlier *automations.Step) bool { return slices.Contains(j.changing, earlier.Name) }
	return slices.ContainsFunc(j.program.Before(s), changes)
}

// reasonMayFail is the warning for an error that mayBeFixed accepts.
const reasonMayFail = "MayFail"

// mayBeFixed reports whether a dry run has failed for lack of something that a step before it may bring.
func (t *task) mayBeFixed(err error) bool {
	lacks := []string{kube.ReasonNamespaceGone, step.ReasonNotServed, kube.ReasonDenied, reasonNoSecret}
	hasReason := func(reason string) bool { return step.HasReason(err, reason) }
	return t.in.DryRun && t.changesPrecede(t.step) && slices.ContainsFunc(lacks, hasReason)
}

// predict is all that a dry run can say of a step whose inputs are not known yet.
func (t *task) predict() step.Result {
	s := t.step
	if s.Loops() && t.item == nil { // One item stands for the whole list.
		t.assumeOutputs()
		t.saved.Items = append(t.saved.Items, itemState{ID: plan.Unknown, stepState: stepState{Outputs: t.outputs}})
	}
	result := waiting(automations.ReasonNotReady, "%v", errUnknown)
	if s.Type != automations.Approval && !s.OnlyReads() {
		action := step.Update
		if len(t.saved.entries()) == 0 {
			action = step.Create
		}
		result.Changes = step.Changed(action, fmt.Sprintf("what step %s (%s) keeps", s.Name, s.Type), "").Changes
	}
	return result
}
