package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Record holds an object's intents and outside ids, in a ConfigMap of the system namespace.
// It is found by the object's name, so it outlives a restore that brings a new UID and no status.
// Each write is mirrored to the object's Backup, from which a read rebuilds a record that is lost.
type Record struct {
	Client    *Client
	Namespace string
	Step      step.Input
}

// Entry returns the part of the record that one step keeps.
func (r Record) Entry(key string) step.Ledger { return &recordEntry{Record: r, key: key} }

// Entries returns all of the record, or nil if there is none that is Pawl's.
func (r Record) Entries(ctx context.Context) (map[string]string, error) {
	content, err := r.Content(ctx)
	return content.Entries, err
}

// Content is Entries together with the labels.
func (r Record) Content(ctx context.Context) (archive.Record, error) {
	record, err := r.read(ctx)
	if step.HasReason(err, "Conflict") {
		return archive.Record{}, nil
	}
	if record == nil {
		return archive.Record{}, err
	}
	return archive.Record{Entries: record.Data, Holds: object.HoldsLabels(record)}, nil
}

// Delete removes the record, once nothing that it lists is Pawl's any more. The backup goes first, or it would bring
// the record back.
func (r Record) Delete(ctx context.Context) error {
	backup, err := r.Archive().all().Backup(ctx, r.Step.Target.Ref)
	if err == nil {
		err = backup.Delete(ctx)
	}
	if err == nil {
		_, err = Owned{Client: r.Client, Step: r.Step}.Remove(ctx, r.from(archive.Record{}))
	}
	return err
}

// String names the record in a sentence.
func (r Record) String() string { return r.ref().String() }

func (r Record) ref() object.Ref { return object.RecordRef(r.Step.Target.Ref, r.Namespace) }

func (r Record) from(content archive.Record) *corev1.ConfigMap {
	record := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.ref().Name, Labels: content.Holds},
		Data:       maps.Clone(content.Entries),
	}
	object.Mark(record, r.Step.Target.Ref, object.ManagedAsRecord)
	return record
}

// read returns nil if there is no record.
func (r Record) read(ctx context.Context) (record *corev1.ConfigMap, _ error) {
	err := RetryRaces(func() error {
		record = &corev1.ConfigMap{}
		found, err := r.Client.Get(ctx, r.ref(), record)
		switch {
		case err != nil:
			return err
		case !found:
			record, err = r.rebuild(ctx)
			return err
		case object.OwnerOf(record) != r.Step.Target.ID():
			return step.Permanent("Conflict", "%s exists and is not Pawl's record of this object: delete it and run `pawl replay %s`",
				r.ref(), r.Step.Target.Arguments())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return record, nil
}

// rebuild returns the record as the backup has it, or nil. Only a pass of the record's own object stores it again.
func (r Record) rebuild(ctx context.Context) (*corev1.ConfigMap, error) {
	backup, err := r.Archive().all().Backup(ctx, r.Step.Target.Ref)
	if backup.Entry == nil || len(backup.Record.Entries) == 0 {
		return nil, err
	}
	record := r.from(backup.Record)
	if r.Step.Target.UID == "" {
		return record, nil
	}
	if err := r.Client.store(ctx, r.ref(), record, true); err != nil {
		return nil, err
	}
	if !isDryRun(ctx) {
		rebuilt := step.Warning{Reason: "RecordRebuilt", Message: r.String() + " was deleted, and is rebuilt from its backup"}
		r.Client.Warn(ctx, record, []step.Warning{rebuilt})
	}
	return record, nil
}

type recordEntry struct {
	Record
	key string
	// seen is the record as it was last read or written, or nil if there was none.
	seen *corev1.ConfigMap
}

func (e *recordEntry) Load(ctx context.Context, entry any) (err error) {
	if e.seen, err = e.read(ctx); err != nil {
		return err
	}
	if saved := e.valueIn(e.seen); saved != "" && json.Unmarshal([]byte(saved), entry) != nil {
		return step.RecordDamaged(e.key, e.ref(), e.Step.Target.Ref)
	}
	return nil
}

func (e *recordEntry) valueIn(record *corev1.ConfigMap) string {
	if record == nil {
		return ""
	}
	return record.Data[e.key]
}

// Save gives way to a change of its own key, and works around those of the steps beside it.
func (e *recordEntry) Save(ctx context.Context, entry any) error {
	return RetryRaces(func() error {
		err := e.write(ctx, entry)
		if !step.WasRaced(err) {
			return err
		}
		current, readErr := e.read(ctx)
		if readErr != nil {
			return readErr
		}
		if e.valueIn(current) != e.valueIn(e.seen) {
			return step.Transient("OverlappingAttempt", "another attempt at this step changed %s first", e.ref())
		}
		e.seen = current
		return err
	})
}

func (e *recordEntry) write(ctx context.Context, entry any) error {
	encoded, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	before := cmp.Or(e.seen, e.from(archive.Record{}))
	record := before.DeepCopy()
	object.Mark(record, e.Step.Target.Ref, object.ManagedAsRecord)
	if record.Data == nil {
		record.Data = map[string]string{}
	}
	record.Data[e.key] = string(encoded)
	if entry == nil {
		delete(record.Data, e.key)
	}
	for label, key := range object.HoldsLabels(record) {
		if key == e.key {
			delete(record.Labels, label)
		}
	}
	for _, id := range step.OutsideIDsOf(entry) {
		record.Labels[object.HoldsLabel(id)] = e.key
	}
	if err := e.Client.store(ctx, e.ref(), record, e.seen == nil); err != nil {
		return err
	}
	e.seen = record
	return e.mirror(ctx, e.key, before, record)
}

func (e *recordEntry) Holder(ctx context.Context, outsideID string) (string, error) {
	var records corev1.ConfigMapList
	holding := client.MatchingLabels{v1alpha1.LabelManaged: object.ManagedAsRecord}
	err := e.Client.api.List(ctx, &records, client.InNamespace(e.Namespace), holding, client.HasLabels{object.HoldsLabel(outsideID)})
	if err != nil {
		return "", classify(err, "list the records beside", e.ref())
	}
	for _, record := range records.Items {
		if owner := object.OwnerOf(&record); owner != e.Step.Target.ID() {
			return owner, nil
		}
	}
	return "", nil
}

// StoreRecord writes a part of the owner's record, as Get has filled it, and fails if that has changed since.
func (o Owned) StoreRecord(ctx context.Context, obj client.Object) error {
	object.Mark(obj, o.Step.Target.Ref, object.ManagedAsRecord)
	return o.Client.store(ctx, secretRef(obj), obj, obj.GetUID() == "")
}
