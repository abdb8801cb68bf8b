package kube

import (
	"cmp"
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// ReasonOverlapping is the reason of a write that has given way to another write of the same key.
const ReasonOverlapping = "OverlappingAttempt"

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
	return RetryRaces(func() error {
		live := s.blank()
		found, err := s.client.Get(ctx, s.Ref, live)
		switch {
		case found && object.OwnerOf(live) != s.owner.ID():
			return step.Permanent("Conflict", "%s exists and is not Pawl's record of this object: "+
				"delete it and run `pawl replay %s`", s.Ref, s.owner.Arguments())
		case !found && err == nil && s.rebuild != nil:
			err = s.rebuild(ctx, live)
		}
		if err == nil {
			s.Object = live
		}
		return err
	})
}

// Exists reports whether Kubernetes had the record when it was last loaded or written.
func (s *Store[T]) Exists() bool { return s.Object.GetUID() != "" }

// Lookup returns what is stored under a key, or "".
func (s *Store[T]) Lookup(key string) string {
	if secret, ok := any(s.Object).(*corev1.Secret); ok {
		return string(secret.Data[key])
	}
	return any(s.Object).(*corev1.ConfigMap).Data[key]
}

// Put changes one key from old to value, and removes it for "". Before each write, finish may add to it or refuse it.
// Put works around changes to other keys. It gives way to a change of its own key, because an attempt that Temporal
// has given up may still run beside its retry.
func (s *Store[T]) Put(ctx context.Context, key, old, value string, finish func(next T) error) error {
	return retry.OnError(s.Backoff, step.WasRaced, func() error {
		if s.Lookup(key) != old {
			return step.Transient(ReasonOverlapping, "another attempt or step changed %s first", s.Ref)
		}
		next := s.draft()
		switch next := any(next).(type) {
		case *corev1.Secret:
			next.Data = withValue(next.Data, key, []byte(value))
		case *corev1.ConfigMap:
			next.Data = withValue(next.Data, key, value)
		}
		if err := finish(next); err != nil {
			return err
		}
		err := s.write(ctx, next)
		if step.WasRaced(err) {
			return cmp.Or(s.Load(ctx), err)
		}
		return err
	})
}

func withValue[V string | []byte](data map[string]V, key string, value V) map[string]V {
	next := map[string]V{}
	maps.Copy(next, data)
	next[key] = value
	if len(value) == 0 {
		delete(next, key)
	}
	return next
}

// Replace lets a codec set the whole content, and writes only a difference. It fails as a race after any other write.
func (s *Store[T]) Replace(ctx context.Context, encode func(next T) error) error {
	next := s.draft()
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
	same := client.Preconditions{UID: new(s.Object.GetUID()), ResourceVersion: new(s.Object.GetResourceVersion())}
	return classify(client.IgnoreNotFound(s.client.api.Delete(ctx, s.Object, same)), "delete", s.Ref)
}

func (s *Store[T]) draft() T {
	next := s.Object.DeepCopyObject().(T)
	object.Mark(next, s.owner, s.managedAs)
	return next
}

func (s *Store[T]) write(ctx context.Context, next T) (err error) {
	if !s.InMemory {
		err = s.client.write(ctx, s.Ref, next, !s.Exists())
	}
	if err == nil {
		s.Object = next
	}
	return err
}
