package workflows

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/preview"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

// pass is one trip through the steps, for one version of the object.
type pass struct {
	target   step.Target
	progress *run.Progress
	// visitor is set outside Temporal, where it does the steps of a plan.
	visitor preview.Visitor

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

// do runs one step, notes what came of it, and reports whether it got done.
func (p *pass) do(ctx workflow.Context, c call, how caller) bool {
	if p.interrupted {
		return false
	}
	if c.input == nil {
		c.input = step.Input{Target: p.target}
	}
	if p.visitor != nil {
		result, done := p.visitor.Do(c.summary, c.activity, c.input, c.output)
		p.sum.Add(result)
		return done
	}
	started := workflow.Now(ctx)
	p.begin(c.summary).Started = started
	p.show(ctx)
	defer p.show(ctx)
	p.calls++
	result, failure := how(ctx, p, c)
	p.calls--
	p.sum.Add(result)

	line := p.line(c.summary)
	line.Duration = workflow.Now(ctx).Sub(started)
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
	case failure == nil:
		line.State, line.Note = run.StepWaiting, wait.Message
		state := run.Waiting
		if wait.Reason == run.ReasonWorking {
			state = run.Working
		}
		p.block(c.summary, state, wait.Reason, wait.Message).notAfter = wait.For
	case failure.Class == step.ClassSuperseded:
		line.State, p.interrupted = run.StepInterrupted, true
	case failure.Class == step.ClassPermanent:
		line.State, line.LastError = run.StepFailed, failure.Message
		p.block(c.summary, run.Stalled, failure.Reason, failure.Message)
	default:
		line.State, line.LastError = run.StepRetrying, failure.Message
		p.block(c.summary, run.Retrying, failure.Reason, failure.Message).notBefore = failure.RetryAfter
	}
	return line.State == run.StepDone
}

func (p *pass) skip(summary, why string) {
	if p.visitor != nil {
		p.visitor.Skip(summary, why)
		return
	}
	line := p.begin(summary)
	line.State, line.Note = run.StepSkipped, why
	p.skips = append(p.skips, "Skipped \""+summary+"\": "+why)
}

func (p *pass) block(summary string, state run.State, reason, message string) *blocker {
	p.blockers = append(p.blockers, blocker{Outcome: run.Outcome{State: state, Reason: reason, Message: summary + ": " + message}})
	return &p.blockers[len(p.blockers)-1]
}

// onlySlowStepsLeft reports whether everything under way is waiting on an outside system.
func (p *pass) onlySlowStepsLeft() bool { return p.calls > 0 && p.calls == p.remoteCalls }

// working returns the outcome so far of a pass that has steps under way.
func (p *pass) working() run.Outcome {
	var running []string
	for _, line := range p.progress.Steps {
		if line.State == run.StepRunning {
			running = append(running, line.Summary)
		}
	}
	return run.Outcome{State: run.Working, Reason: run.ReasonWorking, Message: strings.Join(running, "; ")}
}

// outcome returns how the pass ended. While any step can still succeed by itself, the run goes on.
// The order of the blockers does not depend on which ended first, so that the same trouble gives the same status.
func (p *pass) outcome() run.Outcome {
	if len(p.blockers) == 0 {
		return run.Outcome{State: run.Ready, Reason: run.ReasonSucceeded, Message: strings.Join(append([]string{"Up to date"}, p.skips...), ". ")}
	}
	urgency := []run.State{run.Retrying, run.Waiting, run.Working, run.Stalled}
	slices.SortFunc(p.blockers, func(a, b blocker) int {
		return cmp.Or(cmp.Compare(slices.Index(urgency, a.State), slices.Index(urgency, b.State)), cmp.Compare(a.rank, b.rank), strings.Compare(a.Message, b.Message))
	})
	outcome := p.blockers[0].Outcome
	for _, other := range p.blockers[1:] {
		outcome.Message += ". " + other.Message
	}
	return outcome
}
