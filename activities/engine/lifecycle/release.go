package lifecycle

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/kinds"
)

// ReleaseObject ends a teardown: it moves the record to the archive, removes the finalizer, and tells what the run did.
// A run that does only a part of the object's work leaves the finalizer to the one that waits for its report.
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
			err = a.letGo(ctx, obj, report, farewell(report, closed, content))
		}
		if err != nil {
			return err
		}
		return record.Archive().Discard(ctx, closed)
	})
}

func (a *Activities) letGo(ctx context.Context, obj v1alpha1.Object, report status.Report, event status.Event) error {
	err := a.Kube.EditMetadata(ctx, report.Target.Ref, obj, func() { controllerutil.RemoveFinalizer(obj, v1alpha1.Finalizer) })
	if err == nil {
		a.Kube.Emit(ctx, obj, event)
		a.Kube.Warn(ctx, obj, report.Warnings)
	}
	return err
}

func farewell(report status.Report, closed *archive.Entry, record archive.Record) status.Event {
	event := status.Event{Type: corev1.EventTypeNormal, Reason: report.Outcome.Reason, Message: report.Outcome.Message}
	if record.Entries[entryLost] != "" {
		event.Type, event.Reason = corev1.EventTypeWarning, string(object.RecordLost)
		event.Message = "Let go. Whatever only its lost record listed is left behind"
	}
	if closed.Manifest != nil && kinds.Named(closed.Ref.Kind).Controller == nil {
		event.Message += " (" + object.HowToReturn(closed.Ref) + ")"
	}
	if len(report.Changes) > 0 {
		event.Message += ": " + strings.Join(report.Changes, ", ")
	}
	return event
}
