package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// passState is what the branches of one pass share.
type passState struct {
	target   step.Target
	progress *run.Progress

	// interruptible is cancelled when the pass is interrupted.
	interruptible workflow.Context
	interrupted   bool
	// calls counts the steps under way, and remoteCalls those of them that are regular activities.
	calls, remoteCalls int
	// activities counts the regular activities that were started.
	activities int

	// sum adds up the steps' results.
	sum      step.Result
	blockers []blocker
	skips    []string
}

// blocker is why a step did not get done.
type blocker struct {
	run.Outcome
	// notBefore and notAfter bound the time to the next pass. Zero means no bound.
	notBefore, notAfter time.Duration
	// rank is higher for a consequence than for its cause.
	rank int
}

// on returns the pass as a task in the coroutine of ctx sees it.
func (p *passState) on(ctx workflow.Context) Pass {
	return Pass{Runner: Execution{ctx, p}, Input: step.Input{Target: p.target}}
}

// note adds what a step has returned to the pass and to the step's line.
func (p *passState) note(c Call, line *run.Step, result step.Result, failure *step.Failure) {
	p.sum.Add(result)
	line.Attempts += 1 + result.Retries
	for _, change := range result.Changes {
		line.Changes = appendChange(line.Changes, change)
		p.progress.Changes = appendChange(p.progress.Changes, change)
	}
	switch wait := result.Waiting; {
	case failure == nil && wait == nil:
		line.State = run.StepDone
		if len(result.Warnings) > 0 {
			line.Note = result.Warnings[0].Message
		}
		if c.SkippedBecause != nil && c.SkippedBecause() != "" {
			line.State, line.Note = run.StepSkipped, c.SkippedBecause()
		}
	case failure == nil:
		line.State, line.Note = run.StepWaiting, wait.Message
		state := run.Waiting
		if wait.Reason == run.ReasonWorking {
			state = run.Working
		}
		b := p.block(c, state, wait.Reason, wait.Message)
		b.notAfter, b.Until = wait.For, wait.Until
	case failure.Class == step.ClassSuperseded:
		line.State, p.interrupted = run.StepInterrupted, true
	case failure.Class == step.ClassPermanent:
		line.State, line.LastError = run.StepFailed, failure.Message
		p.block(c, run.Stalled, failure.Reason, failure.Message)
	default:
		line.State, line.LastError = run.StepRetrying, failure.Message
		p.block(c, run.Retrying, failure.Reason, failure.Message).notBefore = failure.RetryAfter
	}
}

func (p *passState) block(c Call, state run.State, reason, message string) *blocker {
	outcome := run.Outcome{State: state, Reason: reason, Message: c.Summary + ": " + message}
	p.blockers = append(p.blockers, blocker{Outcome: outcome, rank: c.rank})
	return &p.blockers[len(p.blockers)-1]
}

// onlySlowStepsLeft reports whether every step under way is waiting on an outside system.
func (p *passState) onlySlowStepsLeft() bool { return p.calls > 0 && p.calls == p.remoteCalls }

// working returns the outcome so far of a pass that has steps under way.
func (p *passState) working() run.Outcome {
	var running []string
	for _, line := range p.progress.Steps {
		if line.State == run.StepRunning {
			running = append(running, line.Summary)
		}
	}
	return run.Outcome{State: run.Working, Reason: run.ReasonWorking, Message: strings.Join(running, "; ")}
}

// outcome returns how the pass ended. The run goes on while any step can still succeed by itself.
// The blockers are sorted, so that the same trouble gives the same status whichever step ended first.
func (p *passState) outcome() run.Outcome {
	if len(p.blockers) == 0 {
		notes := slices.Sorted(slices.Values(p.sum.Notes))
		message := strings.Join(slices.Concat([]string{"Up to date"}, p.skips, notes), ". ")
		return run.Outcome{State: run.Ready, Reason: run.ReasonSucceeded, Message: message}
	}
	urgency := []run.State{run.Retrying, run.Waiting, run.Working, run.Stalled}
	slices.SortFunc(p.blockers, func(a, b blocker) int {
		return cmp.Or(
			cmp.Compare(slices.Index(urgency, a.State), slices.Index(urgency, b.State)),
			cmp.Compare(a.rank, b.rank),
			strings.Compare(a.Message, b.Message),
		)
	})
	outcome := p.blockers[0].Outcome
	for _, other := range p.blockers[1:] {
		outcome.Message += ". " + other.Message
		if other.State != run.Working && other.Until.Before(outcome.Until) {
			outcome.Until = other.Until // A blocker with no end has the zero time, which comes first.
		}
	}
	return outcome
}

// Execution is the Runner on Temporal. Each branch of a pass has its own.
type Execution struct {
	ctx workflow.Context
	*passState
}

// Interrupted reports whether a signal or a newer version of the object has ended the pass.
func (e Execution) Interrupted() bool { return e.interrupted }

// Do implements Runner.
func (e Execution) Do(c Call) Outcome {
	if e.interrupted {
		return Outcome{Line: run.Step{State: run.StepInterrupted}}
	}
	started := workflow.Now(e.ctx)
	e.begin(c.Summary).Started = started
	e.show(e.ctx)
	defer e.show(e.ctx)
	e.calls++
	result, failure := c.Executor(e, c)
	e.calls--

	line := e.line(c.Summary)
	line.Duration = workflow.Now(e.ctx).Sub(started)
	e.note(c, line, result, failure)
	return Outcome{Result: result, Line: *line}
}

// Skip implements Runner.
func (e Execution) Skip(summary, why string) {
	line := e.begin(summary)
	line.State, line.Note = run.StepSkipped, why
	e.skips = append(e.skips, "Skipped \""+summary+"\": "+why)
}

// Report implements Runner.
func (e Execution) Report(result step.Result) { e.sum.Add(result) }

// Parallel implements Runner. Histories depend on the order in which it starts the branches.
func (e Execution) Parallel(branches []func(Runner) bool) bool {
	done, running := true, workflow.NewWaitGroup(e.ctx)
	for _, branch := range branches {
		running.Go(e.ctx, func(ctx workflow.Context) {
			if !branch(Execution{ctx, e.passState}) {
				done = false
			}
		})
	}
	running.Wait(e.ctx)
	return done
}

// Await implements Runner. It fails only when a standalone workflow is cancelled, which the loop then sees.
func (e Execution) Await(condition func() bool) { _ = workflow.Await(e.ctx, condition) }
