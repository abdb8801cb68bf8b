package trigger

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"

	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/run"
)

// reconcileAlone is reconcileObject, but a panic stalls the object in place of ending the trigger. The object is tried
// again whenever it, or an input that was read before the panic, changes.
func (t *Trigger) reconcileAlone(ctx context.Context, r *Request, state *objectState) (again time.Time, err error) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		var failed kind.Inputs
		failed.Add("its inputs cannot be worked out", "panic")
		r.fingerprint = fingerprintOf(r.Object, r.Ref, failed, t.Settings)
		var n Need
		if changed, differs := r.fingerprint.change(r.Ref.StatusOf(r.Object).Fingerprint); differs {
			n = Need{Reason: changed.Reason, Cause: r.fingerprint.String()}
		}
		again, err = t.act(ctx, r, n, state, func(ctx context.Context, name, reason string) error {
			slog.ErrorContext(ctx, "Cannot work out an object's inputs",
				"object", r.Ref.ID(), "panic", cause, "stack", string(debug.Stack()))
			wake := run.Wake{Reason: reason, Fingerprint: r.fingerprint.String(), Panicked: true}
			return t.Signal(ctx, r.Ref, "", name, wake)
		})
	}()
	return t.reconcileObject(ctx, r, state)
}
