package synapse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/readiness"
	"pawl.dev/pawl/test/seeded"
)

// world plays the steps against a Synapse that fails on every change whose hash begins with "bad".
type world struct {
	Rollout
	now          time.Time
	base         Base
	offered      Bridges
	databaseDown bool
	// started lists each revision that the Deployment got.
	started []Revision
}

func newWorld() *world {
	return &world{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), base: Base{Hash: "base"}, offered: Bridges{}}
}

func (w *world) plan(moreToCome bool) {
	wish := Desired{Base: w.base, Admission: Admission{Bridges: Bridges{}}, MoreToCome: moreToCome}
	for _, bridge := range w.offered.keys() {
		hash := w.offered[bridge]
		wish.Offers = append(wish.Offers, Offer{Bridge: bridge, Hash: hash})
		if w.Rejected[hash] == "" {
			wish.Admission.Bridges[bridge] = hash
		} else if w.Good != nil && w.Good.Bridges[bridge] != "" {
			wish.Admission.Bridges[bridge] = w.Good.Bridges[bridge]
		}
	}
	before := w.Running().Hash()
	w.Want(Base{Hash: w.base.Hash, Config: cmp.Or(w.base.Config, w.base.Hash)})
	w.Plan(wish, w.now)
	w.noteStart(before)
}

func (w *world) noteStart(before string) {
	if w.Running().Hash() != before {
		w.started = append(w.started, *w.Running())
	}
}

func isBad(hash string) bool { return strings.HasPrefix(hash, "bad") }

func (w *world) pass() {
	w.plan(false)
	w.now = w.now.Add(time.Second)
	running := w.Running()
	switch {
	case running == nil:
	case w.databaseDown || isBad(running.Base.Hash) || slices.ContainsFunc(slices.Collect(maps.Values(running.Bridges)), isBad):
		w.Failed("it exits")
		w.noteStart(running.Hash())
	default:
		w.Healthy()
		if w.Trial != nil {
			w.Confirmed()
		}
	}
}

// settle makes passes until they start nothing more, and returns how many revisions they started.
func (w *world) settle(t require.TestingT) int {
	before := len(w.started)
	for range 100 {
		w.pass()
	}
	settled := len(w.started)
	for range 50 {
		w.pass()
	}
	require.Len(t, w.started, settled, "it restarts for ever")
	return settled - before
}

func TestWhatComesTogetherCostsOneRestart(t *testing.T) {
	w := newWorld()
	w.settle(t)
	for i := range 5 {
		w.offered[KeyOf("Bridge", fmt.Sprint(i))] = fmt.Sprint(i)
		w.pass()
	}
	assert.Equal(t, 1, w.settle(t))
	assert.Len(t, w.started, 2)
}

func TestRejectedConfigDoesNotGoOutWithANewImage(t *testing.T) {
	w := newWorld()
	w.settle(t)
	w.base = Base{Hash: "bad", Config: "typo"}
	w.settle(t)
	w.base.Hash, w.base.Pod.Image = "bad with another image", "next"
	assert.Zero(t, w.settle(t))
	w.base.Hash, w.base.Config = "corrected", "corrected"
	assert.Equal(t, 1, w.settle(t))
}

func TestRefusalsAreJudgedAgainOnceATrialIsConfirmed(t *testing.T) {
	r := Rollout{Trial: &Revision{}, Refused: map[string]string{"b": "it has the id of Bridge a"}}
	r.Confirmed()
	assert.True(t, r.Behind)
}

func TestBatchWaitsForASlowBridgeButNotForEver(t *testing.T) {
	w := newWorld()
	w.plan(true)
	w.now = w.now.Add(maxBatchTime - time.Second)
	w.plan(true)
	assert.Nil(t, w.Running())
	w.now = w.now.Add(time.Second)
	w.plan(true)
	assert.NotNil(t, w.Running())
}

func TestOutageIsNotBlamedOnTheNewBridge(t *testing.T) {
	w := newWorld()
	w.settle(t)
	w.offered["Bridge/a"] = "a"
	for w.plan(false); w.Trial == nil; w.plan(false) {
		w.now = w.now.Add(time.Second)
	}
	w.databaseDown = true
	assert.Equal(t, 1, w.settle(t), "it goes back, and then waits")
	assert.Empty(t, w.Rejected)
	w.databaseDown = false
	w.settle(t)
	assert.Equal(t, v1alpha1.RegistrationRegistered, w.Standing("Bridge/a").State)
}

func TestNewImageGoesAloneAndIsNeverRolledBack(t *testing.T) {
	w := newWorld()
	w.settle(t)
	w.base, w.offered["Bridge/a"] = Base{Hash: "bad image"}, "a"
	w.base.Pod.Image = "new"
	assert.Equal(t, 1, w.settle(t))
	assert.Equal(t, &Revision{Base: w.base, Bridges: Bridges{}}, w.Running())
}

func TestReplayTriesARejectedChangeOnceMore(t *testing.T) {
	w := newWorld()
	w.settle(t)
	w.offered["Bridge/a"] = "bad"
	assert.Equal(t, 2, w.settle(t))
	for _, want := range []int{2, 0} {
		w.RetryRejected("now")
		assert.Equal(t, want, w.settle(t))
	}
}

func TestPodThatNeverGetsReadyFailsAtTheDeadline(t *testing.T) {
	now := newWorld().now
	for deadline, progress := range map[time.Duration]readiness.Progress{startDeadline: {Exits: 1}, admissionDeadline: {Refused: true}} {
		trial, steady := Rollout{Trial: &Revision{}}, Rollout{Good: &Revision{}}
		assert.False(t, trial.HasFailed(progress, now))
		assert.False(t, trial.HasFailed(progress, now.Add(deadline)))
		assert.True(t, trial.HasFailed(progress, now.Add(deadline+time.Second)))
		assert.False(t, steady.HasFailed(readiness.Progress{}, now.Add(time.Hour)))
	}
}

func TestEveryGoodChangeGetsInAndNoBadOne(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		w := newWorld()
		for i := range rapid.IntRange(0, 25).Draw(t, "events") {
			hash := fmt.Sprint(rapid.SampledFrom([]string{"good", "good", "bad"}).Draw(t, "quality"), i)
			bridge := KeyOf("Bridge", rapid.StringMatching(`[a-d]`).Draw(t, "bridge"))
			switch rapid.IntRange(0, 6).Draw(t, "event") {
			case 0:
				w.base = Base{Hash: hash}
			case 1:
				delete(w.offered, bridge)
			case 2:
				w.databaseDown = !w.databaseDown
			default:
				w.offered[bridge] = hash
			}
			for range rapid.IntRange(0, 6).Draw(t, "passes") {
				w.pass()
			}
		}
		w.settle(t)
		w.databaseDown = false
		if isBad(w.base.Hash) && (w.Good == nil || w.Unwell) {
			w.base = Base{Hash: "mended"}
		}
		w.settle(t)

		require.NotNil(t, w.Good)
		require.Equal(t, w.Good, w.Running())
		require.False(t, w.Behind || w.Unwell || w.Batch != nil || w.Suspicion != nil)
		require.Equal(t, isBad(w.base.Hash), w.Good.Base.Hash != w.base.Hash)
		for _, standing := range w.Standings() {
			want := map[bool]v1alpha1.RegistrationState{
				true:  v1alpha1.RegistrationRefused,
				false: v1alpha1.RegistrationRegistered,
			}
			require.Equal(t, want[isBad(w.offered[KeyOf(standing.Kind, standing.Name)])], standing.State, standing.Name)
		}
		require.Len(t, w.Standings(), len(w.offered))
	})
}
