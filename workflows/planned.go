package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/automate"
	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/step"
)

// A team's activity that no worker has taken by then is reported, and asked for again.
const longestPickUp = 15 * time.Second

// stepQueues has the types of step that do not wait on the main queue.
var stepQueues = map[automation.Type]run.Queue{automation.GitRepo: run.QueueGit, automation.GitFile: run.QueueGit, automation.VaultSecret: run.QueueVault}

// doPlanned runs a step of an Automation, or its undo, in the way that suits its type and under its own timeout and retries.
func doPlanned(ctx workflow.Context, p *pass, s automate.Planned, activity step.Func, reading string) bool {
	var outcome automate.Outcome
	c := call{summary: s.Summary, activity: activity, input: step.Input{Target: p.target, Step: s.Name, Reading: reading}, output: &outcome, queue: stepQueues[s.Type]}
	how := callRemote
	switch {
	case s.Type == automation.Activity:
		how = func(ctx workflow.Context, p *pass, c call) (step.Result, *step.Failure) {
			return callTeams(ctx, p, c, s)
		}
	case s.Attempts > 0 || s.Timeout > 0:
		c.attempts, c.interval = s.Attempts, cmp.Or(s.Interval, time.Second)
		// The timeout of an http step is that of each request, of which there are several.
		if c.timeout = s.Timeout; s.Type == automation.HTTP {
			c.timeout = remoteTimeout + 4*s.Timeout
		}
	case s.Type == automation.Apply, s.Type == automation.Wait:
		how = callLocal
	case s.Type == automation.VaultSecret, s.Type == automation.Approval:
		how = callLocalFirst
	}
	done := p.do(ctx, c, givingUp(how, s.Attempts))
	if done && outcome.Skipped {
		line := p.line(s.Summary)
		line.State, line.Note = run.StepSkipped, "its condition is false"
	}
	return done
}

// givingUp makes a failure permanent once the attempts that a step allows are used up.
func givingUp(how caller, attempts int32) caller {
	return func(ctx workflow.Context, p *pass, c call) (step.Result, *step.Failure) {
		result, failure := how(ctx, p, c)
		if failure != nil && failure.Class == step.ClassTransient && attempts > 0 && !failure.LeavesRetryToLoop() {
			failure.Class = step.ClassPermanent
			failure.Message += fmt.Sprintf(". That was the last of %d attempts: `pawl replay %s` tries again", attempts, p.target.Arguments())
		}
		return result, failure
	}
}

// callTeams asks Pawl's step whether a team's own activity is due, runs that, notes its answer, and asks again.
func callTeams(ctx workflow.Context, p *pass, c call, s automate.Planned) (step.Result, *step.Failure) {
	total, failure := callLocal(ctx, p, c)
	outcome := c.output.(*automate.Outcome)
	due := outcome.Call
	if outcome.Call = nil; failure != nil || due == nil {
		return total, failure
	}
	if p.interrupted {
		return total, step.Superseded()
	}
	answer := automate.Answer{Input: c.input.(step.Input), Thing: due.Thing, IdempotencyKey: due.Request.IdempotencyKey}
	c.timeout, c.attempts, c.interval = s.Timeout, s.Attempts, cmp.Or(s.Interval, time.Second)
	options := c.remoteOptions(p)
	options.TaskQueue, options.ScheduleToStartTimeout, options.HeartbeatTimeout = due.TaskQueue, longestPickUp, 0
	p.remoteCalls++
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(p.interruptible, options), due.Name, due.Request).Get(ctx, &answer.Result)
	if p.remoteCalls--; err != nil {
		return total, failureOfTeams(err, due)
	}
	noted, failure := callLocal(ctx, p, call{summary: "Note the answer of " + due.Name, activity: automations.NoteAutomationCall, input: answer})
	if total.Add(noted); failure != nil {
		return total, failure
	}
	last, failure := callLocal(ctx, p, c)
	if total.Add(last); failure == nil && outcome.Call != nil {
		failure = step.Superseded()
	}
	return total, failure
}

func failureOfTeams(err error, due *automate.Call) *step.Failure {
	if timeout, ok := errors.AsType[*temporal.TimeoutError](err); ok && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START {
		return step.Transient("NoWorker", "no worker has taken activity %s from task queue %s: start yours, in Pawl's Temporal namespace", due.Name, due.TaskQueue)
	}
	application, failed := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case !failed || temporal.IsTimeoutError(err):
		return step.Decode(err)
	case application.NonRetryable():
		return step.Permanent("ActivityFailed", "activity %s failed: %s", due.Name, application.Message())
	}
	return step.Transient("ActivityFailed", "activity %s failed: %s", due.Name, application.Message())
}
