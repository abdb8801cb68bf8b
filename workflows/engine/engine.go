// Package engine runs a kind's tree of steps, either in the loop that all kinds share on Temporal, or as a dry run for
// a plan. It names no kind and does no I/O.
package engine

import (
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// Definition is all that a kind supplies to the loop.
type Definition struct {
	Steps    Task
	Teardown Task
	// Revoke ends the access of an object that vanished without a teardown.
	Revoke Task
	// Expire ends the credentials that are overdue while the object is on hold.
	Expire Task
	// Serve is the work that goes on while protection or the teardown limit holds the teardown back.
	Serve Task
}

// Task is a step, or an arrangement of steps. It reports whether what comes after it may start.
type Task func(Pass) bool

// Runner executes steps. There is one for Temporal and one for plans.
type Runner interface {
	// Do runs one step.
	Do(Call) Outcome
	// Skip notes that a step is left out, and why.
	Skip(summary, why string)
	// Report adds fields to the object's status that follow from several steps together.
	Report(step.Result)
	// Parallel runs independent branches, and reports whether all got done. One that fails does not stop the others.
	Parallel(branches []func(Runner) bool) bool
	// Await blocks a branch until other branches have made the condition true.
	Await(condition func() bool)
}

// Outcome is how a step ended.
type Outcome struct {
	step.Result
	// Line is the step's entry in the run's checklist.
	Line run.Step
}

// Done reports whether the steps after this one may start.
func (o Outcome) Done() bool { return o.Line.State == run.StepDone || o.Line.State == run.StepSkipped }

// Pass is what a task sees of one pass through the steps.
type Pass struct {
	Runner
	// Input is the argument of an ordinary step. It names the version of the object that the pass is for.
	Input step.Input
	// rank counts the fallbacks that the task is nested in.
	rank int
}

// Do runs one step.
func (p Pass) Do(c Call) Outcome {
	c.rank = p.rank
	return p.Runner.Do(c)
}

// Run runs a task. A nil task is done.
func (p Pass) Run(t Task) bool { return t == nil || t(p) }
