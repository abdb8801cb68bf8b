// Package limiter keeps a worker's steps from swamping an outside system, and a system that is slow or down from
// occupying the worker. It has a concurrency limit for each host, circuit breakers, and slots that a stuck step lends.
package limiter

import (
	"context"
	"errors"
	"sync"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

const maxWait = 20 * time.Second

var errBusy = errors.New("no slot is free")

// Classify turns an error of Acquire into a step failure. An example of host is "the API at https://example.com".
func Classify(err error, reason, host string) error {
	if !errors.Is(err, errBusy) {
		return err
	}
	failure := step.Transient(reason, "%s is slow, and other objects are ahead in the queue for it", host)
	failure.RetryAfter = maxWait / 2
	return failure
}

// PerHost has a concurrency limit and a bounded queue for each host. The zero value is ready for use.
type PerHost struct {
	// MaxQueue is how many steps may be running or waiting for one host. Zero is no limit.
	MaxQueue int

	queues sync.Map // host → *queue
}

type queue struct {
	slots *Slots

	mu sync.Mutex
	// length counts the steps that are running or waiting.
	length int
	// average is a moving average of how long a step holds its slot.
	average time.Duration
	// lastAcquired is when a step last got a slot.
	lastAcquired time.Time
}

// Acquire waits for one of the host's slots, and returns the function that releases the slot. A waiting step occupies
// the worker, so Acquire fails at once if the expected wait is longer than maxWait.
func (l *PerHost) Acquire(ctx context.Context, host string, slots int) (release func(), err error) {
	stored, found := l.queues.Load(host)
	if !found {
		stored, _ = l.queues.LoadOrStore(host, &queue{slots: NewSlots(slots)})
	}
	q := stored.(*queue)
	if !q.enqueue(l.MaxQueue) {
		return nil, errBusy
	}
	select {
	case <-q.slots.free:
		return q.acquired(CallerOf(ctx)), nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(maxWait):
		err = errBusy
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.length--
	return nil, err
}

func (l *queue) enqueue(maxQueue int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.length == 0 {
		l.lastAcquired = time.Now()
	}
	// Every running step has lasted at least since lastAcquired, which exposes a host that hangs.
	roundsAhead := max(l.length/l.slots.size-1, 0)
	expectedWait := time.Duration(roundsAhead) * max(l.average, time.Since(l.lastAcquired))
	if maxQueue > 0 && l.length >= maxQueue || expectedWait > maxWait {
		return false
	}
	l.length++
	return true
}

func (l *queue) acquired(caller *Caller) (release func()) {
	forget := func() {}
	if caller != nil {
		forget = caller.Hold(l.slots, caller)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	start := time.Now()
	l.lastAcquired = start
	return func() {
		forget()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.length--
		l.average += (time.Since(start) - l.average) / 4
		l.slots.Release()
	}
}
