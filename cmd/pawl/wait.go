package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pawl.dev/pawl/cmd/pawl/internal/install"
)

const startRetryInterval = time.Second

// awaitKubernetes waits out an outage, but returns at once what only an administrator can mend.
func (s *service) awaitKubernetes(ctx context.Context) error {
	var refusal error
	err := keepTrying(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
		defer cancel()
		err := install.CheckKubernetes(ctx, s.config, s.settings.Groups)
		if errors.Is(err, install.ErrNotInstalled) || apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
			refusal = err
			return nil
		}
		return explainKubernetes(s.config, err)
	})
	return errors.Join(err, refusal)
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
