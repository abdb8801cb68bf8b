package lifecycle

import (
	"context"
	"time"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/archive"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/run"
	"pawl.dev/pawl/internal/status"
	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/text"
)

// entryLost says in a record when it took the place of one that was lost together with its backup.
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
	if tenant, ok := obj.(*v1alpha1.Tenant); ok && ref == ref.Whole() {
		storedSecrets := len(tenant.Spec.Secrets) > 0 && ready.Reason == run.ReasonSucceeded &&
			(ready.ObservedGeneration == tenant.Generation || object.Deleting(tenant))
		return tenant.Status.GitHostType != "" || storedSecrets
	}
	switch obj := obj.(type) {
	case *v1alpha1.Cluster:
		return obj.Status.BootstrapToken != nil || obj.Status.GitHostType != "" || obj.Status.VaultPath != ""
	case *v1alpha1.GitRepo:
		return obj.Status.GitHostType != ""
	case *v1alpha1.Synapse:
		return obj.Status.Revision != ""
	case *v1alpha1.AutomationRun:
		return len(obj.Status.Made) > 0
	case v1alpha1.Replicator:
		return len(obj.GetReplicationStatus().CopiedKinds) > 0
	}
	return false
}

// holdWithoutRecord stops an object whose record and backup are both gone, until a person accepts that.
// Writing Retain on one that is being deleted says the same.
func (b *beginning) holdWithoutRecord(ctx context.Context, record kube.Record, entry *archive.Entry) error {
	outlook := "With a new record, Pawl takes back what bears its mark, and reports the rest as conflicts"
	if object.Deleting(b.obj) {
		outlook = "Without them, the teardown leaves behind whatever does not bear Pawl's mark, such as a repo"
	}
	held, err := step.Hold(b.obj, b.ref, string(object.RecordLost), text.Hash("record", b.backup.ID()),
		"%s and its backup are gone, so Pawl cannot tell what it has made. Restore the ConfigMap if you have a copy. %s",
		record, outlook)
	if err == nil || object.Deleting(b.obj) && entry.WrittenPolicy() == v1alpha1.DeletionPolicyRetain {
		return record.Entry(entryLost).Save(ctx, time.Now().UTC().Truncate(time.Second))
	}
	b.result.Add(held)
	b.snapshot.Hold, b.snapshot.HoldMessage = object.RecordLost, err.Error()
	return nil
}
