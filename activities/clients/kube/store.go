package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Storable is a kind of object that can hold a record.
type Storable interface {
	*corev1.ConfigMap | *corev1.Secret
	client.Object
}

// Store is the ConfigMap or Secret that holds one of an owner's records.
// Every write is a compare-and-swap on the version that was last loaded or written.
type Store[T Storable] struct {
	Ref object.Ref
	// Object is that version. It has only a name if there is no record. Callers must not change it.
	Object T
	// Backoff says how often Put tries again after another writer got in between.
	Backoff wait.Backoff
	// InMemory keeps all writes from Kubernetes, and from a dry run's overlay.
	InMemory bool
	// Recent lets Load use what this worker has just read or written, as Recall does. It suits a record that only its
	// owner's steps write.
	Recent bool
	// Linger is how long Put waits for another step's write to take it along. Two that would both wait
	// write at once.
	Linger time.Duration

	client    *Client
	owner     object.Ref
	managedAs string
	// rebuild, if set, may fill in a record that Load finds missing.
	rebuild func(context.Context, T) error
}

// NewStore returns the store at ref, not yet loaded. Its object gets managedAs as its v1alpha1.LabelManaged.
func NewStore[T Storable](c *Client, ref, owner object.Ref, managedAs string) *Store[T] {
	s := &Store[T]{Ref: ref, Backoff: retry.DefaultRetry, client: c, owner: owner, managedAs: managedAs}
	s.Object = s.blank()
	return s
}

func (s *Store[T]) blank() T {
	name := metav1.ObjectMeta{Namespace: s.Ref.Namespace, Name: s.Ref.Name}
	if secret, ok := any(&corev1.Secret{ObjectMeta: name}).(T); ok {
		return secret
	}
	return any(&corev1.ConfigMap{ObjectMeta: name}).(T)
}

// Load reads the record. It returns a conflict for an object of that name that is not the owner's.
func (s *Store[T]) Load(ctx context.Context) error {
	if !s.Recent {
		return s.load(ctx, s.read)
	}
	return s.load(ctx, s.recall)
}

func (s *Store[T]) load(ctx context.Context, read func(context.Context) (T, error)) error {
	return RetryRaces(func() error {
		live, err := read(ctx)
		if live != nil {
			err = s.checkOwner(live)
		} else {
			live = s.blank()
			if err == nil && s.rebuild != nil {
				err = s.rebuild(ctx, live)
			}
		}
		if err == nil {
			s.Object = live
		}
		return err
	})
}

// read returns nil if there is no record.
func (s *Store[T]) read(ctx context.Context) (T, error) { return Read(ctx, s.client, s.Ref, s.blank()) }

func (s *Store[T]) recall(ctx context.Context) (T, error) {
	return Recall(ctx, s.client, s.Ref, func() (T, error) { return s.read(ctx) })
}

func (s *Store[T]) checkOwner(live T) error {
	if object.OwnerOf(live) == s.owner.ID() {
		return nil
	}
	return step.Permanent("Conflict", "%s exists and is not Pawl's record of this object: "+
		"delete it and run `pawl replay %s`", s.Ref, s.owner.Arguments())
}

// Exists reports whether Kubernetes had the record when it was last loaded or written.
func (s *Store[T]) Exists() bool { return s.Object.GetUID() != "" }

// Lookup returns what is stored under a key, or "".
func (s *Store[T]) Lookup(key string) string { return lookUp(s.Object, key) }

// Replace lets a codec set the whole content, and writes only a difference. It fails as a race after any other write.
func (s *Store[T]) Replace(ctx context.Context, encode func(next T) error) error {
	next := copyOf(s.Object)
	object.Mark(next, s.owner, s.managedAs)
	if err := encode(next); err != nil || equality.Semantic.DeepEqual(next, s.Object) {
		return err
	}
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	return s.write(ctx, next)
}

// Delete removes the record. It fails as a race after any other write.
func (s *Store[T]) Delete(ctx context.Context) error {
	if !s.Exists() {
		return nil
	}
	defer s.client.Forget(s.Ref)
	same := client.Preconditions{UID: new(s.Object.GetUID()), ResourceVersion: new(s.Object.GetResourceVersion())}
	return classify(client.IgnoreNotFound(s.client.api.Delete(ctx, s.Object, same)), "delete", s.Ref)
}

func (s *Store[T]) write(ctx context.Context, next T) error {
	if s.InMemory {
		s.Object = next
		return nil
	}
	began := time.Now()
	if err := s.client.write(ctx, s.Ref, next, !s.Exists()); err != nil {
		return err
	}
	s.Object = next
	if s.Recent {
		s.client.remember(ctx, s.Ref, sighting{obj: next, at: began})
	}
	return nil
}
