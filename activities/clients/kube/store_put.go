package kube

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// ReasonOverlapping is the reason of a write that has given way to another write of the same key.
const ReasonOverlapping = "OverlappingAttempt"

// Edit changes one key of a Store from Old to Value. The Value "" removes the key.
type Edit struct{ Key, Old, Value string }

// change is a call of Put that waits for its write.
type change struct {
	// apply returns a changed copy.
	apply func(client.Object) (client.Object, error)
	// lingers is set if it would wait for another step's write.
	lingers bool
	// done is closed once written is set.
	done    chan struct{}
	written client.Object
}

// Put makes the edits in one write. Before that, finish may add to the next version or refuse it. It may be called
// from another step, because steps that put at the same time share a write.
//
// Put works around changes to other keys. It gives way to a change of its own keys, because an attempt that Temporal
// has given up may still run beside its retry.
func (s *Store[T]) Put(ctx context.Context, finish func(before, next T) error, edits ...Edit) error {
	own := &change{lingers: s.Linger > 0, done: make(chan struct{})}
	own.apply = func(obj client.Object) (client.Object, error) {
		before, next := obj.(T), copyOf(obj.(T))
		object.Mark(next, s.owner, s.managedAs)
		for _, edit := range edits {
			if lookUp(before, edit.Key) != edit.Old {
				return nil, step.Transient(ReasonOverlapping, "another attempt or step changed %s first", s.Ref)
			}
			setKey(next, edit.Key, edit.Value)
		}
		return next, finish(before, next)
	}
	if !s.Recent || s.InMemory || sessionIn(ctx) == nil {
		return retry.OnError(s.Backoff, step.WasRaced, func() error { return s.commit(ctx, own, nil) })
	}
	if err := step.GuardWrite(ctx); err != nil {
		return err // Once queued, the change could go out with another step's write.
	}
	entry, release := s.client.recent.use(s.Ref)
	defer release()
	defer entry.enqueue(own)()
	entry.linger(ctx, own, s.Linger)
	if err := entry.lock(ctx); err != nil {
		return classify(err, "update", s.Ref)
	}
	defer entry.unlock()
	if own.written != nil {
		s.Object = own.written.(T)
		return nil
	}
	last := entry.last()
	if latest, _ := last.obj.(T); latest != nil && s.checkOwner(latest) == nil {
		s.Object = latest
	}
	if !last.presumed {
		return retry.OnError(s.Backoff, step.WasRaced, func() error { return s.commit(ctx, own, entry.waiting()) })
	}
	if err := s.commit(ctx, own, entry.waiting()); !step.WasRaced(err) {
		return err
	}
	return step.Superseded() // The pass has begun without a record that is there.
}

// commit writes own, together with those of the other changes that apply. The rest find out for themselves why not.
// After a race it loads the record again.
func (s *Store[T]) commit(ctx context.Context, own *change, others []*change) error {
	next, err := own.apply(s.Object)
	if err != nil {
		return err
	}
	batch := []*change{own}
	for _, other := range others {
		if other == own || other.written != nil {
			continue
		}
		if both, err := other.apply(next); err == nil {
			next, batch = both, append(batch, other)
		}
	}
	if err := s.write(ctx, next.(T)); step.WasRaced(err) {
		return cmp.Or(s.load(ctx, s.read), err)
	} else if err != nil {
		return err
	}
	for _, c := range batch {
		c.written = s.Object
		close(c.done)
	}
	return nil
}

func (e *recentEntry) enqueue(c *change) (dequeue func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queued = append(e.queued, c)
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.queued = slices.DeleteFunc(e.queued, func(queued *change) bool { return queued == c })
	}
}

// linger waits for a write that takes own along, unless own can do that for another change that lingers.
func (e *recentEntry) linger(ctx context.Context, own *change, limit time.Duration) {
	if slices.ContainsFunc(e.waiting(), func(other *change) bool { return other != own && other.lingers }) {
		return
	}
	select {
	case <-own.done:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

func (e *recentEntry) waiting() []*change {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.queued)
}

func lookUp(obj client.Object, key string) string {
	if secret, ok := obj.(*corev1.Secret); ok {
		return string(secret.Data[key])
	}
	return obj.(*corev1.ConfigMap).Data[key]
}

func setKey(obj client.Object, key, value string) {
	switch obj := obj.(type) {
	case *corev1.Secret:
		obj.Data = withValue(obj.Data, key, []byte(value))
	case *corev1.ConfigMap:
		obj.Data = withValue(obj.Data, key, value)
	}
}

func withValue[V string | []byte](data map[string]V, key string, value V) map[string]V {
	if data == nil {
		data = map[string]V{}
	}
	data[key] = value
	if len(value) == 0 {
		delete(data, key)
	}
	return data
}
