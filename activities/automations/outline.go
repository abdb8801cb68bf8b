package automations

import (
	"context"
	"time"

	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/step"
)

// Outline is what the workflow of a run needs to know. It is stored in histories, so it holds no template.
type Outline struct {
	// Ending says why the run has to be undone. It then has no steps.
	Ending   string    `json:"ending,omitempty"`
	Revision string    `json:"revision,omitempty"`
	Reading  string    `json:"reading,omitempty"`
	Steps    []Planned `json:"steps,omitempty"`
}

// Planned is a step, or the undo of an inventory entry.
type Planned struct {
	// Name is the step's name, or the entry's key.
	Name    string           `json:"name"`
	Summary string           `json:"summary"`
	Type    automations.Type `json:"type"`
	Needs   []string         `json:"needs,omitempty"`

	// Holds, if set, makes this the check whether undoing the entries with these keys needs a confirmation.
	Holds []string `json:"holds,omitempty"`

	// Timeout is for one attempt.
	Timeout  time.Duration `json:"timeout,omitempty"`
	Attempts int32         `json:"attempts,omitempty"`
	Interval time.Duration `json:"interval,omitempty"`
}

func planned(s *automations.Step) Planned {
	p := Planned{Name: s.Name, Summary: s.Name + " (" + string(s.Type) + ")", Type: s.Type, Needs: s.Needs}
	if !s.Waits() {
		p.Timeout = s.Limit()
	}
	if s.Retry != nil {
		p.Attempts, p.Interval = s.Retry.Attempts, automations.Duration(s.Retry.Interval)
	}
	return p
}

// OutlineAutomationRun reads the object, and returns an Outline as its output.
func (a *Activities) OutlineAutomationRun(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.with(ctx, StepInput{Input: in}, func(j *job) (step.Result, error) {
		rebuilt, err := j.reconcileInventory(ctx)
		if err != nil {
			return rebuilt, err
		}
		ending, result, err := j.evaluate(ctx)
		result.Add(rebuilt)
		result.Output = Outline{Ending: ending}
		if ending != "" || result.Waiting != nil || err != nil {
			return result, err
		}
		o := Outline{Revision: j.program.Revision, Reading: j.reading()}
		for _, s := range j.program.Steps {
			o.Steps = append(o.Steps, planned(s))
		}
		result.Output = o
		return result, nil
	})
}
