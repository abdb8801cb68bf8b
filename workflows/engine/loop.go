package engine

import (
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/core/run"
)

const (
	// A history of this many events still replays quickly, and can still be read in the UI.
	longestHistory = 500

	shortestRetry = 2 * time.Second
	// A wait ends by signal, so its timer is only a safety net.
	shortestWait   = 30 * time.Second
	longestBackoff = 5 * time.Minute

	// After this many passes in a row were cut short, the next is pinned to what it first reads.
	pinAfter = 2
)

// loop is a run: it makes passes until its work is settled and no signal is left.
type loop struct {
	run.Request
	wakes, nudges workflow.ReceiveChannel
	// interruptions counts the passes that were cut short since the run was last idle.
	interruptions int

	// root is cancelled from Temporal's own UI or CLI.
	root                                 workflow.Context
	cancellationSeen, cancellationStored bool
}

// run calls makePass under ctx, which is root or a context that is disconnected from it.
func (l *loop) run(ctx workflow.Context, makePass func(workflow.Context, *passState)) (run.Progress, error) {
	l.wakes = workflow.GetSignalChannel(l.root, run.SignalWake)
	l.nudges = workflow.GetSignalChannel(l.root, run.SignalNudge)
	err := workflow.SetQueryHandler(l.root, run.QueryProgress, func() (run.Progress, error) { return l.Progress, nil })
	if err != nil {
		return l.Progress, err
	}
	for ctx.Err() == nil {
		// Nothing may block between a check of the signals and a return, or a signal could be lost.
		l.takeSignals()
		if historyIsLong(ctx) && !l.mustStoreCancellation() {
			return l.Progress, workflow.NewContinueAsNewError(ctx, workflow.GetInfo(ctx).WorkflowType.Name, l.Request)
		}
		l.Progress.Passes++
		l.Progress.NextPass = time.Time{}
		p := &passState{progress: &l.Progress, interruptible: ctx}
		makePass(ctx, p)
		switch {
		case p.interrupted:
			l.interruptions++
		case l.signalled():
		case l.Progress.Outcome.State.Unfinished():
			l.interruptions = 0
			l.backOff(ctx, p)
		default:
			return l.finish()
		}
	}
	return l.Progress, ctx.Err()
}

// takeSignals merges all signals that have arrived into one.
func (l *loop) takeSignals() {
	l.cancellationSeen = l.root.Err() != nil
	var signals []run.Wake
	for wake := (run.Wake{}); l.nudges.ReceiveAsync(&wake) || l.wakes.ReceiveAsync(&wake); wake = (run.Wake{}) {
		signals = append(signals, wake)
	}
	slices.SortStableFunc(signals, func(a, b run.Wake) int { return a.At.Compare(b.At) })
	for _, wake := range signals {
		l.Wake = l.Wake.Merge(wake)
		l.Progress.Reason, l.BlockedSince = wake.Reason, time.Time{}
	}
}

// woken reports whether something has arrived that interrupts a pass.
func (l *loop) woken() bool { return l.wakes.Len() > 0 || l.root.Err() != nil && !l.cancellationSeen }

func (l *loop) signalled() bool { return l.woken() || l.nudges.Len() > 0 }

func (l *loop) mustStoreCancellation() bool { return l.cancellationSeen && !l.cancellationStored }

func historyIsLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > longestHistory
}

// backOff waits for a signal, or for the time of the next pass.
func (l *loop) backOff(ctx workflow.Context, p *passState) {
	now := workflow.Now(ctx)
	if l.BlockedSince.IsZero() {
		l.BlockedSince = now
	}
	delay := delayAfter(now.Sub(l.BlockedSince), p.blockers)
	l.Progress.NextPass = now.Add(delay)
	timerCtx, cancel := workflow.WithCancel(ctx)
	defer cancel()
	summary := l.Progress.Outcome.Reason + ": wait for a change, then try again"
	timer := workflow.NewTimerWithOptions(timerCtx, delay, workflow.TimerOptions{Summary: summary})
	p.on(ctx).Await(func() bool { return timer.IsReady() || l.signalled() })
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

// delayAfter returns the time to the next pass: a quarter of how long the object has been blocked.
// So a short outage is followed by a quick recovery, and a long one costs few passes.
func delayAfter(blockedFor time.Duration, blockers []blocker) time.Duration {
	shortest := shortestWait
	for _, b := range blockers {
		if b.State == run.Retrying {
			shortest = shortestRetry
		}
	}
	delay := min(max(blockedFor/4, shortest), longestBackoff)
	for _, b := range blockers {
		if b.notAfter > 0 {
			delay = min(delay, b.notAfter)
		}
	}
	for _, b := range blockers {
		delay = max(delay, b.notBefore)
	}
	return delay
}
