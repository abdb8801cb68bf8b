package automations

import (
	"context"
	"slices"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

// tried is the dry run of a step or an undo.
type tried struct {
	name, summary string
	result        step.Result
	err           error
}

// dryRun starts a dry run within a real pass. The copy of the job writes nothing, not even to its state.
func (j *job) dryRun(ctx context.Context) (context.Context, *job) {
	dry := *j
	dry.in.DryRun, dry.state, dry.watched, dry.changing = true, j.state.inMemory(), nil, nil
	overlay := kube.NewOverlay()
	// Only Pawl's own records go into it. The API server would refuse them once a step beside this one has written.
	overlay.Unvalidated = true
	return kube.WithOverlay(ctx, overlay), &dry
}

// tryAll goes on past a wait, and leaves out only the steps that need one which fails.
func (j *job) tryAll(ctx context.Context, steps []*automations.Step) (all []tried) {
	var failed []string
	for _, s := range steps {
		if slices.ContainsFunc(s.Needs, func(name string) bool { return slices.Contains(failed, name) }) {
			failed = append(failed, s.Name)
			continue
		}
		t := tried{name: s.Name, summary: planned(s).Summary}
		if t.result, t.err = j.do(ctx, s); t.err != nil {
			failed = append(failed, s.Name)
		}
		if len(t.result.Changes) > 0 {
			j.changing = append(j.changing, s.Name)
		}
		all = append(all, t)
	}
	return all
}

// tryRun is the dry run of a whole pass.
func (j *job) tryRun(ctx context.Context) []tried {
	all := j.tryAll(ctx, j.program.Steps)
	var unfinished []string
	for _, s := range j.program.Steps {
		if !slices.ContainsFunc(all, func(t tried) bool { return t.name == s.Name && t.err == nil }) {
			unfinished = append(unfinished, s.Name)
		}
	}
	for _, made := range j.unwanted(unfinished) {
		all = append(all, j.tryUndo(ctx, made))
	}
	return all
}

func (j *job) tryUndo(ctx context.Context, made thing) tried {
	t := tried{summary: j.undos([]thing{made})[0].Summary}
	t.result, t.err = j.undo(ctx, made)
	return t
}

// shown takes a wait for a note: the plan has gone on as if it were over.
func (t tried) shown() plan.Step {
	s := plan.StepOf(t.summary, t.result, t.err)
	if s.Waiting != "" {
		s.Notes, s.Waiting = []string{"may wait: " + s.Waiting}, ""
	}
	if outcome, _ := t.result.Output.(Outcome); outcome.Skipped {
		s.Notes = []string{"skipped, as its condition is false"}
	}
	return s
}
