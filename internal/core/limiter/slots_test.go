package limiter

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStuckStepLendsItsSlotUntilItGoesOn(t *testing.T) {
	slots := NewSlots(1)
	require.True(t, slots.TryAcquire())
	var first, second Caller
	first.Hold(slots, "run")
	second.Hold(slots, "run")

	takeBackFirst, takeBackSecond := first.Lend(t.Context()), second.Lend(t.Context())
	assert.True(t, slots.TryAcquire())
	assert.False(t, slots.TryAcquire(), "two steps in one slot lend it once")

	takeBackFirst()
	takeBackSecond()
	slots.Release()
	assert.False(t, slots.TryAcquire(), "the borrower's slot pays for the loan")
	slots.Release()
	assert.True(t, slots.TryAcquire())
	assert.False(t, slots.TryAcquire())
}

func TestEachStuckPartOfAStepLendsItsOwnSlot(t *testing.T) {
	slots, caller := NewSlots(2), &Caller{}
	slots.Run(t.Context(), func(first context.Context) {
		slots.Run(t.Context(), func(second context.Context) {
			defer caller.Lend(first)()
			defer caller.Lend(second)()
			assert.Len(t, slots.free, 2)
		})
	})
	assert.Len(t, slots.free, 2)
}

func TestLoansAreBounded(t *testing.T) {
	slots, running := NewSlots(2), 0
	for ; slots.TryAcquire(); running++ {
		slots.lend(running)
	}
	assert.Equal(t, 2+maxLent, running)
}

func TestStuckStepLendsItsSlotAtAHost(t *testing.T) {
	var hosts PerHost
	stuck := &Caller{}
	release, err := hosts.Acquire(WithCaller(t.Context(), stuck), "host", 1)
	require.NoError(t, err)
	defer release()
	defer stuck.Lend(t.Context())()

	releaseOther, err := hosts.Acquire(t.Context(), "host", 1)
	require.NoError(t, err)
	releaseOther()
}
