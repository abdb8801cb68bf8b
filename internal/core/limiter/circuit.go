package limiter

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// failuresToOpen counts sources that fail for the first time, with no success between them.
	failuresToOpen = 3

	// Sources that have failed have probes of their own, so that they cannot keep a healthy source from its probe.
	probeInterval        = 2 * time.Second
	suspectProbeInterval = 4 * time.Second

	// ShortestPostponement is long enough that the run loop makes the next attempt, and not Temporal.
	ShortestPostponement = 6 * time.Second
	// retryInterval is the time between two runs that come back to probe.
	retryInterval = 5 * time.Second
	// All other runs are woken when the circuit closes. Their timers matter only if this worker has stopped by then.
	shortestFallback, longestFallback = 2 * time.Minute, 5 * time.Minute
)

// circuit is what is known of a scope in which calls have failed.
type circuit struct {
	// suspects has the time of the last failure of each source that has not succeeded since.
	suspects map[string]time.Time
	// streak counts the new suspects since the last success.
	streak int
	// last is the answer to the last call that failed.
	last any
	// openedAt is zero while the circuit is closed.
	openedAt time.Time
	// notBefore is the end of a rate limit.
	notBefore time.Time

	probedAt, suspectProbedAt time.Time
	// probeEnded is set while a probe is under way.
	probeEnded chan struct{}

	// waiting has the time at which each object that was turned away comes back.
	waiting   map[string]time.Time
	lastRetry time.Time
	waking    bool
}

func (c *circuit) isOpen() bool { return c != nil && !c.openedAt.IsZero() }

func (c *circuit) isSuspect(sources []string) bool {
	return slices.ContainsFunc(sources, func(source string) bool { return !c.suspects[source].IsZero() })
}

func (c *circuit) mayProbe(sources []string) bool {
	switch {
	case time.Now().Before(c.notBefore):
		return false
	case c.isSuspect(sources):
		return time.Since(c.suspectProbedAt) >= suspectProbeInterval
	}
	return time.Since(c.probedAt) >= probeInterval
}

func (c *circuit) beginProbe(sources []string) {
	if c.isSuspect(sources) {
		c.suspectProbedAt = time.Now()
		return
	}
	c.probedAt = time.Now()
	if c.probeEnded == nil {
		c.probeEnded = make(chan struct{})
	}
}

func (c *circuit) endProbe() {
	if c.probeEnded != nil {
		close(c.probeEnded)
		c.probeEnded = nil
	}
}

func (c *circuit) fail(sources []string, answer any, pause time.Duration) {
	now := time.Now()
	if !c.isSuspect(sources) {
		c.streak++
		c.endProbe()
	}
	for _, source := range sources {
		c.suspects[source] = now
	}
	c.last, c.notBefore = answer, later(c.notBefore, now.Add(pause))
	if !c.isOpen() && (c.streak >= failuresToOpen || pause > 0) {
		c.openedAt, c.suspectProbedAt, c.probedAt = now, time.Time{}, time.Time{}
	}
}

// succeed keeps the other suspects. So a few sources that always fail open the circuit only once.
func (c *circuit) succeed(sources []string) {
	if time.Now().Before(c.notBefore) {
		return // The call was under way when the rate limit began.
	}
	for _, source := range sources {
		delete(c.suspects, source)
	}
	c.streak, c.openedAt, c.lastRetry = 0, time.Time{}, time.Time{}
	c.endProbe()
}

// enqueue returns when an object should try again. The objects take turns, so that the number of passes during an
// outage hardly grows with the number of objects.
func (c *circuit) enqueue(object string) time.Duration {
	now := time.Now()
	earliest := later(now.Add(ShortestPostponement), c.notBefore)
	if given := c.waiting[object]; given.After(now) {
		return later(given, earliest).Sub(now) // Another step of the same pass has been here.
	}
	fallback := min(shortestFallback+2*now.Sub(c.openedAt), longestFallback)
	turn := later(earliest, c.lastRetry.Add(retryInterval))
	if turn.Sub(earliest) < fallback {
		c.lastRetry = turn
	} else {
		turn = earliest.Add(fallback - rand.N(fallback/3))
	}
	c.waiting[object] = turn
	return turn.Sub(now)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
