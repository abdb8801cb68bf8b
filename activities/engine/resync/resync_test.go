package resync

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

func clusters(names ...string) (objects []run.BatchObject) {
	for _, name := range names {
		objects = append(objects, run.BatchObject{Ref: object.Cluster.Ref("", name)})
	}
	return objects
}

func TestEveryDoubtCallsForARunAndHoldsUpNoOtherCheck(t *testing.T) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		a := &Activities{Pass: func(ctx context.Context, target step.Target) (bool, string) {
			assert.LessOrEqual(t, time.Since(began), HeadStart, "on the simulated clock")
			assert.Equal(t, target.ID(), limiter.CallerOf(ctx).Object)
			switch target.Name {
			case "hangs":
				<-ctx.Done()
			case "panics":
				panic("a bug")
			case "writes":
				_ = step.GuardWrite(context.WithoutCancel(ctx)) // A step may ignore the refusal.
			case "signs-in":
				assert.NoError(t, step.GuardWrite(step.AsRead(ctx)))
			}
			return target.Name != "fails", "Sync it"
		}}
		ctx := limiter.WithCaller(t.Context(), &limiter.Caller{Object: "resync"})
		result, err := a.CheckObjects(ctx, clusters("hangs", "panics", "writes", "signs-in", "fails", "unchanged"))
		require.NoError(t, err)
		assert.Equal(t, map[string]string{
			"cluster/hangs":  "Sync it: it takes too long for a check",
			"cluster/panics": "its check has panicked",
			"cluster/writes": "Sync it: it has something to write",
			"cluster/fails":  "Sync it: it fails, waits or warns",
		}, result.Output)
	})
}

func TestInterruptedChecksCallForNoRun(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	a := &Activities{Pass: func(context.Context, step.Target) (bool, string) {
		interrupt()
		return false, "Sync it"
	}}
	_, err := a.CheckObjects(ctx, clusters("a", "b"))
	assert.ErrorIs(t, err, context.Canceled)
}
