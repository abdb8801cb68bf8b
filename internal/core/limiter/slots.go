package limiter

import (
	"context"
	"sync"
)

// maxLent bounds the work that is stuck, since that still takes memory.
const maxLent = 500

// Slots is a semaphore whose holders can lend their slots to others while they are stuck.
type Slots struct {
	size int
	free chan struct{}

	mu sync.Mutex
	// lenders counts, for each holder that has lent its slot, the calls of it that are stuck.
	lenders map[any]int
	// owed counts the slots that were taken back while they were in use.
	owed int
}

// NewSlots returns that many free slots.
func NewSlots(size int) *Slots {
	s := &Slots{size: size, free: make(chan struct{}, size+maxLent), lenders: map[any]int{}}
	for range size {
		s.free <- struct{}{}
	}
	return s
}

// Acquire waits for a slot.
func (s *Slots) Acquire(ctx context.Context) error {
	select {
	case <-s.free:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// slot is one of the slots, as a part of a step holds it.
type slot struct{ of *Slots }

type slotKey struct{}

// Run waits for a slot, and does one part of a step in it. The slot is lent while a call of that part is stuck.
// Run does nothing if ctx ends first.
func (s *Slots) Run(ctx context.Context, part func(context.Context)) {
	if s.Acquire(ctx) == nil {
		defer s.Release()
		part(context.WithValue(ctx, slotKey{}, &slot{s}))
	}
}

// TryAcquire takes a slot if one is free.
func (s *Slots) TryAcquire() bool {
	select {
	case <-s.free:
		return true
	default:
		return false
	}
}

// Release frees a slot.
func (s *Slots) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release()
}

func (s *Slots) release() {
	if s.owed > 0 {
		s.owed--
		return
	}
	s.free <- struct{}{}
}

// lend frees the slot of a holder. Taking it back never waits: the next slot that is released pays for it.
func (s *Slots) lend(holder any) (takeBack func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lenders[holder] == 0 {
		if len(s.lenders) == maxLent {
			return func() {}
		}
		s.release()
	}
	s.lenders[holder]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lenders[holder]--
		if s.lenders[holder] > 0 {
			return
		}
		delete(s.lenders, holder)
		if !s.TryAcquire() {
			s.owed++
		}
	}
}
