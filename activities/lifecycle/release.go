package lifecycle

import (
	"context"
	"log/slog"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/archive"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/status"
	"pawl.dev/pawl/internal/step"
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
		if ref := report.Target.Ref; ref != ref.Whole() {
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
	if closed.Manifest != nil && closed.Ref.Kind != object.AutomationRun.Name {
		event.Message += " (`pawl restore " + closed.Ref.Arguments() + "` brings it back)"
	}
	if len(report.Changes) > 0 {
		event.Message += ": " + strings.Join(report.Changes, ", ")
	}
	return event
}

// releaseVanished archives an object that got away without a teardown. Its record stays, since all but its access is
// still there, unless a namesake in another Tenant needs the place.
func (a *Activities) releaseVanished(ctx context.Context, report status.Report, closing kube.Closing) error {
	record := a.record(report.Target)
	closing.Policy = v1alpha1.DeletionPolicyRetain
	if _, err := record.Archive().Close(ctx, closing); err != nil {
		return err
	}
	a.warnOfVanished(ctx, report, "Vanished", "its access has ended, and all else is left as it is. "+
		"`pawl restore "+report.Target.Arguments()+"` brings it back")
	backup, err := a.archives().Backup(ctx, report.Target.Ref)
	if err != nil {
		return err
	}
	namesake, err := a.Kube.GetObject(ctx, report.Target.Ref)
	switch {
	case err != nil:
	case namesake != nil && backup.Entry != nil && archive.TenantOf(namesake) != backup.Tenant:
		err = record.Delete(ctx)
	default:
		err = backup.Delete(ctx)
	}
	if err == nil && namesake != nil {
		return step.Superseded()
	}
	return err
}

func (a *Activities) warnOfVanished(ctx context.Context, report status.Report, reason, state string) {
	target := report.Target
	message := target.Whole().String() + " vanished without a teardown: " + state
	slog.WarnContext(ctx, message, "object", target.ID())
	obj, err := (&archive.Entry{Ref: target.Ref, UID: target.UID}).Object()
	if err == nil {
		a.Kube.Warn(ctx, obj, append(report.Warnings, step.Warning{Reason: reason, Message: message}))
	}
}
