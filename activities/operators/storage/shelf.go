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

const (
	// Kubernetes takes 1 MiB in a Secret.
	pieceSize = 900 << 10
	// With one entry of status.watched for each, this is as many as a status can follow.
	mostPieces = 60
	pieceKey   = "piece"
)

// Shelf keeps one owner's content of any size, in immutable Secrets that are named after it.
// Nothing reads them until a record names them, so new content takes the place of the old at once or not at all.
type Shelf struct {
	records Records
	owner   object.Ref
}

func (s Shelf) owned() kube.Owned {
	return kube.Owned{Client: s.records.Client, Step: step.Input{Target: step.Target{Ref: s.owner}}, NeverAdopts: true}
}

func (s Shelf) labels() map[string]string {
	return map[string]string{v1alpha1.LabelContentOf: text.Hash(s.owner.ID())}
}

func (s Shelf) nameOf(content []byte) string {
	sum := sha256.Sum256(content)
	return fmt.Sprintf("pawl-content.%s.%x", strings.ReplaceAll(s.owner.ID(), "/", "."), sum[:10])
}

func (s Shelf) piece(stored operators.Stored, number int) *corev1.Secret {
	name := fmt.Sprintf("%s.%d", stored.Name, number)
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.records.Namespace, Name: name, Labels: s.labels()}}
}

// PlaceOf returns where Put would store the content.
func (s Shelf) PlaceOf(content []byte) (operators.Stored, error) {
	stored := operators.Stored{Name: s.nameOf(content), Pieces: (len(content) + pieceSize - 1) / pieceSize}
	if stored.Pieces > mostPieces {
		return stored, step.Permanent("ContentTooLarge", "even when compressed it is larger than %d MiB, "+
			"which is the most that Pawl stores", mostPieces*pieceSize>>20)
	}
	return stored, nil
}

// Put stores the pieces that are not there yet, and returns the entries of status.watched for all.
func (s Shelf) Put(ctx context.Context, content []byte) (operators.Stored, []v1alpha1.WatchedObject, error) {
	stored, err := s.PlaceOf(content)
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
func (s Shelf) Get(ctx context.Context, stored operators.Stored) ([]byte, []v1alpha1.WatchedObject, error) {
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

// Sweep deletes all of the owner's pieces but those of keep, which may be zero.
func (s Shelf) Sweep(ctx context.Context, keep operators.Stored) error {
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
