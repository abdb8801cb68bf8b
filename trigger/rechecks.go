package trigger

import "golang.org/x/time/rate"

const needlessPerSecond, needlessAtOnce = 5, 200

// rechecks spares a Temporal that is behind: in a burst, thousands of runs are open and only wait their turn.
// A check that finds a run lost is free, so that all come back at full speed after the loss of Temporal's database.
type rechecks struct{ needless *rate.Limiter }

func newRechecks() rechecks { return rechecks{rate.NewLimiter(needlessPerSecond, needlessAtOnce)} }

// findsLost leaves out an early check while too many have found their runs open.
func (r rechecks) findsLost(d decision, isOpen func() (bool, error)) (bool, error) {
	if d.early && r.needless.Tokens() < 1 {
		return false, nil
	}
	open, err := isOpen()
	if open {
		r.needless.Allow()
	}
	return !open && err == nil, err
}
