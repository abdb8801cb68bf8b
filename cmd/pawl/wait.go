package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pawl.dev/pawl/cmd/pawl/internal/install"
)

const (
	startRetryInterval = time.Second
	// An API server that has just started refuses everything until it has listed the roles.
	longestRefusal = 30 * time.Second
)

// awaitKubernetes waits out an outage and a short refusal, but returns what only an administrator can mend.
func awaitKubernetes(ctx context.Context, check func(context.Context) error) error {
	var lasting error
	var refusedAt time.Time
	err := keepTrying(ctx, func(ctx context.Context) error {
		err := check(ctx)
		if !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
			refusedAt = time.Time{}
		} else if refusedAt.IsZero() {
			refusedAt = time.Now()
		}
		if errors.Is(err, install.ErrNotInstalled) || !refusedAt.IsZero() && time.Since(refusedAt) >= longestRefusal {
			lasting = err
			return nil
		}
		return err
	})
	return errors.Join(err, lasting)
}

// keepTrying calls attempt until it succeeds or ctx ends, and logs each new cause of failure.
func keepTrying(ctx context.Context, attempt func(context.Context) error) error {
	var logged string
	for {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			slog.ErrorContext(ctx, "Cannot start yet, and will keep trying", "error", logged)
		}
		if sleep(ctx, startRetryInterval); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
