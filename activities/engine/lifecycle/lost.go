package lifecycle

import (
	"context"
	"time"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/kinds"
)

// entryLost holds the time at which a record replaced an earlier record that was lost with its backup.
const entryLost = "lost"

// showsRecord reports whether the status tells of work that is always noted in the record.
func showsRecord(obj v1alpha1.Object, ref object.Ref) bool {
	ready := status.Ready(*ref.StatusOf(obj))
	switch ready.Reason {
	case string(object.RecordLost):
		return true
	case run.ReasonDeleted:
		return false
	}
	hasRecord := kinds.Named(ref.Kind).HasRecord
	return hasRecord != nil && hasRecord(obj)
}

// holdWithoutRecord stops an object whose record and backup are both gone, until a person accepts that.
// On a deleted object, the deletion policy Retain counts as acceptance.
func (b *passStart) holdWithoutRecord(ctx context.Context, record kube.Record, entry *archive.Entry) error {
	outlook := "With a new record, Pawl takes back what bears its mark, and reports the rest as conflicts"
	if object.Deleting(b.obj) {
		outlook = "Without them, the teardown leaves behind whatever does not bear Pawl's mark, such as a repo"
	}
	held, err := step.Hold(b.obj, b.ref, string(object.RecordLost), text.Hash("record", b.backup.ID()),
		"%s and its backup are gone, so Pawl cannot tell what it has made. "+
			"Restore the ConfigMap if you have a copy. %s", record, outlook)
	if err == nil || object.Deleting(b.obj) && entry.WrittenPolicy() == v1alpha1.DeletionPolicyRetain {
		return record.Entry(entryLost).Save(ctx, time.Now().UTC().Truncate(time.Second))
	}
	b.result.Add(held)
	b.snapshot.Hold, b.snapshot.HoldMessage = object.RecordLost, err.Error()
	return nil
}
