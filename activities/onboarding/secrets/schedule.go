package secrets

import (
	"fmt"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

const (
	// restoreGrace is how long a restored owner keeps values whose rotation is overdue.
	restoreGrace = 24 * time.Hour
	// lagRecheck is how often a rotation that waits for the users of the last one is tried.
	lagRecheck = time.Hour
)

// dueAt returns the time of the next rotation, or the zero time. It starts the clock when rotateEvery first applies.
// The period counts from the last rotation and not from its due time, so missed periods never add up.
func (r *rotator) dueAt() time.Time {
	state := &r.e.rotation
	if r.e.period == 0 || len(r.keysWhere(r.isAdopted)) == len(r.e.Generate) {
		state.Since, state.NotBefore = time.Time{}, time.Time{}
		return time.Time{}
	}
	if state.Since.IsZero() {
		state.Since = r.now
	}
	due := latest(state.Since, state.At).Add(r.e.period)
	if restored := r.e.claim.Owner != r.Step.Target.UID; restored && !r.now.Before(due) {
		state.NotBefore = r.now.Add(min(r.e.period, restoreGrace))
	}
	return latest(due, state.NotBefore)
}

// isDue reports whether the clock asks for a rotation now. If it puts one off, it says so in the result.
func (r *rotator) isDue(requested bool, result *step.Result) bool {
	if due := r.dueAt(); due.IsZero() || r.now.Before(due) {
		return false
	}
	if requested || r.Lagging == nil || r.recorded.Count == 0 {
		return true
	}
	user := r.Lagging(r.recorded.At)
	if user != "" {
		interval := min(r.e.period, lagRecheck)
		result.RenewAt = r.now.Truncate(interval).Add(interval)
		result.Notes = append(
			result.Notes,
			fmt.Sprintf("The rotation of %s is put off, as %s had yet to follow the last",
				r.folder().Describe(r.e.Path), user),
		)
	}
	return user == ""
}
