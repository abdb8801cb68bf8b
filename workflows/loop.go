package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/lifecycle"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/status"
	"pawl.dev/pawl/internal/step"
)

// A history of this many events still replays quickly, and can still be read in the UI.
const longestHistory = 500

// lifecycles only names the activities. The worker supplies the instance that runs them.
var lifecycles *lifecycle.Activities

// kind is all that a workflow supplies to the loop.
type kind struct {
	steps    task
	teardown task
	// revoke ends the access of an object that vanished without a teardown, and expire what is overdue while one is on
	// hold. A kind that hands out no access has neither.
	revoke, expire task
	// serve, if set, is the work that goes on while protection or the limit holds the teardown back.
	serve task
}

// loop is a run: it makes passes until the object is settled and no signal is left.
type loop struct {
	run.Request
	kind            kind
	signals, nudges workflow.ReceiveChannel

	// root is cancelled from Temporal's own UI or CLI. The work goes on under a context that is not.
	root                                 workflow.Context
	cancellationSeen, cancellationStored bool
	// target is the version of the object that the latest pass was for.
	target step.Target
}

func runLoop(root workflow.Context, request run.Request, k kind) (run.Progress, error) {
	if question, asked := root.(*kindQuestion); asked {
		question.answer = k
		return run.Progress{}, nil
	}
	l := &loop{Request: request, kind: k, root: root}
	l.target.Ref = request.Object
	if err := l.listen(root); err != nil {
		return l.Progress, err
	}
	ctx, _ := workflow.NewDisconnectedContext(root)
	for {
		// Nothing may block between a look at the signals and a return, or a signal could be lost.
		l.takeSignals()
		if historyIsLong(ctx) && !l.mustStoreCancellation() {
			return l.Progress, l.continueAsNew(ctx)
		}
		p := l.makePass(ctx)
		switch {
		case p.interrupted || l.signalled():
		case l.Progress.Outcome.State.Unfinished():
			l.backOff(ctx, p)
		default:
			return l.finish()
		}
	}
}

func (l *loop) listen(ctx workflow.Context) error {
	l.signals, l.nudges = workflow.GetSignalChannel(ctx, run.SignalWake), workflow.GetSignalChannel(ctx, run.SignalNudge)
	return workflow.SetQueryHandler(ctx, run.QueryProgress, func() (run.Progress, error) { return l.Progress, nil })
}

func (l *loop) continueAsNew(ctx workflow.Context) error {
	return workflow.NewContinueAsNewError(ctx, workflow.GetInfo(ctx).WorkflowType.Name, l.Request)
}

// takeSignals coalesces all that have arrived into the latest.
func (l *loop) takeSignals() {
	l.cancellationSeen = l.root.Err() != nil
	for {
		var wake run.Wake
		// A nudge is sent only for the fingerprint that is stored, so a wake beside it has the newer one.
		if !l.nudges.ReceiveAsync(&wake) && !l.signals.ReceiveAsync(&wake) {
			return
		}
		wake.Fingerprint = cmp.Or(wake.Fingerprint, l.Wake.Fingerprint)
		l.Wake = wake
		l.Progress.Reason, l.BlockedSince = wake.Reason, time.Time{}
	}
}

func (l *loop) woken() bool {
	return l.signals.Len() > 0 || (l.root.Err() != nil && !l.cancellationSeen)
}

func (l *loop) signalled() bool { return l.woken() || l.nudges.Len() > 0 }

func (l *loop) mustStoreCancellation() bool { return l.cancellationSeen && !l.cancellationStored }

func historyIsLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > longestHistory
}

// makePass reads the object, does what it asks for, and reports the outcome unless it was interrupted.
func (l *loop) makePass(ctx workflow.Context) *pass {
	l.Progress.Passes++
	l.Progress.NextPass = time.Time{}
	p := &pass{target: l.target, progress: &l.Progress}
	p.target.ClustersSeen, p.target.Vanished = l.Wake.ClustersSeen, l.Wake.Vanished
	snapshot, ok := l.readObject(ctx, p)
	outcome := p.outcome()
	if ok {
		outcome = l.act(ctx, p, snapshot)
	} else {
		p.target = step.Target{Ref: l.Object} // The failure is reported on whichever version is there.
	}
	if p.interrupted {
		return p
	}
	if !snapshot.Gone {
		outcome = l.conclude(ctx, p, outcome)
	}
	if !p.interrupted {
		p.settleLines(snapshot.Hold != "")
		l.Progress.Outcome = outcome
	}
	return p
}

func (l *loop) readObject(ctx workflow.Context, p *pass) (lifecycle.Snapshot, bool) {
	var snapshot lifecycle.Snapshot
	if l.mustStoreCancellation() {
		l.cancellationStored = p.do(ctx, call{summary: "Store the cancellation", activity: lifecycles.StoreCancellation}, callLocal)
		if !l.cancellationStored {
			return snapshot, false
		}
	}
	if !p.do(ctx, call{summary: "Read " + l.Object.String(), activity: lifecycles.BeginPass, output: &snapshot}, callLocal) {
		return snapshot, false
	}
	if !snapshot.Gone {
		if l.target.UID != "" && l.target.UID != snapshot.Target.UID {
			l.Progress.Changes = nil // They were those of a namesake that was deleted.
		}
		l.target, p.target = snapshot.Target, snapshot.Target
		l.Progress.Replay = snapshot.Replay
	}
	return snapshot, true
}

