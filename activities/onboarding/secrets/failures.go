package secrets

import (
	"cmp"
	"context"
	"fmt"

	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/internal/core/step"
)

// failures collects what went wrong with single secrets, while the others go on.
type failures []error

// add reports whether there is any point in going on to the next secret.
func (f *failures) add(ctx context.Context, client *vault.Client, err error) bool {
	if err != nil {
		*f = append(*f, err)
	}
	if ctx.Err() != nil && err == nil {
		*f = append(*f, ctx.Err())
	}
	return ctx.Err() == nil && !client.TimedOut(err)
}

func (f failures) summary() error {
	if len(f) < 2 {
		return cmp.Or(f...)
	}
	return step.WithWayOut(step.FirstToRetry(f...), fmt.Sprintf("In all, %d secrets fail", len(f)))
}
