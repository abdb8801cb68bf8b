package step

import (
	"context"
	"errors"
)

// ErrReadOnly ends a read-only context at its first write.
var ErrReadOnly = errors.New("the step has something to write")

type readOnlyKey struct{}

// ReadOnly returns a context in which the clients send no write. The first attempt cancels it, with ErrReadOnly as its
// cause. Unlike in a dry run the steps do not know, so they leave out nothing that a run would look at.
func ReadOnly(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	return context.WithValue(ctx, readOnlyKey{}, cancel), func() { cancel(nil) }
}

// GuardWrite comes before every write. It fails if the context is read-only.
func GuardWrite(ctx context.Context) error {
	cancel, isReadOnly := ctx.Value(readOnlyKey{}).(context.CancelCauseFunc)
	if !isReadOnly {
		return nil
	}
	cancel(ErrReadOnly)
	return ErrReadOnly
}

// AsRead returns the context for a request that has the method of a write but changes nothing, such as a sign-in.
func AsRead(ctx context.Context) context.Context { return context.WithValue(ctx, readOnlyKey{}, nil) }
