package step

import (
	"cmp"
	"context"
	"time"
)

// A server may still act on a request for a moment after its client has given up.
const landingMargin = 5 * time.Second

// Uninterruptible returns the context for a write to an outside system. Hanging up on a write would
// leave its outcome unknown, so only its own timeout ends it.
func Uninterruptible(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), timeout)
}

// LandsBy returns the time after which a write that starts now can be taken to be over.
// It is not rounded, so that it also tells the intents of two attempts apart.
func LandsBy(timeout time.Duration) time.Time {
	return time.Now().Add(timeout + landingMargin).UTC()
}

// AwaitLanding returns the result of a step that cannot yet conclude that something is missing,
// because a write whose answer was lost may still create it.
func AwaitLanding(what string, landsBy time.Time) Result {
	return Result{Waiting: &Wait{
		Reason:  "WaitingForCall",
		Message: "a call that creates " + what + " may still be under way, until " + landsBy.Format(time.RFC3339),
		For:     min(time.Until(landsBy), landingMargin),
		Until:   landsBy,
	}}
}

// ReasonAwaitsMerge is the reason of a step whose pull request is open.
const ReasonAwaitsMerge = "WaitingForMerge"

// Ledger is one entry in an object's record, where a step notes what is Pawl's.
type Ledger interface {
	// Load leaves entry as it is if nothing was saved.
	Load(ctx context.Context, entry any) error
	// Save removes the entry if it is nil. It fails if the entry is no longer what was last loaded or saved: an
	// attempt that Temporal has given up may still run beside its retry, and neither may erase the other's note.
	Save(ctx context.Context, entry any) error
	// Holder returns the ID of another object whose entry holds the outside thing, or "".
	Holder(ctx context.Context, outsideID string) (string, error)
}

// Holding is an entry that holds an outside thing, which no other object may then adopt.
type Holding interface{ OutsideID() string }

// Holdings is an entry that holds several outside things.
type Holdings interface{ OutsideIDs() []string }

// OutsideIDsOf returns the outside things that an entry holds.
func OutsideIDsOf(entry any) []string {
	if several, ok := entry.(Holdings); ok {
		return several.OutsideIDs()
	}
	if one, ok := entry.(Holding); ok && one.OutsideID() != "" {
		return []string{one.OutsideID()}
	}
	return nil
}

// WithIntent notes intent before write, so that a retry after a crash knows its own work.
// If the write is refused outright, the entry goes back to what it was before.
func WithIntent(ctx context.Context, ledger Ledger, before, intent any, write func() error) error {
	if err := ledger.Save(ctx, intent); err != nil {
		return err
	}
	err := write()
	if WasRefused(err) {
		return cmp.Or(ledger.Save(context.WithoutCancel(ctx), before), err)
	}
	return err
}
