package kube

import (
	"context"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/object"
)

const (
	// maxStaleness is the age up to which an answer of the API server can stand in for a read.
	maxStaleness = 2 * time.Second
	// keptFor is how long an answer stays in memory. A stale answer is still good for a conditional write.
	keptFor = 5 * time.Second
)

// Recall is read, unless this worker has read or written the object since the step's Session allows.
// Reads of one key take turns, so a burst of passes shares them. A nil T stands for a missing object.
func Recall[T client.Object](ctx context.Context, c *Client, key object.Ref, read func() (T, error)) (obj T, _ error) {
	session := sessionIn(ctx)
	if session == nil {
		return read()
	}
	entry, release := c.recent.use(key)
	defer release()
	if err := entry.lock(ctx); err != nil {
		return obj, classify(err, "read", key)
	}
	defer entry.unlock()
	last := entry.last()
	if known, sameType := last.obj.(T); session.accepts(last.at) && (sameType || last.obj == nil) {
		return copyOf(known), nil
	}
	began := time.Now()
	obj, err := read()
	if err == nil {
		entry.set(sighting{obj: copyOf(obj), at: began, writes: last.writes})
	}
	return obj, err
}

// KeyOf returns the key for Recall of an object that is read as *unstructured.Unstructured, or as its metadata.
func KeyOf(kind schema.GroupVersionKind, namespace, name string) object.Ref {
	return object.Ref{Kind: kind.Kind + "." + kind.GroupVersion().String(), Namespace: namespace, Name: name}
}

// Forget makes the next Recall of a key ask the API server.
func (c *Client) Forget(key object.Ref) {
	c.recent.mu.Lock()
	defer c.recent.mu.Unlock()
	if entry := c.recent.entries[key]; entry != nil {
		entry.seen = sighting{writes: entry.seen.writes + 1}
	}
}

// remember notes the answer to a write or a read. The caller must not change the object afterwards.
func (c *Client) remember(ctx context.Context, key object.Ref, seen sighting) {
	if sessionIn(ctx) != nil {
		entry, release := c.recent.use(key)
		defer release()
		seen.writes = entry.last().writes
		entry.set(seen)
	}
}

// lastSeen returns a copy of the latest known version of an object, however stale, or nil.
func lastSeen[T client.Object](ctx context.Context, c *Client, key object.Ref) (obj T) {
	if sessionIn(ctx) != nil {
		entry, release := c.recent.use(key)
		defer release()
		obj, _ = entry.last().obj.(T)
	}
	return copyOf(obj)
}

func isNil(obj client.Object) bool { return obj == nil || reflect.ValueOf(obj).IsNil() }

func copyOf[T client.Object](obj T) T {
	if isNil(obj) {
		return obj
	}
	return obj.DeepCopyObject().(T)
}

// recent holds the objects that steps have lately read or written.
type recent struct {
	mu      sync.Mutex
	entries map[object.Ref]*recentEntry
}

// sighting is an object as it was at some time.
type sighting struct {
	// obj is nil for a missing object.
	obj client.Object
	// presumed is set if the object is only believed to be missing.
	presumed bool
	// at is when the request began. It is zero if nothing is known.
	at time.Time
	// writes counts the calls of Forget, so that a read cannot bring back what a write has outdated meanwhile.
	writes int
}

type recentEntry struct {
	// turn is held during a read, and during a Store's write.
	turn chan struct{}

	// mu guards the rest.
	mu     *sync.Mutex
	seen   sighting
	queued []*change
	users  int
	expiry *time.Timer
}

// use returns the entry for a key, which stays until keptFor after its last release.
func (r *recent) use(key object.Ref) (_ *recentEntry, release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := r.entries[key]
	if entry == nil {
		entry = &recentEntry{turn: make(chan struct{}, 1), mu: &r.mu}
		entry.expiry = time.AfterFunc(keptFor, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			if entry.users == 0 && r.entries[key] == entry {
				delete(r.entries, key)
			}
		})
		r.entries[key] = entry
	}
	entry.users++
	return entry, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		entry.users--
		entry.expiry.Reset(keptFor)
	}
}

func (e *recentEntry) lock(ctx context.Context) error {
	select {
	case e.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *recentEntry) unlock() { <-e.turn }

func (e *recentEntry) last() sighting {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.seen
}

func (e *recentEntry) set(seen sighting) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if seen.writes == e.seen.writes {
		e.seen = seen
	}
}
