package worker

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/internal/core/brake"
)

// slowPause answers as things were when it was asked.
type slowPause struct {
	begins time.Time
	delay  time.Duration
}

func (p slowPause) Paused(context.Context) (*brake.Pause, error) {
	defer time.Sleep(p.delay)
	if time.Now().Before(p.begins) {
		return nil, nil
	}
	return &brake.Pause{}, nil
}

func TestASlowAnswerFromBeforeAPauseLetsNoStepStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := &pauseGuard{brakes: slowPause{begins: time.Now().Add(time.Millisecond), delay: 3 * brake.CacheTTL}}
		early := make(chan error)
		go func() { early <- guard.check(t.Context()) }()
		time.Sleep(2 * brake.CacheTTL) // `pawl pause` has returned by now.
		assert.ErrorIs(t, guard.check(t.Context()), errPaused)
		assert.ErrorIs(t, <-early, errPaused)
	})
}

func TestASlowAPIServerIsNoPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := &pauseGuard{brakes: slowPause{begins: time.Now().Add(time.Hour), delay: 3 * brake.CacheTTL}}
		assert.NoError(t, guard.check(t.Context()))
	})
}
