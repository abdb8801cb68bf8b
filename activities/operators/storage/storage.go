// Package storage keeps the records of Catalogs, of packages and of the resolution, and the content that they name.
package storage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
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

const (
	// Kubernetes takes 1 MiB in a Secret.
	pieceSize = 900 << 10
	// Each piece takes one entry of status.watched, which is limited.
	maxPieces = 60
	pieceKey  = "piece"
)

// ContentStore keeps one owner's content of any size, in immutable Secrets that are named after the content's hash.
// Nothing reads the Secrets until a record names them, so new content replaces the old atomically.
type ContentStore struct {
	records Records
	owner   object.Ref
}

func (s ContentStore) owned() kube.Owned {
	return kube.Owned{Client: s.records.Client, Step: step.Input{Target: step.Target{Ref: s.owner}}, NeverAdopts: true}
}

func (s ContentStore) labels() map[string]string {
	return map[string]string{v1alpha1.LabelContentOf: text.Hash(s.owner.ID())}
}

func (s ContentStore) nameOf(content []byte) string {
	sum := sha256.Sum256(content)
	return fmt.Sprintf("pawl-content.%s.%x", strings.ReplaceAll(s.owner.ID(), "/", "."), sum[:10])
}

func (s ContentStore) piece(stored operators.Stored, number int) *corev1.Secret {
	name := fmt.Sprintf("%s.%d", stored.Name, number)
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.records.Namespace, Name: name, Labels: s.labels()}}
}

// Locate returns where Put would store the content.
func (s ContentStore) Locate(content []byte) (operators.Stored, error) {
	stored := operators.Stored{Name: s.nameOf(content), Pieces: (len(content) + pieceSize - 1) / pieceSize}
	if stored.Pieces > maxPieces {
		return stored, step.Permanent("ContentTooLarge", "even when compressed it is larger than %d MiB, "+
			"which is the most that Pawl stores", maxPieces*pieceSize>>20)
	}
	return stored, nil
}

// Put stores the pieces that are not there yet, and returns the entries of status.watched for all.
func (s ContentStore) Put(ctx context.Context, content []byte) (operators.Stored, []v1alpha1.WatchedObject, error) {
	stored, err := s.Locate(content)
	if err != nil {
		return stored, nil, err
	}
	var pieces []client.Object
	for part := range slices.Chunk(content, pieceSize) {
		piece := s.piece(stored, len(pieces))
		piece.Immutable, piece.Data = new(true), map[string][]byte{pieceKey: part}
		pieces = append(pieces, piece)
	}
	ctx, cancel := step.Uninterruptible(ctx, kube.WriteTimeout*time.Duration(len(pieces)))
	defer cancel()
	result, err := s.owned().Apply(ctx, pieces...)
	return stored, result.Watched, err
}

// Get returns nil if a piece is missing or damaged.
func (s ContentStore) Get(ctx context.Context, stored operators.Stored) ([]byte, []v1alpha1.WatchedObject, error) {
	var content bytes.Buffer
	var watched []v1alpha1.WatchedObject
	for number := range stored.Pieces {
		piece := s.piece(stored, number)
		seen, err := s.owned().Get(ctx, piece)
		if seen == nil || err != nil {
			return nil, nil, err
		}
		content.Write(piece.Data[pieceKey])
		watched = append(watched, seen...)
	}
	if s.nameOf(content.Bytes()) != stored.Name {
		return nil, nil, nil
	}
	return content.Bytes(), watched, nil
}

// Prune deletes all of the owner's pieces except the pieces of keep, which may be zero.
func (s ContentStore) Prune(ctx context.Context, keep operators.Stored) error {
	pieces, err := s.records.Client.ListMetadata(ctx, "Secret", s.records.Namespace, client.MatchingLabels(s.labels()))
	if err != nil {
		return err
	}
	for _, piece := range pieces {
		if !strings.HasPrefix(piece.Name, keep.Name+".") {
			if _, err := s.owned().Remove(ctx, &corev1.Secret{ObjectMeta: piece.ObjectMeta}); err != nil {
				return err
			}
		}
	}
	return nil
}
