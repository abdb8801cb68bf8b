package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
)

// OperatorRecords reads and writes the records of Catalogs, of packages and of the resolution.
type OperatorRecords struct {
	Client    *Client
	Namespace string
	DryRun    bool
}

// Shelf returns the one on which an owner keeps what its record names.
func (r OperatorRecords) Shelf(owner object.Ref) Shelf {
	return Shelf{records: r, owner: owner}
}

// All returns every record that can be read, as of one moment.
func (r OperatorRecords) All(ctx context.Context) (operators.Records, error) {
	all := operators.NewRecords()
	var list corev1.ConfigMapList
	err := r.Client.api.List(ctx, &list, client.InNamespace(r.Namespace), client.MatchingLabels{v1alpha1.LabelManaged: operators.ManagedAs})
	for _, record := range list.Items {
		all.Add(record.Name, operators.Decode(&record))
	}
	return all, classify(err, "list the records", object.Ref{Kind: "ConfigMap", Namespace: r.Namespace, Name: "*"})
}

// Slot is one record as it was read. A write fails as a race if it has changed since.
type Slot[T any] struct {
	// Value is nil if there is no record, or if it is Damaged.
	Value   *T
	Damaged bool

	records OperatorRecords
	owner   object.Ref
	record  *corev1.ConfigMap
}

// OpenSlot reads the record of that name.
func OpenSlot[T any](ctx context.Context, r OperatorRecords, name string, owner object.Ref) (*Slot[T], error) {
	s := &Slot[T]{records: r, owner: owner, record: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: name}}}
	if found, err := r.Client.Get(ctx, s.Ref(), s.record); !found {
		return s, err
	}
	if object.OwnerOf(s.record) != owner.ID() {
		return s, step.Transient("Conflict", "%s exists and is not Pawl's record: delete it", s.Ref())
	}
	s.Value, _ = operators.Decode(s.record).(*T)
	s.Damaged = s.Value == nil
	return s, nil
}

// Ref names the record's ConfigMap.
func (s *Slot[T]) Ref() object.Ref {
	return object.Ref{Kind: "ConfigMap", Namespace: s.record.Namespace, Name: s.record.Name}
}

// Save writes nothing if the record already says the same.
func (s *Slot[T]) Save(ctx context.Context, value *T) error {
	next := s.record.DeepCopy()
	object.Mark(next, s.owner, operators.ManagedAs)
	if err := operators.Encode(value, next); err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(next, s.record) {
		ctx, cancel := step.Uninterruptible(ctx, writeTimeout)
		defer cancel()
		if err := s.records.Client.store(ctx, s.Ref(), next, next.UID == ""); err != nil {
			return err
		}
	}
	s.Value, s.record = value, next
	return nil
}

// Delete removes the record.
func (s *Slot[T]) Delete(ctx context.Context) error {
	if s.record.UID == "" {
		return nil
	}
	err := s.records.Client.api.Delete(ctx, s.record, client.Preconditions{UID: &s.record.UID, ResourceVersion: &s.record.ResourceVersion})
	return classify(client.IgnoreNotFound(err), "delete", s.Ref())
}
