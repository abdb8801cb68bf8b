package trigger

import (
	"cmp"
	"time"
)

const (
	firstRecheck = 10 * time.Second
	lastRecheck  = 5 * time.Minute

	// Drift that comes back within this time is repaired ever more slowly: something may be undoing each repair.
	driftMemory = time.Minute

	// A batch ends once nothing has changed for a moment, or has been open for long enough.
	batchQuiet, longestBatch = time.Second, 15 * time.Second
)

// need is why an object is not settled. The zero value means that it is.
type need struct {
	reason string
	// cause tells this need from the next, so that each is signalled once. It is empty when the object
	// needs nothing but an open run.
	cause string
	drift bool
	// batched waits for more of the same.
	batched bool
}

// memory is what the trigger keeps about an object. Losing it costs no more than a repeated signal.
type memory struct {
	signalled string
	// resumed is set once a pause has ended, from which an open run has backed off.
	resumed   bool
	recheckAt time.Time
	recheckIn time.Duration

	resyncAt     time.Time
	resyncPeriod time.Duration

	batch batch

	driftAt    time.Time
	driftPause time.Duration
}

type batch struct {
	cause           string
	opened, changed time.Time
}

// endsAt takes in the latest cause.
func (b *batch) endsAt(cause string, now time.Time) time.Time {
	if b.cause != cause {
		b.cause, b.opened, b.changed = cause, cmp.Or(b.opened, now), now
	}
	return earlier(b.changed.Add(batchQuiet), b.opened.Add(longestBatch))
}

// driftAllowed returns when the next repair may start.
func (m *memory) driftAllowed() time.Time { return m.driftAt.Add(m.driftPause) }

func (m *memory) noteDrift(now time.Time) {
	if now.Sub(m.driftAt) > m.driftPause+driftMemory {
		m.driftPause = 0
	}
	m.driftAt, m.driftPause = now, min(max(2*m.driftPause, 100*time.Millisecond), driftMemory)
}

type action int

const (
	doNothing action = iota
	// signal wakes the object's run, or starts one.
	signal
	// nudge is signal, but lets a pass that is under way finish.
	nudge
	// ensureOpen starts a run only if none is open. That mends a run which was terminated,
	// or lost with Temporal's database.
	ensureOpen
)

type decision struct {
	action action
	reason string
	// early marks an ensureOpen that another will follow in less than the longest interval.
	early bool
	// lookAgainAt is zero if only a change should bring the object back.
	lookAgainAt time.Time
}

// decide returns what to do about a need, and the memory to keep once that is done.
func decide(n need, m memory, now time.Time) (decision, memory) {
	resumed := m.resumed
	m.resumed = false
	switch {
	case n == need{}:
		m.signalled, m.recheckAt, m.recheckIn, m.batch = "", time.Time{}, 0, batch{}
		if !m.resyncAt.IsZero() && !now.Before(m.resyncAt) {
			m.resyncAt = time.Time{}
			return decision{action: nudge, reason: "the resync is due", lookAgainAt: now}, m
		}
		return decision{lookAgainAt: m.resyncAt}, m

	case n.cause != "" && n.cause != m.signalled:
		if n.batched {
			if end := m.batch.endsAt(n.cause, now); now.Before(end) {
				return decision{lookAgainAt: end}, m
			}
		}
		m.batch = batch{}
		if n.drift {
			if allowed := m.driftAllowed(); now.Before(allowed) {
				return decision{lookAgainAt: allowed}, m
			}
			m.noteDrift(now)
		}
		m.signalled, m.recheckIn, m.recheckAt = n.cause, firstRecheck, now.Add(firstRecheck)
		return decision{action: signal, reason: n.reason, lookAgainAt: m.recheckAt}, m
	}

	if m.signalled = n.cause; resumed {
		m.recheckIn, m.recheckAt = firstRecheck, now.Add(firstRecheck)
		return decision{action: nudge, reason: "Pawl was resumed", lookAgainAt: m.recheckAt}, m
	}
	if now.Before(m.recheckAt) {
		return decision{lookAgainAt: m.recheckAt}, m
	}
	m.recheckIn = min(max(2*m.recheckIn, firstRecheck), lastRecheck)
	m.recheckAt = now.Add(m.recheckIn)
	return decision{action: ensureOpen, reason: n.reason, early: m.recheckIn < lastRecheck, lookAgainAt: m.recheckAt}, m
}

// earlier takes the zero time to mean never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
