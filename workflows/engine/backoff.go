package engine

import (
	"time"

	"pawl.dev/pawl/internal/core/run"
)

const (
	shortestRetry = 2 * time.Second
	// A wait ends by signal, so its timer is only a safety net.
	shortestWait   = 30 * time.Second
	longestBackoff = 5 * time.Minute
)

// backoff returns the time to the next pass: a quarter of how long the object has been blocked.
// So a short outage is followed by a quick recovery, and a long one costs few passes.
func backoff(blockedFor time.Duration, blockers []blocker) time.Duration {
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
