package trigger

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"runtime/debug"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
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

// reconcileOrFail is reconcile, but a panic outside reconcileAlone, where there is no object to stall, is an error.
func (t *Trigger) reconcileOrFail(ctx context.Context, ref object.Ref, state *objectState) (_ time.Time, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			logPanic(ref.ID(), cause)
			err = errors.New("the trigger has met a bug, which its log shows")
		}
	}()
	return t.reconcile(ctx, ref, state)
}

// recovering returns the Watch with callbacks whose panic costs one object or one change, and not the process.
// An object that cannot be reduced is kept by its name, so that it does not pass for deleted.
func (w Watch) recovering() Watch {
	reduce, changed, indexers := w.Reduce, w.Changed, w.Indexers
	onPanic := func(obj metav1.Object, fallback func()) {
		if cause := recover(); cause != nil {
			logPanic(path.Join(w.Resource.Resource, obj.GetNamespace(), obj.GetName()), cause)
			fallback()
		}
	}
	w.Reduce = func(obj metav1.Object) (kept metav1.Object) {
		defer onPanic(obj, func() { kept = KeepName(obj) })
		return reduce(obj)
	}
	w.Changed = func(before, after metav1.Object, listed bool) {
		defer onPanic(Latest(before, after), func() {})
		changed(before, after, listed)
	}
	w.Indexers = cache.Indexers{}
	for name, index := range indexers {
		w.Indexers[name] = func(cached any) ([]string, error) {
			defer onPanic(cached.(metav1.Object), func() {})
			return index(cached)
		}
	}
	return w
}

func logPanic(id string, cause any) {
	slog.Error("Cannot deal with an object", "object", id, "panic", cause, "stack", string(debug.Stack()))
}
