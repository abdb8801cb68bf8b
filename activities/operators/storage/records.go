// Package storage keeps the records of Catalogs, of packages and of the resolution, and the content that they name.
package storage

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
)

// Records reads and writes the records in the system namespace.
type Records struct {
	Client    *kube.Client
	Namespace string
	DryRun    bool
}

// Content returns the store for the content that an owner's record names.
func (r Records) Content(owner object.Ref) ContentStore {
	return ContentStore{records: r, owner: owner}
}

// All returns every record that can be read, as of one moment.
func (r Records) All(ctx context.Context) (operators.Records, error) {
	all := operators.NewRecords()
	var list corev1.ConfigMapList
	ref := object.Ref{Kind: "ConfigMap", Namespace: r.Namespace, Name: "*"}
	err := r.Client.ListInto(ctx, &list, "list the records", ref,
		client.InNamespace(r.Namespace), client.MatchingLabels{v1alpha1.LabelManaged: operators.ManagedAs})
	for _, record := range list.Items {
		all.Add(record.Name, operators.Decode(&record))
	}
	return all, err
}

// Record is one record as it was read: a Store, with operators.Encode and operators.Decode as its codec.
type Record[T any] struct {
	*kube.Store[*corev1.ConfigMap]
	// Value is nil if there is no record, or if it is Damaged.
	Value   *T
	Damaged bool
}

// OpenRecord reads the record of that name.
func OpenRecord[T any](ctx context.Context, r Records, name string, owner object.Ref) (*Record[T], error) {
	ref := object.Ref{Kind: "ConfigMap", Namespace: r.Namespace, Name: name}
	s := &Record[T]{Store: kube.NewStore[*corev1.ConfigMap](r.Client, ref, owner, operators.ManagedAs)}
	err := s.Load(ctx)
	if step.HasReason(err, "Conflict") {
		// A package or the resolution is not an object that a user could replay, so the error is transient.
		err = step.Transient("Conflict", "%s exists and is not Pawl's record: delete it", ref)
	}
	if s.Exists() {
		s.Value, _ = operators.Decode(s.Object).(*T)
		s.Damaged = s.Value == nil
	}
	return s, err
}

// Save writes the value if it differs. It fails as a race if the record has changed since it was read.
func (s *Record[T]) Save(ctx context.Context, value *T) error {
	err := s.Replace(ctx, func(next *corev1.ConfigMap) error { return operators.Encode(value, next) })
	if err == nil {
		s.Value = value
	}
	return err
}