// act runs the steps or the teardown, unless the object is on hold.
func (l *loop) act(ctx workflow.Context, p *pass, snapshot lifecycle.Snapshot) run.Outcome {
	held := run.Outcome{Reason: string(snapshot.Hold), Message: snapshot.HoldMessage}
	switch {
	case snapshot.Gone:
		return run.Outcome{State: run.Gone, Reason: run.ReasonDeleted, Message: "The object is gone"}
	case snapshot.Target.Vanished:
		if l.supervise(ctx, p, inOrder(l.kind.revoke), snapshot) {
			return run.Outcome{State: run.Gone, Reason: run.ReasonDeleted, Message: "It vanished without a teardown"}
		}
	case snapshot.Overdue && !l.supervise(ctx, p, l.kind.expire, snapshot):
	case snapshot.Hold == object.Cancelled:
		held.State = run.Cancelled
		return held
	case snapshot.Hold == object.Suspended:
		held.State = run.Suspended
		return held
	case snapshot.Hold != "":
		held.State = l.serve(ctx, p, snapshot)
		return held
	case !snapshot.Deleting:
		l.supervise(ctx, p, l.kind.steps, snapshot)
	case l.supervise(ctx, p, l.kind.teardown, snapshot):
		return run.Outcome{State: run.Gone, Reason: run.ReasonDeleted, Message: "Torn down"}
	}
	return p.outcome()
}

// supervise runs a task, and interrupts it when the run is woken. Even then it waits for the calls in flight,
// or a create could land after the teardown.
func (l *loop) supervise(ctx workflow.Context, p *pass, work task, snapshot lifecycle.Snapshot) bool {
	var cancel workflow.CancelFunc
	p.interruptible, cancel = workflow.WithCancel(ctx)
	var ended, done, reported bool
	workflow.Go(ctx, func(ctx workflow.Context) {
		done = work(ctx, p)
		ended = true
	})
	hasNews := func() bool {
		return !reported && p.onlySlowStepsLeft() && (snapshot.Unreported || len(p.sum.Changes) > 0)
	}
	for !ended {
		await(ctx, func() bool { return ended || p.interrupted || l.woken() || hasNews() })
		switch {
		case ended:
		case p.interrupted || l.woken():
			p.interrupted = true
			cancel()
			await(ctx, func() bool { return ended })
		default:
			reported = true
			// If this fails, the report at the end of the pass makes up for it.
			_, _ = callLocal(ctx, p, call{summary: "Report progress", activity: lifecycles.ReportStatus, input: l.report(ctx, p, p.working())})
		}
	}
	return done
}

// conclude writes the outcome to the object, or lets the object go. It returns the outcome, or why that failed.
func (l *loop) conclude(ctx workflow.Context, p *pass, outcome run.Outcome) run.Outcome {
	if outcome.State == run.Gone {
		if p.do(ctx, call{summary: "Remove the finalizer", activity: lifecycles.ReleaseObject, input: l.report(ctx, p, outcome)}, callLocal) {
			return outcome
		}
		outcome = p.outcome()
	}
	if p.do(ctx, call{summary: "Report the status", activity: lifecycles.ReportStatus, input: l.report(ctx, p, outcome)}, callLocal) {
		return outcome
	}
	return p.outcome()
}

func (l *loop) report(ctx workflow.Context, p *pass, outcome run.Outcome) status.Report {
	var sum step.Result
	sum.Add(p.sum) // A copy, because steps may go on while the report is written.
	return status.Report{
		Target: p.target, Outcome: outcome, Wake: l.Wake, RunID: workflow.GetInfo(ctx).WorkflowExecution.RunID,
		Replay: l.Progress.Replay, Changes: l.Progress.Changes, Fields: sum.Status, Conditions: sum.Conditions, Watched: sum.Watched,
		Held: sum.Held, Warnings: sum.Warnings, Policy: sum.Policy,
	}
}

// backOff waits for a signal, or for the time of the next pass.
func (l *loop) backOff(ctx workflow.Context, p *pass) {
	now := workflow.Now(ctx)
	if l.BlockedSince.IsZero() {
		l.BlockedSince = now
	}
	delay := backoff(now.Sub(l.BlockedSince), p.blockers)
	l.Progress.NextPass = now.Add(delay)
	timerCtx, cancel := workflow.WithCancel(ctx)
	defer cancel()
	timer := workflow.NewTimerWithOptions(timerCtx, delay, workflow.TimerOptions{Summary: l.Progress.Outcome.Reason + ": wait for a change, then try again"})
	await(ctx, func() bool { return timer.IsReady() || l.signalled() })
}

// finish closes the run so that Temporal lists it as completed, failed or cancelled.
func (l *loop) finish() (run.Progress, error) {
	switch outcome := l.Progress.Outcome; outcome.State {
	case run.Stalled:
		return l.Progress, temporal.NewNonRetryableApplicationError(outcome.Message, outcome.Reason, nil, l.Progress)
	case run.Cancelled:
		return l.Progress, temporal.NewCanceledError(l.Progress)
	default:
		return l.Progress, nil
	}
}

// await is for the loop's own context, which nothing cancels, so that it cannot fail.
func await(ctx workflow.Context, condition func() bool) { _ = workflow.Await(ctx, condition) }
