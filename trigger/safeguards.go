package trigger

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/archive"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/status"
)

// backup is what is kept of the Secret that mirrors an object's manifest and record.
type backup struct {
	*stub
	recorded, restored bool
}

func keepBackup(obj any) (any, error) {
	if raw, ok := obj.(*metav1.PartialObjectMetadata); ok {
		return &backup{stubOf(raw, ""), raw.Labels[archive.LabelRecorded] != "", archive.WasRestored(raw)}, nil
	}
	return obj, nil
}

func (c *caches) backupRef(ref object.Ref) object.Ref {
	return object.Ref{Kind: "Secret", Namespace: c.settings.SystemNamespace, Name: archive.BackupName(ref)}
}

// backupOf returns nil if the object has none.
func (c *caches) backupOf(ref object.Ref) *backup {
	found, _ := lookUp(c.backups, c.backupRef(ref)).(*backup)
	return found
}

// ownerChanged has an object looked at when its record or its backup changes.
func (c *caches) ownerChanged(id string) {
	if owner, err := object.ParseID(id); err == nil && c.settings.Groups.Serves(owner.Kind) {
		c.changed(owner)
	}
}

// lostSafeguard returns a need if an object has lost its finalizer, its backup or its record. A pass puts each back.
func (t *Trigger) lostSafeguard(ctx context.Context, ref object.Ref, obj v1alpha1.Object) (need, error) {
	backup, record := t.caches.backupOf(ref), t.caches.recordOf(ref)
	hold, _ := object.HoldOn(obj, ref, t.settings.ProtectByDefault)
	hasFinalizer := slices.Contains(obj.GetFinalizers(), v1alpha1.Finalizer)
	switch {
	case status.Ready(*ref.StatusOf(obj)).Reason == string(object.RecordLost) && record != nil &&
		(backup == nil || !backup.recorded):
		return need{reason: "its record is back", cause: string(record.UID)}, nil
	case object.Deleting(obj), !hasFinalizer && backup == nil && hold != "":
		return need{}, nil // A teardown removes all three, and an object that was on hold from the start has none.
	case !hasFinalizer:
		return need{reason: "its finalizer was removed", cause: "finalizer" + obj.GetResourceVersion()}, nil
	case backup == nil:
		return t.needIfMissing(ctx, secrets, t.caches.backupRef(ref), "its backup is missing", obj.GetResourceVersion())
	case backup.recorded && record == nil:
		recordRef := object.RecordRef(ref, t.settings.SystemNamespace)
		return t.needIfMissing(ctx, configMaps, recordRef, "its record was deleted", backup.ResourceVersion)
	}
	return t.lostState(ctx, obj)
}

// needIfMissing looks again, because one cache may just be behind another.
func (t *Trigger) needIfMissing(
	ctx context.Context, resource schema.GroupVersionResource, ref object.Ref, reason, version string,
) (need, error) {
	_, err := t.caches.metadata.Resource(resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return need{reason: reason, cause: reason + version, drift: true}, nil
	}
	return need{}, err
}
