package automations

import (
	"context"
	"time"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/trigger"
)

// A pass of an Automation lists all its runs and objects, so a large fleet is sampled less often.
const (
	shortestSample, longestSample = 2 * time.Second, 15 * time.Second
	samplePerRun                  = 5 * time.Millisecond
)

// sample holds the state of an Automation's runs still for a moment. A rollout changes that state all the time, so its
// batch would never fall quiet, and each change would interrupt the pass that counts the runs.
type sample struct {
	state string
	until time.Time
	// stale is set while the runs are no longer in that state.
	stale bool
}

// take returns the state that counts as the Automation's input.
func (s *sample) take(state string, runs int, now time.Time) string {
	if state != s.state && !now.Before(s.until) {
		s.state, s.until = state, now.Add(min(max(time.Duration(runs)*samplePerRun, shortestSample), longestSample))
	}
	s.stale = state != s.state
	return s.state
}

// dueAt returns when the next sample must be taken even if nothing else changes, or the zero time.
func (s *sample) dueAt() time.Time {
	if s.stale {
		return s.until
	}
	return time.Time{}
}

// sampleOf is only for the Automation's own reconciliation.
func (e *extension) sampleOf(automation string) *sample {
	s, _ := e.samples.LoadOrStore(automation, &sample{})
	return s.(*sample)
}

func (e *extension) finish(_ context.Context, r *trigger.Request, _ trigger.Need) (time.Time, error) {
	if r.Ref.Kind != object.Automation.Name {
		return time.Time{}, nil
	}
	return e.sampleOf(r.Ref.Name).dueAt(), nil
}
