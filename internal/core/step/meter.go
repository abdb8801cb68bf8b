package step

import (
	"context"
	"sync/atomic"
)

// Meter says how far a long step has come. It travels in heartbeats, and so adds nothing to a history.
type Meter struct {
	Done  int    `json:"done"`
	Total int    `json:"total"`
	Unit  string `json:"unit"`
}

type meterKey struct{}

// WithMeter returns the context for a step, and a function that returns what the step last measured, or nil.
func WithMeter(ctx context.Context) (context.Context, func() *Meter) {
	latest := &atomic.Pointer[Meter]{}
	return context.WithValue(ctx, meterKey{}, latest), latest.Load
}

// Measure tells whoever follows the run how far the step has come.
func Measure(ctx context.Context, m Meter) {
	if latest, ok := ctx.Value(meterKey{}).(*atomic.Pointer[Meter]); ok {
		latest.Store(&m)
	}
}
