package trigger

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
)

// backupState is what is kept of the Secret that mirrors an object's manifest and record.
type backupState struct{ hasRecord, wasRestored bool }

// watchRecords adds the informers for records and backups. The ID of each is its value of v1alpha1.LabelManaged.
func (t *Trigger) watchRecords() {
	watch := func(resource kind.Resource, managedAs string, reduce func(metav1.Object) metav1.Object) Watch {
		return Watch{
			ID: managedAs, Resource: resource.GroupVersionResource, Namespace: t.Settings.SystemNamespace,
			Selector: ManagedAs(managedAs), Reduce: reduce, Indexers: cache.Indexers{ByOwner: ownerIndex},
			Changed: func(before, after metav1.Object, _ bool) { t.EnqueueOwner(Latest(before, after).(*Object)) },
		}
	}
	t.Informers.Ensure(watch(kind.ConfigMaps, object.ManagedAsRecord, KeepName))
	t.Informers.Ensure(watch(kind.Secrets, object.ManagedAsBackup, func(obj metav1.Object) metav1.Object {
		return Reduced(obj, backupState{obj.GetLabels()[archive.LabelRecorded] != "", archive.WasRestored(obj)})
	}))
	for _, set := range t.recordSets() {
		shared := watch(kind.ConfigMaps, set.ManagedAs, func(obj metav1.Object) metav1.Object {
			return Reduced(obj, set.Read(obj.(*unstructured.Unstructured)))
		})
		shared.Whole, shared.Changed = true, func(_, after metav1.Object, listed bool) {
			t.enqueueDependants(set.Dependency())
			if listed { // A user that has gone meanwhile is reported when it is reconciled.
				for _, user := range set.Users(after.(*Object).Data.(kind.Record)) {
					t.Enqueue(user)
				}
			}
		}
		t.Informers.Ensure(shared)
	}
}

func (t *Trigger) recordSets() (sets []*kind.RecordSet) {
	for _, k := range t.kinds {
		if k.Records != nil {
			sets = append(sets, k.Records)
		}
	}
	return sets
}

// EnqueueOwner has the object reconciled that a record or a backup is for.
func (t *Trigger) EnqueueOwner(record *Object) {
	if owner, err := object.ParseID(record.Owner); err == nil && t.Settings.Serves(owner.Kind) {
		t.Enqueue(owner)
	}
}

// RecordOf returns an object's own record, or nil.
func (t *Trigger) RecordOf(ref object.Ref) *Object {
	if records := t.Informers.Get(object.ManagedAsRecord).ByIndex(ByOwner, ref.ID()); len(records) > 0 {
		return records[0].(*Object)
	}
	return nil
}

// orphans counts the records that list an object which is gone.
func (t *Trigger) orphans() (count float64) {
	isGone := func(ref object.Ref) bool { return t.objects[ref.Kind].Find(ref) == nil }
	for _, obj := range t.Informers.Get(object.ManagedAsRecord).All() {
		owner, err := object.ParseID(obj.(*Object).Owner)
		if err == nil && t.Settings.Serves(owner.Kind) && isGone(owner) {
			count++
		}
	}
	for _, users := range t.eachSharedRecord {
		if slices.ContainsFunc(users, isGone) {
			count++
		}
	}
	return count
}

// eachSharedRecord visits the records of every kind.RecordSet, with the objects that each lists.
func (t *Trigger) eachSharedRecord(visit func(*Object, []object.Ref) bool) {
	for _, set := range t.recordSets() {
		for _, obj := range t.Informers.Get(set.ManagedAs).All() {
			record := obj.(*Object)
			if content, wasRead := record.Data.(kind.Record); wasRead && !visit(record, set.Users(content)) {
				return
			}
		}
	}
}

// anyRecordOf returns an object's own record, or a shared one that lists it, or nil.
func (t *Trigger) anyRecordOf(ref object.Ref) *Object {
	if own := t.RecordOf(ref); own != nil {
		return own
	}
	for record, users := range t.eachSharedRecord {
		if slices.Contains(users, ref) {
			return record
		}
	}
	return nil
}

func (t *Trigger) backupRef(ref object.Ref) object.Ref {
	return object.Ref{Kind: kind.Secrets.Kind, Namespace: t.Settings.SystemNamespace, Name: archive.BackupName(ref)}
}

// backupOf returns nil if the object has none.
func (t *Trigger) backupOf(ref object.Ref) (*Object, backupState) {
	if backup, ok := t.Informers.Get(object.ManagedAsBackup).Find(t.backupRef(ref)).(*Object); ok {
		return backup, backup.Data.(backupState)
	}
	return nil, backupState{}
}

// untouched describes the object for its first pass, unless the caches show a trace of Pawl's work on that name.
func (r *Request) untouched() object.Untouched {
	if r.Object == nil || r.Held || r.Ref != r.Ref.Parent() || len(r.Object.GetFinalizers()) > 0 {
		return object.Untouched{}
	}
	backup, _ := r.trigger.backupOf(r.Ref)
	if backup != nil || r.trigger.RecordOf(r.Ref) != nil || len(r.Ref.StatusOf(r.Object).Conditions) > 0 {
		return object.Untouched{}
	}
	return object.Untouched{Version: r.Object.GetResourceVersion(), Tenant: object.TenantOf(r.Object)}
}

// lostSafeguard returns a need if an object has lost its finalizer, its backup or its record. A pass restores them.
func (t *Trigger) lostSafeguard(ctx context.Context, r *Request) (Need, error) {
	backup, state := t.backupOf(r.Ref)
	reported := object.Hold(status.Ready(*r.Ref.StatusOf(r.Object)).Reason)
	if reported == object.RecordLost && !state.hasRecord {
		if record := t.anyRecordOf(r.Ref); record != nil {
			return Need{Reason: "its record is back", Cause: string(record.UID)}, nil
		}
	}
	hasFinalizer := slices.Contains(r.Object.GetFinalizers(), v1alpha1.Finalizer)
	isHeld := r.Held || reported == object.InvalidSpec || reported == object.TooLarge // Only a run sees these two.
	switch {
	case object.Deleting(r.Object), !hasFinalizer && backup == nil && isHeld:
		// A teardown removes all three, and an object that was on hold from the start has none.
	case !hasFinalizer:
		return Need{Reason: "its finalizer was removed", Cause: "finalizer" + r.Object.GetResourceVersion()}, nil
	case backup == nil:
		return t.NeedIfMissing(ctx, kind.Secrets, t.backupRef(r.Ref), "its backup is missing", r.Object)
	case state.hasRecord && t.RecordOf(r.Ref) == nil:
		record := object.RecordRef(r.Ref, t.Settings.SystemNamespace)
		return t.NeedIfMissing(ctx, kind.ConfigMaps, record, "its record was deleted", backup)
	}
	return Need{}, nil
}

// NeedIfMissing asks the API server about an object that a cache lacks, because that cache may just be behind.
// The referrer is the object which shows that it should exist. The need is signalled once for each of its versions.
func (t *Trigger) NeedIfMissing(
	ctx context.Context, resource kind.Resource, ref object.Ref, reason string, referrer metav1.Object,
) (Need, error) {
	objects := t.Informers.Metadata.Resource(resource.GroupVersionResource).Namespace(ref.Namespace)
	_, err := objects.Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Need{Reason: reason, Cause: reason + referrer.GetResourceVersion(), Drift: true}, nil
	}
	return Need{}, err
}
