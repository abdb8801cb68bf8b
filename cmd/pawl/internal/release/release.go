// Package release gives up teardowns. It calls only Kubernetes, so that it works whatever else is down.
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/matrix"
	"pawl.dev/pawl/activities/operators/storage"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/replication"
)

// ErrGone is what Release returns for an object that Pawl no longer holds.
var ErrGone = errors.New("has gone meanwhile, perhaps with its teardown done")

// Releaser works on one installation.
type Releaser struct {
	Kube      *kube.Client
	Namespace string
	// Retention is how long an archive is kept.
	Retention time.Duration
}

// Release lets an object go. If its records are kept, a recreated object takes back what it leaves behind.
func (r Releaser) Release(ctx context.Context, found Remains, keepRecords bool) error {
	ref := found.Ref
	var data *matrix.Data
	// The finalizer goes first: until then, a teardown that finds no record would conclude that it is done.
	err := kube.RetryRaces(func() error {
		obj, err := r.Kube.GetObject(ctx, ref)
		if obj == nil || obj.GetUID() != found.uid || object.Released(obj) {
			return cmp.Or(err, ErrGone)
		}
		remove := func() { controllerutil.RemoveFinalizer(obj, v1alpha1.Finalizer) }
		if err := r.Kube.EditMetadata(ctx, ref, obj, remove); err != nil {
			return err
		}
		data = matrix.DataOf(r.record(ref, found.uid), obj, false)
		message := fmt.Sprintf("The teardown was given up, which leaves %d things behind", len(found.LeftBehind))
		r.Kube.Emit(ctx, obj, status.Event{Type: corev1.EventTypeWarning, Reason: "Released", Message: message})
		return nil
	})
	if err != nil {
		return err
	}
	if data != nil {
		_, err = data.Release(ctx) // Its finalizers would hold up the deletion of the namespace for ever.
	}
	for _, run := range slices.Compact([]object.Ref{ref, replication.RunFor(ref)}) {
		err = errors.Join(err, r.closeArchive(ctx, run, keepRecords))
	}
	if err == nil && !keepRecords {
		err = r.deleteRecords(ctx, found)
	}
	if err != nil {
		return fmt.Errorf("%s is released, but its record stays: %w", ref, err)
	}
	return nil
}

// closeArchive starts the retention of what the teardown has archived so far. It also deletes the backup.
// With a backup left, Pawl would take the object to have vanished, and end its access.
func (r Releaser) closeArchive(ctx context.Context, ref object.Ref, withRecord bool) error {
	backup, err := r.record(ref, "").Archives().Backup(ctx, ref)
	if backup.Entry == nil {
		return err
	}
	closing := kube.Closing{Policy: v1alpha1.DeletionPolicyRetain, Retention: r.Retention}
	if withRecord {
		closing.Record = backup.Record
	}
	if _, err := r.record(ref, backup.UID).Archive().Close(ctx, closing); err != nil {
		return err
	}
	return backup.Delete(ctx)
}

func (r Releaser) deleteRecords(ctx context.Context, found Remains) (err error) {
	ref, record := found.Ref, r.record(found.Ref, "")
	if ref.Kind == object.AutomationRun.Name {
		_, err = kube.Owned{Client: r.Kube, Step: record.Step}.Remove(ctx, r.state(ref).Object)
	}
	return errors.Join(err, record.Delete(ctx), r.record(replication.RunFor(ref), "").Delete(ctx),
		r.leaveOperatorRecords(ctx, ref, found.packages))
}

// state returns the part of an AutomationRun's record that is a Secret.
func (r Releaser) state(run object.Ref) *kube.Store[*corev1.Secret] {
	ref := automations.StateRef(r.Namespace, run.Name)
	return kube.NewStore[*corev1.Secret](r.Kube, ref, run, object.ManagedAsRecord)
}

// record returns an object's record. Without a UID, a read does not store a lost record again.
func (r Releaser) record(ref object.Ref, uid types.UID) kube.Record {
	in := step.Input{Target: step.Target{Ref: ref, UID: uid}}
	return kube.Record{Client: r.Kube, Namespace: r.Namespace, Step: in}
}

func (r Releaser) operatorRecords() storage.Records {
	return storage.Records{Client: r.Kube, Namespace: r.Namespace}
}

func (r Releaser) leaveOperatorRecords(ctx context.Context, ref object.Ref, packages []string) (err error) {
	records := r.operatorRecords()
	if ref.Kind == object.Catalog.Name {
		slot, err := storage.OpenRecord[operators.Revision](ctx, records, operators.CatalogRecord(ref.Name), ref)
		if err != nil {
			return err
		}
		return slot.Delete(ctx)
	}
	for _, pkg := range packages {
		err = errors.Join(err, kube.RetryRaces(func() error {
			name, owner := operators.PackageRecord(pkg), operators.Owner(pkg)
			slot, err := storage.OpenRecord[operators.Installation](ctx, records, name, owner)
			if err != nil || slot.Value == nil {
				return err
			}
			next := *slot.Value
			next.Leave(ref.Name)
			if len(next.Users) == 0 {
				return slot.Delete(ctx)
			}
			next.KeepCRDs = true
			return slot.Save(ctx, &next)
		}))
	}
	return err
}
