package workflows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"pawl.dev/pawl/activities/automations"
	program "pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
	. "pawl.dev/pawl/workflows/engine"
)

// stepQueues has the types of step that do not wait on the main queue.
var stepQueues = map[program.Type]run.Queue{
	program.GitRepo: run.QueueGit, program.GitFile: run.QueueGit, program.VaultSecret: run.QueueVault,
}

type stepActivity = func(context.Context, automations.StepInput) (step.Result, error)

// callOf returns the call for a step of an Automation, or for its undo, with the step's own timeout and retries.
func (a automationFlows) callOf(p Pass, s automations.Planned, activity stepActivity, reading string) Call {
	input := automations.StepInput{Input: p.Input, Step: s.Name, More: s.More, Reading: reading}
	outcome := &automations.Outcome{}
	options := Options{Executor: AsRemote, Queue: stepQueues[s.Type]}
	if s.Attempts > 0 || s.Timeout > 0 {
		options.Timeout, options.Attempts, options.Interval = s.Timeout, s.Attempts, cmp.Or(s.Interval, time.Second)
	}
	switch {
	case s.Type == program.Activity:
		options.Executor = externalStep{a, activity, input, outcome, s.Loop}.execute
	case s.Loop:
		options.Timeout = BulkOptions().Timeout
	case s.Type == program.HTTP && options.Interval > 0:
		options.Timeout = RemoteTimeout + 4*s.Timeout // Its timeout is for each request, and it makes several.
	case options.Interval > 0: // Only a regular activity takes the step's own timeout and retries.
	case s.Remote: // A cluster that hangs must not hold up the run's other steps, or its signals.
	case s.Type == program.Apply, s.Type == program.Wait, s.Type == program.Lookup:
		options.Executor = AsLocal
	case s.Type == program.VaultSecret, s.Type == program.Approval:
		options.Executor = AsLocalFirst
	}
	if s.Attempts > 0 {
		options.Executor = givingUp(options.Executor, p.Input.Target.Ref)
	}
	c := NewCall(s.Summary, activity, input).With(options).Into(outcome)
	c.SkippedBecause = func() string {
		if outcome.Skipped {
			return "its condition is false"
		}
		return ""
	}
	return c
}

// givingUp makes a failure permanent once the attempts that a step allows are used up.
func givingUp(execute Executor, owner object.Ref) Executor {
	return func(e Execution, c Call) (step.Result, *step.Failure) {
		result, failure := execute(e, c)
		if failure != nil && failure.Class == step.ClassTransient && !failure.LeavesRetryToLoop() {
			failure.Class = step.ClassPermanent
			failure.Message += fmt.Sprintf(
				". That was the last of %d attempts: `pawl replay %s` tries again", c.Attempts, owner.Arguments())
		}
		return result, failure
	}
}

const reasonActivityFailed = "ActivityFailed"

// externalStep is a step that a team's own worker does.
type externalStep struct {
	automationFlows
	activity stepActivity
	input    automations.StepInput
	outcome  *automations.Outcome
	loops    bool
}

// execute asks Pawl's step whether the external activity is due, runs it, stores its answer, and asks again.
// A loop goes on like that until no call is left.
func (s externalStep) execute(e Execution, c Call) (total step.Result, failure *step.Failure) {
	for round := 1; ; round++ {
		*s.outcome = automations.Outcome{}
		asked, askFailure := AsLocal(e, NewCall(c.Summary, s.activity, s.input).Into(s.outcome))
		total.Add(asked)
		total.Waiting, total.Retries = asked.Waiting, total.Retries+asked.Retries
		switch {
		case askFailure != nil || s.outcome.Call == nil:
			return total, cmp.Or(askFailure, failure)
		case round > 1 && !s.loops:
			return total, step.Superseded()
		}
		var isWorkerUp bool
		for _, due := range append([]*automations.Call{s.outcome.Call}, s.outcome.More...) {
			noted, callFailure := s.call(e, c, due)
			total.Add(noted)
			if callFailure != nil {
				s.input.Failed, failure = append(s.input.Failed, due.Entry), mostPressing(failure, callFailure)
			}
			isWorkerUp = isWorkerUp || callFailure == nil || callFailure.Reason == reasonActivityFailed
		}
		if failure != nil && (!s.loops || !isWorkerUp || failure.Class == step.ClassSuperseded) {
			return total, failure
		}
	}
}

// mostPressing prefers an interruption, and then a failure that a retry may fix.
func mostPressing(first, next *step.Failure) *step.Failure {
	if first == nil || next.Class == step.ClassSuperseded ||
		first.Class == step.ClassPermanent && next.Class == step.ClassTransient {
		return next
	}
	return first
}

func (s externalStep) call(e Execution, c Call, due *automations.Call) (step.Result, *step.Failure) {
	if e.Interrupted() {
		return step.Result{}, step.Superseded()
	}
	answer := automations.Answer{StepInput: s.input, Entry: due.Entry, IdempotencyKey: due.Request.IdempotencyKey}
	if err := e.External(c, due.TaskQueue, due.Name, due.Request, &answer.Result); err != nil {
		return step.Result{}, externalFailure(err, due)
	}
	return AsLocal(e, NewCall("Note the answer of "+due.Name, s.NoteAutomationCall, answer))
}

func externalFailure(err error, due *automations.Call) *step.Failure {
	timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
	application, failed := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case timedOut && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START:
		return step.Transient("NoWorker", "no worker has taken activity %s from task queue %s: "+
			"start yours, in Pawl's Temporal namespace", due.Name, due.TaskQueue)
	case timedOut || !failed:
		return step.Decode(err)
	case application.NonRetryable():
		return step.Permanent(reasonActivityFailed, "activity %s failed: %s", due.Name, application.Message())
	}
	return step.Transient(reasonActivityFailed, "activity %s failed: %s", due.Name, application.Message())
}
