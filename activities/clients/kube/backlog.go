package kube

import (
	"context"
	"sync"
	"time"

	"pawl.dev/pawl/internal/core/limiter"
)

const (
	// A request is stuck once it has taken both this long, and so many times as long as a usual read. If the API server
	// is slow for all, nothing counts as stuck, and the worker does not add to its load.
	shortestStuck, stuckFactor = 250 * time.Millisecond, 20

	// Each stuck write occupies a seat of the API server's priority and fairness, which all of Pawl shares.
	maxStuckInNamespace, maxStuckAnywhere = 24, 96
	// Writes that have failed before leave room for the others.
	maxStuckForSuspects = 16

	// backlogPatience is how long a full backlog is waited for, in case the API server has only paused.
	backlogPatience = 2 * time.Second
	backlogPoll     = 50 * time.Millisecond
	backlogRetry    = 15 * time.Second
)

// pendingWrite names the two groups of writes that a write belongs to.
type pendingWrite struct {
	inNamespace, anywhere string
	// suspect is set if a webhook has failed such a write.
	suspect bool
}

// backlog counts the writes that are stuck in the API server. The zero value is ready for use.
type backlog struct {
	mu sync.Mutex
	// usualRead is a moving average of the time of a read.
	usualRead time.Duration
	groups    map[string]stuckWrites
}

type stuckWrites struct {
	count     int
	changedAt time.Time
}

func (b *backlog) stuckAfter() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(shortestStuck, stuckFactor*b.usualRead)
}

// whileStuck lends the caller's slots and counts the request in its groups, from the delay until it is done.
func (b *backlog) whileStuck(ctx context.Context, delay time.Duration, groups ...string) (done func()) {
	loan := make(chan func(), 1)
	timer := time.AfterFunc(delay, func() {
		b.add(1, groups)
		loan <- limiter.CallerOf(ctx).Lend(ctx)
	})
	return func() {
		if !timer.Stop() {
			takeBack := <-loan
			takeBack()
			b.add(-1, groups)
		}
	}
}

func (b *backlog) add(change int, groups []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.groups == nil {
		b.groups = map[string]stuckWrites{}
	}
	for _, group := range groups {
		b.groups[group] = stuckWrites{b.groups[group].count + change, time.Now()}
		if b.groups[group].count == 0 {
			delete(b.groups, group)
		}
	}
}

func (b *backlog) trackRead(ctx context.Context) (done func()) {
	sent, limit := time.Now(), b.stuckAfter()
	end := b.whileStuck(ctx, limit)
	return func() {
		end()
		b.mu.Lock()
		defer b.mu.Unlock()
		// One read that hangs must not pass for a slow server.
		b.usualRead += (min(time.Since(sent), limit/4) - b.usualRead) / 16
	}
}

func (b *backlog) trackWrite(ctx context.Context, w pendingWrite) (done func()) {
	delay := b.stuckAfter()
	if w.suspect {
		delay = 0
	}
	return b.whileStuck(ctx, delay, w.inNamespace, w.anywhere)
}

// fullSince returns the zero time if there is room for the write.
func (b *backlog) fullSince(w pendingWrite) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch near, all := b.groups[w.inNamespace], b.groups[w.anywhere]; {
	case near.count >= maxStuckInNamespace:
		return near.changedAt
	case all.count >= maxStuckAnywhere, w.suspect && all.count >= maxStuckForSuspects:
		return all.changedAt
	}
	return time.Time{}
}

// awaitRoom reports whether a write may be sent. If not, it postpones the step.
func (b *backlog) awaitRoom(ctx context.Context, caller *limiter.Caller, w pendingWrite) bool {
	since := b.fullSince(w)
	if since.IsZero() {
		return true
	}
	defer caller.Lend(ctx)()
	for ctx.Err() == nil && time.Since(since) < backlogPatience {
		time.Sleep(backlogPoll)
		if b.fullSince(w).IsZero() {
			return true
		}
	}
	caller.Postpone(backlogRetry)
	return false
}
