package lifecycle

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/kinds"
)

// admitTeardown marks an object with whether its teardown may start. A held teardown goes ahead only once the object
// or its controller is confirmed. If it went ahead when the rate drops, a mistaken prune would merely take longer.
func (a *Activities) admitTeardown(ctx context.Context, ref object.Ref, obj v1alpha1.Object) (err error) {
	limit, held := a.Settings.TeardownLimit, object.IsTeardownHeld(obj)
	if !held && object.MayTearDown(obj, limit) {
		return nil
	}
	next := brake.Teardown{Counter: ref.Parent().Kind, UID: obj.GetUID(), At: time.Now().UTC()}
	admitted := false
	if controllerOf := kinds.Named(ref.Kind).Controller; controllerOf != nil {
		next.Counter += "/" + controllerOf(obj).Name
		var controller v1alpha1.Object
		controller, err = a.Kube.GetObject(ctx, controllerOf(obj))
		admitted = controller != nil && object.IsTeardownConfirmed(controller)
	}
	if err == nil && !admitted && !held {
		brakes := kube.Brakes{Client: a.Kube, Namespace: a.Settings.SystemNamespace}
		a.admitting.Lock()
		admitted, err = brakes.Admit(ctx, next, limit, a.Settings.TeardownWindow)
		a.admitting.Unlock()
	}
	if err != nil || held && !admitted {
		return err
	}
	return a.Kube.EditMetadata(ctx, ref, obj, func() { object.MarkTeardown(obj, admitted) })
}

// ReleaseObject ends a teardown: it moves the record to the archive, removes the finalizer, and tells what the run did.
// A run that does only a part of the object's work just reports, and leaves the finalizer to the parent's run.
func (a *Activities) ReleaseObject(ctx context.Context, report status.Report) (step.Result, error) {
	return step.Result{}, kube.RetryRaces(func() error {
		obj, err := a.Reader.Read(ctx, report.Target)
		if err != nil {
			return err
		}
		record := a.record(report.Target)
		content, err := record.Content(ctx)
		if err != nil {
			return err
		}
		closing := kube.Closing{Policy: report.Policy, Retention: a.Settings.ArchiveRetention, Record: content}
		if report.Target.Vanished {
			return a.releaseVanished(ctx, report, closing)
		}
		closed, err := record.Archive().Close(ctx, closing)
		if err != nil {
			return err
		}
		if err := record.Delete(ctx); err != nil {
			return err
		}
		if ref := report.Target.Ref; ref != ref.Parent() {
			err = a.Kube.Report(ctx, report)
		} else {
			err = a.removeFinalizer(ctx, obj, report, deletionEvent(report, closed, content))
		}
		if err != nil {
			return err
		}
		return record.Archive().Discard(ctx, closed)
	})
}

func (a *Activities) removeFinalizer(ctx context.Context, obj v1alpha1.Object, r status.Report, e status.Event) error {
	remove := func() { controllerutil.RemoveFinalizer(obj, v1alpha1.Finalizer) }
	err := a.Kube.EditMetadata(ctx, r.Target.Ref, obj, remove)
	if err == nil {
		a.Kube.Emit(ctx, obj, e)
		a.Kube.Warn(ctx, obj, r.Warnings)
	}
	return err
}

func deletionEvent(report status.Report, closed *archive.Entry, record archive.Record) status.Event {
	event := status.Event{Type: corev1.EventTypeNormal, Reason: report.Outcome.Reason, Message: report.Outcome.Message}
	if record.Entries[entryLost] != "" {
		event.Type, event.Reason = corev1.EventTypeWarning, string(object.RecordLost)
		event.Message = "Let go. Whatever only its lost record listed is left behind"
	}
	if closed.Manifest != nil && kinds.Named(closed.Ref.Kind).Controller == nil {
		event.Message += " (" + object.HowToRestore(closed.Ref) + ")"
	}
	if len(report.Changes) > 0 {
		event.Message += ": " + strings.Join(report.Changes, ", ")
	}
	return event
}
