package trigger

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/run"
)

const (
	firstRecheck = 10 * time.Second
	lastRecheck  = 5 * time.Minute

	// A batch ends once nothing has changed for a moment, or has been open for long enough.
	batchQuiet, longestBatch = time.Second, 15 * time.Second
)

// signalState is what decide keeps about an object. Losing it costs no more than a repeated signal.
type signalState struct {
	// signalled is the cause of the last need that was signalled.
	signalled string
	// resumed is set when a pause has ended. An open run has backed off meanwhile, and needs a nudge.
	resumed   bool
	recheckAt time.Time
	recheckIn time.Duration

	resyncAt     time.Time
	resyncPeriod time.Duration

	batch batch

	drift DriftBackoff
	pace  pace
}

type batch struct {
	cause           string
	opened, changed time.Time
}

// endsAt adds the latest cause to the batch, and returns when to signal.
func (b *batch) endsAt(cause string, now time.Time) time.Time {
	if b.cause != cause {
		b.cause, b.opened, b.changed = cause, cmp.Or(b.opened, now), now
	}
	return earlier(b.changed.Add(batchQuiet), b.opened.Add(longestBatch))
}

type action int

const (
	doNothing action = iota
	// signal wakes the object's run, or starts a run.
	signal
	// nudge is signal, but lets a pass that is under way finish.
	nudge
	// ensureOpen starts a run only if none is open. That replaces a run which was terminated,
	// or lost with Temporal's database.
	ensureOpen
)

type decision struct {
	action action
	reason string
	// isNew is set for the first signal of a need.
	isNew bool
	// early is set for the first, frequent checks of a run. They may be left out while Temporal is busy.
	early bool
	// requeueAt is zero if only a change should bring the object back.
	requeueAt time.Time
}

// decide returns what to do about a need, and the state to keep once that is done.
func decide(n Need, m signalState, now time.Time) (decision, signalState) {
	resumed := m.resumed
	m.resumed = false
	if n.Cause == "" {
		m.pace.unanswered = 0
	}
	switch {
	case n == Need{}:
		m.signalled, m.recheckAt, m.recheckIn, m.batch = "", time.Time{}, 0, batch{}
		if m.pace.withheld {
			return decideReverted(m, now)
		}
		if !m.resyncAt.IsZero() && !now.Before(m.resyncAt) {
			m.resyncAt = time.Time{}
			return decision{action: nudge, reason: run.Resync, requeueAt: now}, m
		}
		return decision{requeueAt: m.resyncAt}, m

	case n.Cause != "" && n.Cause != m.signalled:
		return decideChange(n, m, now)
	}

	m.signalled = n.Cause
	if resumed {
		m.recheckIn, m.recheckAt = firstRecheck, now.Add(firstRecheck)
		return decision{action: nudge, reason: "Pawl was resumed", requeueAt: m.recheckAt}, m
	}
	if now.Before(m.recheckAt) {
		return decision{requeueAt: m.recheckAt}, m
	}
	m.recheckIn = min(max(2*m.recheckIn, firstRecheck), lastRecheck)
	m.recheckAt = now.Add(m.recheckIn)
	return decision{action: ensureOpen, reason: n.Reason, early: m.recheckIn < lastRecheck, requeueAt: m.recheckAt}, m
}

// decideChange is decide for a need that has not been signalled yet.
func decideChange(n Need, m signalState, now time.Time) (decision, signalState) {
	allowed := m.pace.allowedAt(n)
	m.pace.withheld = m.pace.withheld || !n.Drift && now.Before(allowed)
	if n.Drift {
		allowed = m.drift.AllowedAt()
	} else if n.Batched {
		if end := m.batch.endsAt(n.Cause, now); end.After(allowed) {
			allowed = end
		}
	}
	if now.Before(allowed) {
		return decision{requeueAt: allowed}, m
	}
	if n.Drift {
		m.drift.Note(now)
	} else {
		m.pace.note(n, now)
	}
	m.batch, m.signalled, m.recheckIn, m.recheckAt = batch{}, n.Cause, firstRecheck, now.Add(firstRecheck)
	d := decision{action: signal, reason: n.Reason, isNew: true, requeueAt: m.recheckAt}
	m.pace.unanswered++
	if m.pace.unanswered > interruptions {
		d.action = nudge
	}
	return d, m
}

// decideReverted is decide for a change that was taken back while it waited. The fingerprints agree again, but the last
// pass may have read that change.
func decideReverted(m signalState, now time.Time) (decision, signalState) {
	reverted := Need{Reason: "a change was taken back", Input: true}
	if allowed := m.pace.allowedAt(reverted); now.Before(allowed) {
		return decision{requeueAt: allowed}, m
	}
	m.pace.note(reverted, now)
	return decision{action: nudge, reason: reverted.Reason, requeueAt: m.resyncAt}, m
}

// earlier takes the zero time to mean never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// nextResync returns the object's first slot after a time, or zero if there is no resync.
// Slots are fixed on the clock and spread by UID, so nothing has to be stored, and a restart moves no slot.
func nextResync(obj metav1.Object, period time.Duration, after time.Time) time.Time {
	if period <= 0 {
		return time.Time{}
	}
	if earliest := firstResync(obj, period); after.Before(earliest) {
		after = earliest
	}
	slot := after.Add(slotOf(obj, period) - time.Duration(after.UnixNano())%period)
	if !slot.After(after) {
		slot = slot.Add(period)
	}
	return slot
}

// firstResync leaves out a new object, which has only just had its first run.
func firstResync(obj metav1.Object, period time.Duration) time.Time {
	return obj.GetCreationTimestamp().Add(period / 2)
}

// slotOf returns how far into each period an object's resync is due. Periods are counted from 1970.
func slotOf(obj metav1.Object, period time.Duration) time.Duration {
	sum := sha256.Sum256([]byte(obj.GetUID()))
	return time.Duration(binary.BigEndian.Uint64(sum[:]) % uint64(period))
}
