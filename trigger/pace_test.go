package trigger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
)

// churn changes something after each interval, for ten minutes, and returns the signals that follow.
func churn(interval time.Duration, n Need) (m signalState, actions []action) {
	for now := start; now.Before(start.Add(10 * time.Minute)); now = now.Add(interval) {
		var d decision
		n.Cause = now.String()
		d, m = decide(n, m, now)
		if d.action != doNothing {
			actions = append(actions, d.action)
		}
	}
	return m, actions
}

func TestInputThatNeverStopsChangingStopsInterruptingAndIsSlowedDown(t *testing.T) {
	input := Need{Reason: "ConfigMap a/b changed", Input: true}
	m, actions := churn(100*time.Millisecond, input)
	assert.InDelta(t, 60, len(actions), 5)
	assert.Equal(t, []action{signal, signal, signal, nudge}, actions[:4])
	assert.NotContains(t, actions[4:], signal)
	assert.Contains(t, m.pace.unsettled(input).Message, "again and again ConfigMap a/b changed")

	later := start.Add(11 * time.Minute)
	_, m = decide(Need{}, m, later)
	input.Cause = "later"
	d, m := decide(input, m, later)
	assert.Equal(t, signal, d.action, "after a quiet time, a change interrupts again")
	assert.Zero(t, m.pace.unsettled(input))
}

func TestChangeThatIsTakenBackWhileItWaitsStillGetsAPass(t *testing.T) {
	m := signalState{pace: pace{signalledAt: start, streak: freeSignals, pause: shortestPause}}
	d, m := decide(Need{Cause: "other value", Input: true}, m, start)
	require.Equal(t, doNothing, d.action)
	d, m = decide(Need{}, m, start)
	require.Equal(t, decision{requeueAt: start.Add(shortestPause)}, d)
	d, m = decide(Need{}, m, d.requeueAt)
	assert.Equal(t, nudge, d.action)
	d, _ = decide(Need{}, m, start.Add(time.Minute))
	assert.Zero(t, d)
}

func TestSpecThatNeverStopsChangingIsFollowedEverySecond(t *testing.T) {
	m, actions := churn(100*time.Millisecond, Need{})
	assert.InDelta(t, 600, len(actions), 20)
	assert.Zero(t, m.pace.unsettled(Need{}))
}

func TestInputThatChangesNowAndThenIsNotSlowedDown(t *testing.T) {
	m, actions := churn(6*time.Second, Need{Input: true})
	assert.Len(t, actions, 100)
	assert.Zero(t, m.pace.unsettled(Need{Input: true}))
}

func TestRepairIsReportedWhileItRepeats(t *testing.T) {
	owner, account := object.Tenant.Ref("", "t"), object.Ref{Kind: "ServiceAccount", Namespace: "a", Name: "b"}
	for name, c := range map[string]struct {
		interval time.Duration
		moves    bool
		reported bool
	}{
		"at once": {interval: time.Second, reported: true},
		"by a tool that applies every ten minutes": {interval: 10 * time.Minute, reported: true},
		"once an hour":             {interval: time.Hour},
		"to a new state each time": {interval: time.Second, moves: true},
	} {
		r, now := newRepairs(), start
		for range reportedRepairs {
			require.Zero(t, r.fightOf(owner, now), name)
			now = now.Add(c.interval)
			damage := Damage{Object: account, Writer: "injector"}
			if c.moves {
				damage.Wanted = now.String()
			}
			r.note(owner, damage, now)
		}
		outcome := r.fightOf(owner, now.Add(2*c.interval)).outcome()
		require.Equal(t, c.reported, outcome.Reason == run.ReasonRepairRepeats, name)
		if c.reported {
			assert.Contains(t, outcome.Message, `ServiceAccount a/b again and again, because "injector"`)
		}
		assert.Zero(t, r.fightOf(owner, now.Add(2*c.interval+repairMargin)), name)
	}
}

func TestWatchdogNamesOnlyATaskThatNeverEnds(t *testing.T) {
	var w watchdog
	w.watch("Cluster quick")()
	end := w.watch("Synapse a/stuck")
	require.NoError(t, w.check(time.Now()))
	late := time.Now().Add(2 * longestTask)
	require.ErrorContains(t, w.check(late), "Synapse a/stuck")
	end()
	require.NoError(t, w.check(late))
}
