package lifecycle

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

// hasVanished reports whether the backup belongs to an object that went without a teardown, and has no successor.
func (b *passStart) hasVanished() bool {
	switch {
	case b.backup.Entry == nil:
		return false
	case b.obj == nil:
		return !b.backup.WasRestored()
	}
	return b.backup.Tenant != object.TenantOf(b.obj)
}

func (b *passStart) noteVanishing(ctx context.Context, in step.Input) error {
	record := b.record(in.Target)
	entries, err := record.Entries(ctx)
	if _, noted := archive.VanishingIn(entries); noted || len(entries) == 0 || in.DryRun {
		return err
	}
	note := archive.Vanishing{Tenant: b.backup.Tenant, NoticedAt: time.Now().UTC().Truncate(time.Second)}
	return record.Entry(archive.EntryVanished).Save(ctx, note)
}

// inherit returns the content of the record. A record that a vanished predecessor has left becomes the object's.
// If the predecessor had another Tenant, the record is deleted instead, and the predecessor's archive keeps a copy.
func (b *passStart) inherit(ctx context.Context, record kube.Record) (archive.Record, error) {
	content, err := record.Content(ctx)
	switch note, noted := archive.VanishingIn(content.Entries); {
	case !noted:
		return content, err
	case note.Tenant != object.TenantOf(b.obj):
		err = record.Delete(ctx)
	default:
		err = record.Remove(ctx, archive.EntryVanished)
	}
	if err != nil {
		return archive.Record{}, err
	}
	// Both writes have reached the backup too.
	if b.backup, err = b.archives().Backup(ctx, b.ref); err != nil {
		return archive.Record{}, err
	}
	return record.Content(ctx)
}

// releaseVanished archives an object that went without a teardown. Its record stays, because only its access
// has ended, and all else that was made for it still exists.
func (a *Activities) releaseVanished(ctx context.Context, report status.Report, closing kube.Closing) error {
	record := a.record(report.Target)
	closing.Policy = v1alpha1.DeletionPolicyRetain
	if _, err := record.Archive().Close(ctx, closing); err != nil {
		return err
	}
	state := "all that was made for it is left as it is"
	if len(report.Changes) > 0 {
		state = "Pawl has " + strings.Join(report.Changes, ", ") + ", and has left all else as it is"
	}
	a.warnOfVanished(ctx, report, "Vanished", object.HowToRestore(report.Target.Ref)+". For now, "+state)
	backup, err := a.archives().Backup(ctx, report.Target.Ref)
	if err != nil {
		return err
	}
	successor, err := a.Kube.GetObject(ctx, report.Target.Ref)
	if err == nil {
		err = backup.Delete(ctx)
	}
	if err == nil && successor != nil {
		return step.Superseded()
	}
	return err
}

func (a *Activities) warnOfVanished(ctx context.Context, report status.Report, reason, state string) {
	target := report.Target
	message := target.Parent().String() + " vanished without a teardown: " + state
	slog.WarnContext(ctx, message, "object", target.ID())
	obj, err := (&archive.Entry{Ref: target.Ref, UID: target.UID}).Object()
	if err == nil {
		a.Kube.Warn(ctx, obj, append(report.Warnings, step.Warning{Reason: reason, Message: message}))
	}
}
