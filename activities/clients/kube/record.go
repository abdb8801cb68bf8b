package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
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

// String names the record in a sentence.
func (r Record) String() string { return r.ref().String() }

// Entry returns the part of the record that one step keeps.
func (r Record) Entry(key string) step.Ledger { return r.entry(key) }

// LingeringEntry is Entry for a step that expects another step to write the record within that time. One write then
// serves both.
func (r Record) LingeringEntry(key string, linger time.Duration) step.Ledger {
	entry := r.entry(key)
	entry.store.Linger = linger
	return entry
}

// Entries returns all of the record, or nil if there is no record that is Pawl's.
func (r Record) Entries(ctx context.Context) (map[string]string, error) {
	content, err := r.Content(ctx)
	return content.Entries, err
}

// Content is Entries together with the labels.
func (r Record) Content(ctx context.Context) (archive.Record, error) {
	store := r.store()
	if err := store.Load(ctx); err != nil && !step.HasReason(err, "Conflict") {
		return archive.Record{}, err
	}
	return archive.Record{Entries: store.Object.Data, Holds: object.HoldsLabels(store.Object)}, nil
}

// Reset replaces an entry without decoding it, so that a damaged entry holds up no teardown.
// It does not add an entry that is missing.
func (r Record) Reset(ctx context.Context, key string, blank any) error {
	encoded, err := json.Marshal(blank)
	if err != nil {
		return err
	}
	entry := r.entry(key)
	if err := entry.read(ctx); err != nil || entry.seen == "" || entry.seen == string(encoded) {
		return err
	}
	return entry.Save(ctx, blank)
}

// Remove takes an entry out of the record, and with it the entry's claims on outside things.
func (r Record) Remove(ctx context.Context, key string) error {
	entry := r.entry(key)
	if err := entry.read(ctx); err != nil || entry.seen == "" {
		return err
	}
	return entry.Save(ctx, nil)
}

// Put saves entries in one write, and removes those that are nil. None of them may hold an outside thing.
func (r Record) Put(ctx context.Context, entries map[string]any) error {
	if len(entries) == 0 {
		return nil
	}
	store := r.store()
	if err := store.Load(ctx); err != nil {
		return err
	}
	var edits []Edit
	for key, entry := range entries {
		encoded, err := json.Marshal(entry)
		if err != nil {
			return err
		}
		if entry == nil {
			encoded = nil
		}
		edits = append(edits, Edit{Key: key, Old: store.Lookup(key), Value: string(encoded)})
	}
	before, holds := store.Object, object.HoldsLabels(store.Object)
	err := store.Put(ctx, func(_, next *corev1.ConfigMap) error {
		maps.DeleteFunc(next.Labels, func(label, key string) bool {
			_, isPut := entries[key]
			return isPut && holds[label] != ""
		})
		return nil
	}, edits...)
	if err != nil {
		return err
	}
	return r.mirror(ctx, before, store.Object, slices.Collect(maps.Keys(entries))...)
}

// Delete removes the record, once nothing that it lists is Pawl's any more. The backup goes first, or it would bring
// the record back.
func (r Record) Delete(ctx context.Context) error {
	backup, err := r.Archives().Backup(ctx, r.Step.Target.Ref)
	if err == nil {
		err = backup.Delete(ctx)
	}
	if err == nil {
		_, err = Owned{Client: r.Client, Step: r.Step}.Remove(ctx, r.store().Object)
	}
	return err
}

// Archives returns the archives and backups in the record's namespace.
func (r Record) Archives() Archives { return Archives{Client: r.Client, Namespace: r.Namespace} }

func (r Record) ref() object.Ref { return object.RecordRef(r.Step.Target.Ref, r.Namespace) }

func (r Record) store() *Store[*corev1.ConfigMap] {
	store := NewStore[*corev1.ConfigMap](r.Client, r.ref(), r.Step.Target.Ref, object.ManagedAsRecord)
	// Only a pass of the record's own object knows the UID.
	store.rebuild, store.Recent = r.rebuild, r.Step.Target.UID != ""
	return store
}

func (r Record) fill(record *corev1.ConfigMap, content archive.Record) {
	record.Labels, record.Data = content.Holds, maps.Clone(content.Entries)
	object.Mark(record, r.Step.Target.Ref, object.ManagedAsRecord)
}

// rebuild fills a missing record from the backup. It stores the result only in a pass of the record's own object.
func (r Record) rebuild(ctx context.Context, record *corev1.ConfigMap) error {
	backup, err := r.Backup(ctx)
	if backup.Entry == nil || len(backup.Record.Entries) == 0 {
		return err
	}
	r.fill(record, backup.Record)
	if r.Step.Target.UID == "" {
		return nil
	}
	if err := r.Client.write(ctx, r.ref(), record, true); err != nil || isDryRun(ctx) {
		return err
	}
	message := r.String() + " was deleted, and is rebuilt from its backup"
	r.Client.Warn(ctx, record, []step.Warning{{Reason: "RecordRebuilt", Message: message}})
	return nil
}

// recordEntry is the step.Ledger for one key of a Record.
type recordEntry struct {
	record Record
	store  *Store[*corev1.ConfigMap]
	key    string
	// seen is the entry's JSON as it was last loaded or saved.
	seen string
}

func (r Record) entry(key string) *recordEntry {
	return &recordEntry{record: r, store: r.store(), key: key}
}

func (e *recordEntry) read(ctx context.Context) error {
	err := e.store.Load(ctx)
	if err == nil {
		e.seen = e.store.Lookup(e.key)
	}
	return err
}

func (e *recordEntry) Load(ctx context.Context, entry any) error {
	if err := e.read(ctx); err != nil || e.seen == "" {
		return err
	}
	if json.Unmarshal([]byte(e.seen), entry) != nil {
		return step.RecordDamaged(e.key, e.store.Ref, e.store.owner)
	}
	return nil
}

func (e *recordEntry) Save(ctx context.Context, entry any) error {
	encoded, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	if entry == nil {
		encoded = nil
	}
	before, held := e.store.Object, step.OutsideIDsOf(entry)
	err = e.store.Put(ctx, func(_, next *corev1.ConfigMap) error {
		for label, key := range object.HoldsLabels(next) {
			if key == e.key {
				delete(next.Labels, label)
			}
		}
		for _, id := range held {
			next.Labels[object.HoldsLabel(id)] = e.key
		}
		return nil
	}, Edit{Key: e.key, Old: e.seen, Value: string(encoded)})
	if err != nil {
		return err
	}
	e.seen = string(encoded)
	return e.record.mirror(ctx, before, e.store.Object, e.key)
}

func (e *recordEntry) Holder(ctx context.Context, outsideID string) (string, error) {
	var records corev1.ConfigMapList
	err := e.record.Client.api.List(ctx, &records, client.InNamespace(e.record.Namespace),
		client.MatchingLabels{v1alpha1.LabelManaged: object.ManagedAsRecord},
		client.HasLabels{object.HoldsLabel(outsideID)})
	for _, record := range records.Items {
		if owner := object.OwnerOf(&record); owner != e.store.owner.ID() {
			return owner, nil
		}
	}
	return "", classify(err, "list the records beside", e.store.Ref)
}
