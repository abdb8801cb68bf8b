package trigger

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyEarlyChecksOfOpenRunsAreRationed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRechecks()
		asked := func(d decision, open bool) (count int) {
			for range 1000 {
				before := count
				lost, err := r.findsLost(d, func() (bool, error) { count++; return open, nil })
				require.NoError(t, err)
				require.Equal(t, !open && count > before, lost)
			}
			return count
		}
		assert.Equal(t, 1000, asked(decision{early: true}, false))
		assert.Equal(t, openChecksBurst, asked(decision{early: true}, true))
		assert.Equal(t, 1000, asked(decision{}, true))
		time.Sleep(time.Second)
		assert.Equal(t, 1000, asked(decision{early: true}, false))
	})
}

func TestChecksStopBeingEarly(t *testing.T) {
	d, m := decide(Need{Reason: "edit", Cause: "1"}, signalState{}, start)
	for {
		now := d.requeueAt
		require.Less(t, now.Sub(start), lastRecheck+2*firstRecheck)
		d, m = decide(Need{Reason: "unfinished"}, m, now)
		if !d.early {
			assert.Equal(t, ensureOpen, d.action)
			return
		}
	}
}
