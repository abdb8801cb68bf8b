package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/text"
)

// Record holds an object's intents and outside ids, in a ConfigMap of the system namespace.
// It is found by the object's name, so it outlives a restore that brings a new UID and no status.
type Record struct {
	Client    *Client
	Namespace string
	Step      step.Input
}

// Entry returns the part of the record that one step keeps.
func (r Record) Entry(key string) step.Ledger { return &recordEntry{Record: r, key: key} }

// Entries returns all of the record, or nil if there is none that is Pawl's.
func (r Record) Entries(ctx context.Context) (map[string]string, error) {
	record := &corev1.ConfigMap{}
	if found, err := r.Client.Get(ctx, r.ref(), record); !found || object.OwnerOf(record) != r.Step.Target.ID() {
		return nil, err
	}
	return record.Data, nil
}

// Delete removes the record, once nothing that it lists is Pawl's any more.
func (r Record) Delete(ctx context.Context) error {
	_, err := Owned{Client: r.Client, Step: r.Step}.Remove(ctx, &corev1.ConfigMap{ObjectMeta: r.metadata()})
	return err
}

func (r Record) ref() object.Ref {
	owner := r.Step.Target
	// A namespace holds no dot, so no two objects share a record.
	name := "pawl-record." + strings.ReplaceAll(owner.ID(), "/", ".")
	return object.Ref{Kind: "ConfigMap", Namespace: r.Namespace, Name: name}
}

func (r Record) metadata() metav1.ObjectMeta {
	metadata := metav1.ObjectMeta{Namespace: r.Namespace, Name: r.ref().Name}
	object.Mark(&metadata, r.Step.Target.Ref, object.ManagedAsRecord)
	return metadata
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

func (e *recordEntry) read(ctx context.Context) (*corev1.ConfigMap, error) {
	record := &corev1.ConfigMap{}
	if found, err := e.Client.Get(ctx, e.ref(), record); !found {
		return nil, err
	}
	if object.OwnerOf(record) != e.Step.Target.ID() {
		return nil, step.Permanent("Conflict", "%s exists and is not Pawl's record of this object: delete it and run `pawl replay %s`", e.ref(), e.Step.Target.Arguments())
	}
	return record, nil
}

func (e *recordEntry) valueIn(record *corev1.ConfigMap) string {
	if record == nil {
		return ""
	}
	return record.Data[e.key]
}

// Save gives way to a change of its own key, and works around those of the steps beside it.
func (e *recordEntry) Save(ctx context.Context, entry any) error {
	if !Writes(ctx, e.Step) {
		return nil
	}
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
	record := cmp.Or(e.seen.DeepCopy(), &corev1.ConfigMap{ObjectMeta: e.metadata()})
	object.Mark(record, e.Step.Target.Ref, object.ManagedAsRecord)
	if record.Data == nil {
		record.Data = map[string]string{}
	}
	record.Data[e.key] = string(encoded)
	maps.DeleteFunc(record.Labels, func(label, entry string) bool { return strings.HasPrefix(label, holdsPrefix) && entry == e.key })
	if holding, ok := entry.(step.Holding); ok && holding.OutsideID() != "" {
		record.Labels[holdsLabel(holding.OutsideID())] = e.key
	}
	if err = e.Client.store(ctx, e.ref(), record, e.seen == nil); err == nil {
		e.seen = record
	}
	return err
}

func (e *recordEntry) Holder(ctx context.Context, outsideID string) (string, error) {
	var records corev1.ConfigMapList
	holding := client.MatchingLabels{v1alpha1.LabelManaged: object.ManagedAsRecord}
	if err := e.Client.api.List(ctx, &records, client.InNamespace(e.Namespace), holding, client.HasLabels{holdsLabel(outsideID)}); err != nil {
		return "", sortError(err, "list the records beside", e.ref())
	}
	for _, record := range records.Items {
		if owner := object.OwnerOf(&record); owner != e.Step.Target.ID() {
			return owner, nil
		}
	}
	return "", nil
}

// A record has a label for each outside thing that it holds, whose value is the key of the entry.
const holdsPrefix = "pawl.dev/holds-"

func holdsLabel(outsideID string) string { return holdsPrefix + text.Hash(outsideID) }

// StoreRecord writes a part of the owner's record, as Get has filled it, and fails if that has changed since.
func (o Owned) StoreRecord(ctx context.Context, obj client.Object) error {
	object.Mark(obj, o.Step.Target.Ref, object.ManagedAsRecord)
	ref := object.Ref{Kind: "Secret", Namespace: obj.GetNamespace(), Name: obj.GetName()}
	return o.Client.store(ctx, ref, obj, obj.GetUID() == "")
}
