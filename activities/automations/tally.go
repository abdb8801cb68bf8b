package automations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

const (
	// maxNamed is how many of a loop's changes or resources a history and a status name.
	maxNamed = 5
	// maxCalls is how many of a team's activities a loop asks for at a time.
	maxCalls = 20
)

// tally sums up the work on many items, in a size that does not depend on their number.
type tally struct {
	// dryRun keeps every change, for a plan to show.
	dryRun bool
	// failedCalls are not asked for again.
	failedCalls []string

	total                 step.Result
	unnamed               map[step.Action]int
	calls                 []*Call
	failure, interruption error
	failures, waits       int
}

func (j *job) newTally() tally {
	return tally{dryRun: j.in.DryRun, failedCalls: j.failedCalls, unnamed: map[step.Action]int{}}
}

// add counts the outcome for one item. Its name, if it has one, goes before a cause.
func (t *tally) add(name string, result step.Result, err error) {
	if name != "" {
		name += ": "
	}
	outcome, _ := result.Output.(Outcome)
	if outcome.Call != nil && len(t.calls) < maxCalls && !slices.Contains(t.failedCalls, outcome.Call.Entry) {
		t.calls = append(t.calls, outcome.Call)
	}
	for _, change := range result.Changes {
		if t.dryRun || len(t.total.Changes) < maxNamed {
			t.total.Changes = append(t.total.Changes, change)
		} else {
			t.unnamed[change.Action]++
		}
	}
	if err != nil {
		t.addFailure(name, err)
	} else if result.Waiting != nil {
		t.addWait(name, *result.Waiting)
	}
	result.Changes, result.Watched = nil, nil // The job has the watches.
	t.total.Add(result)
}

func (t *tally) addFailure(name string, err error) {
	failure, isClassified := errors.AsType[*step.Failure](err)
	if !isClassified || failure.Class == step.ClassSuperseded {
		t.interruption = err
		return
	}
	named := *failure
	named.Message = name + named.Message
	t.failure = step.FirstToRetry(t.failure, &named)
	t.failures++
}

// addWait keeps the first wait, with the earliest time of all.
func (t *tally) addWait(name string, wait step.Wait) {
	t.waits++
	first := t.total.Waiting
	if first == nil {
		wait.Message = name + wait.Message
		t.total.Waiting = &wait
		return
	}
	first.For = min(cmp.Or(first.For, wait.For), cmp.Or(wait.For, first.For))
	if wait.Until.Before(first.Until) {
		first.Until = wait.Until
	}
}

// stopped returns why no further item is tried, or nil.
func (t *tally) stopped(ctx context.Context) error { return cmp.Or(t.interruption, ctx.Err()) }

// sum returns the outcome of all items. of names their step, and err is what has ended the work early.
func (t *tally) sum(of string, err error) (step.Result, error) {
	total := t.total
	for _, action := range []step.Action{step.Create, step.Update, step.Delete} {
		if count := t.unnamed[action]; count > 0 {
			total.Add(step.Changed(action, fmt.Sprintf("%d more for %s", count, of), ""))
		}
	}
	if t.waits > 1 {
		total.Waiting.Message += fmt.Sprintf(" (1 of %d items that wait)", t.waits)
	}
	if len(t.calls) > 0 && err == nil { // The failures come up again once the calls are made.
		total.Output = Outcome{Call: t.calls[0], More: t.calls[1:]}
		return total, nil
	}
	failure, hasFailed := errors.AsType[*step.Failure](t.failure)
	if t.failures > 1 {
		failure.Message += fmt.Sprintf(" (1 of %d items that fail)", t.failures)
	}
	// A stall would end the run, and nothing would look again at the items that no signal wakes.
	if hasFailed && failure.Class == step.ClassPermanent && t.waits > 0 && total.Waiting.For > 0 && !t.dryRun {
		failure.Class, failure.RetryAfter = step.ClassTransient, min(total.Waiting.For, time.Minute)
	}
	return total, cmp.Or(err, t.failure)
}
