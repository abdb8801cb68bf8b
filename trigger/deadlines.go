package trigger

import "time"

// deadline is when an object needs a run even though nothing has changed.
type deadline struct {
	at     time.Time
	reason string
}

type deadlines []deadline

// passed returns the need of the latest one that has come. An earlier one that cannot be met does not hide it.
func (ds deadlines) passed(now time.Time) need {
	var latest deadline
	for _, d := range ds {
		if !d.at.After(now) && d.at.After(latest.at) {
			latest = d
		}
	}
	if latest.at.IsZero() {
		return need{}
	}
	return need{reason: latest.reason, cause: latest.at.String()}
}

// next returns the zero time if none is still to come.
func (ds deadlines) next(now time.Time) (next time.Time) {
	for _, d := range ds {
		if d.at.After(now) {
			next = earlier(next, d.at)
		}
	}
	return next
}
