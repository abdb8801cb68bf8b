package limiter

import (
	"context"
	"sync"
	"time"
)

// Caller is one attempt at a step on a worker. Its context carries it to the clients. Outside a worker, as in
// `pawl doctor`, there is no Caller, and every request is sent.
type Caller struct {
	Breakers *Breakers
	// Object is the ID of the step's workflow, and Kind its type.
	Object, Kind string

	mu sync.Mutex
	// held maps the slots that the step occupies to their holders.
	held       map[*Slots]any
	retryAfter time.Duration
}

type callerKey struct{}

// WithCaller returns the context for a step.
func WithCaller(ctx context.Context, c *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns the Caller of a step's context, or nil.
func CallerOf(ctx context.Context) *Caller {
	c, _ := ctx.Value(callerKey{}).(*Caller)
	return c
}

// Hold notes that the step occupies one of the slots. Steps with the same holder share that slot.
func (c *Caller) Hold(slots *Slots, holder any) (forget func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held = map[*Slots]any{}
	}
	c.held[slots] = holder
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.held, slots)
	}
}

// Lend lets other steps use every slot that this step occupies, for as long as the call with ctx is stuck.
func (c *Caller) Lend(ctx context.Context) (takeBack func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var loans []func()
	for slots, holder := range c.held {
		loans = append(loans, slots.lend(holder))
	}
	if own, ok := ctx.Value(slotKey{}).(*slot); ok {
		loans = append(loans, own.of.lend(own))
	}
	return func() {
		for _, takeBack := range loans {
			takeBack()
		}
	}
}

// Postpone sets the least time to the next attempt, should the step fail.
func (c *Caller) Postpone(by time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retryAfter = max(c.retryAfter, by)
}

// RetryAfter returns the longest time that the step was postponed by.
func (c *Caller) RetryAfter() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.retryAfter
}
