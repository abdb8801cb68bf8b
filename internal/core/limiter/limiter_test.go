package limiter

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/step"
)

// crowd is steps that each take the same time at one server, four at once, on a simulated clock.
type crowd struct {
	PerHost
	takes                       time.Duration
	group                       sync.WaitGroup
	inside, working, done, busy atomic.Int32
}

func (c *crowd) send(ctx context.Context, steps int) {
	for range steps {
		c.inside.Add(1)
		c.group.Go(func() {
			defer c.inside.Add(-1)
			done, err := c.Acquire(ctx, "server", 4)
			if err != nil {
				c.busy.Add(1)
				return
			}
			c.working.Add(1)
			time.Sleep(c.takes)
			c.working.Add(-1)
			c.done.Add(1)
			done()
		})
	}
	synctest.Wait()
}

func TestAQuickServerTakesAWholeBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{PerHost: PerHost{MaxQueue: 200}, takes: 100 * time.Millisecond}
		for range 2 {
			c.send(t.Context(), 200)
			assert.EqualValues(t, 4, c.working.Load())
			c.group.Wait()
			time.Sleep(time.Hour)
		}
		assert.EqualValues(t, 400, c.done.Load())
	})
}

func TestAHangingServerHoldsFewStepsAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{PerHost: PerHost{MaxQueue: 50}, takes: time.Minute}
		c.send(t.Context(), 1000)
		assert.EqualValues(t, 50, c.inside.Load())

		start := time.Now()
		done, err := c.Acquire(t.Context(), "other", 4)
		require.NoError(t, err)
		done()
		assert.Zero(t, time.Since(start))

		time.Sleep(maxWait + time.Second)
		assert.EqualValues(t, 4, c.inside.Load())
		c.send(t.Context(), 1000)
		assert.EqualValues(t, 8, c.inside.Load(), "once it is known to be slow, only the next round waits")
		c.group.Wait()

		c.takes = time.Millisecond
		for range 20 {
			c.send(t.Context(), 4)
			c.group.Wait()
		}
		c.send(t.Context(), 50)
		assert.EqualValues(t, 50, c.inside.Load(), "it has recovered")
		c.group.Wait()
	})
}

func TestAStepThatIsInterruptedLeavesTheLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{PerHost: PerHost{MaxQueue: 6}, takes: time.Second}
		c.send(t.Context(), 4)
		ctx, cancel := context.WithCancel(t.Context())
		c.send(ctx, 2)
		cancel()
		synctest.Wait()
		c.send(t.Context(), 2)
		c.group.Wait()
		assert.EqualValues(t, 6, c.done.Load())
		assert.EqualValues(t, 2, c.busy.Load())
	})
}

func TestOnlyABusyLineIsAFailure(t *testing.T) {
	want := step.Transient("APIBusy", "the API is slow, and other objects are ahead in the queue for it")
	want.RetryAfter = 10 * time.Second
	assert.Equal(t, want, Classify(errBusy, "APIBusy", "the API"))
	assert.Equal(t, context.Canceled, Classify(context.Canceled, "APIBusy", "the API"))
	assert.NoError(t, Classify(nil, "APIBusy", "the API"))
}
