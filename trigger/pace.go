package trigger

import (
	"fmt"
	"time"

	"pawl.dev/pawl/internal/core/run"
)

const (
	// This many changes in a row interrupt the pass under way. Later changes let it finish, or it never would.
	interruptions = 3

	// Signals form a streak while they follow each other within streakGap. The first few are sent at once.
	streakGap, freeSignals = 5 * time.Second, 15
	// After those, each signal waits for a pause. For an input that keeps changing, the pause grows.
	shortestPause, reportedPause, longestPause = time.Second, 3 * time.Second, 15 * time.Second
)

// pace slows down the runs of an object whose changes never stop, so that it lags and other objects do not.
type pace struct {
	signalledAt time.Time
	streak      int
	pause       time.Duration
	// unanswered counts the signals since the status last reflected every change.
	unanswered int
	// withheld is set if a change has had to wait since the last signal.
	withheld bool
}

// allowedAt returns when a need may be signalled.
func (p *pace) allowedAt(n Need) time.Time {
	if n.Input {
		return p.signalledAt.Add(p.pause)
	}
	return p.signalledAt.Add(min(p.pause, shortestPause))
}

// note counts a signal.
func (p *pace) note(n Need, now time.Time) {
	if now.Sub(p.signalledAt) > p.pause+streakGap {
		p.streak, p.pause = 0, 0
	}
	p.signalledAt, p.withheld = now, false
	p.streak++
	switch {
	case p.streak < freeSignals:
	case p.pause == 0:
		p.pause = shortestPause
	case n.Input:
		p.pause = min(p.pause*3/2, longestPause)
	}
}

// unsettled returns what the status says in place of Ready while an input is slowed down, or the zero value.
func (p *pace) unsettled(n Need) run.Outcome {
	if !n.Input || p.pause < reportedPause {
		return run.Outcome{}
	}
	return run.Outcome{State: run.Waiting, Reason: run.ReasonKeepsChanging, Message: fmt.Sprintf(
		"It keeps changing, because again and again %s. Pawl follows with a lag of up to %s. "+
			"If two objects feed each other, break that loop", n.Reason, longestPause)}
}

// DriftMemory is how long a repair is remembered.
const DriftMemory = time.Minute

// DriftBackoff repairs drift ever more slowly while it keeps coming back, as something may be undoing each repair.
type DriftBackoff struct {
	repairedAt time.Time
	pause      time.Duration
}

// AllowedAt returns when the next repair may start.
func (b *DriftBackoff) AllowedAt() time.Time { return b.repairedAt.Add(b.pause) }

// Note counts a repair.
func (b *DriftBackoff) Note(now time.Time) {
	if now.Sub(b.repairedAt) > b.pause+DriftMemory {
		b.pause = 0
	}
	b.repairedAt, b.pause = now, min(max(2*b.pause, 100*time.Millisecond), DriftMemory)
}
