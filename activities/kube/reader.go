package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

const (
	// For this long, the steps of a pass share the read with which it began. That is no staler than a
	// controller's cache may be, and spares the API server most of the reads of a quick pass.
	sharedFor   = 2 * time.Second
	sharedReads = 256
)

// Reader is the one way in which a step gets its object, so that a preview can hand it one that was never applied.
// The step must not change what it gets.
type Reader interface {
	Read(ctx context.Context, target step.Target) (v1alpha1.Object, error)
}

// ReadAs is Read for a step that knows its kind.
func ReadAs[T v1alpha1.Object](ctx context.Context, reader Reader, target step.Target) (T, error) {
	obj, err := reader.Read(ctx, target)
	typed, ok := obj.(T)
	if err == nil && !ok {
		err = step.Permanent("InternalError", "%s was handed to a step for another kind", target)
	}
	return typed, err
}

// LiveReader reads the object from the API server.
type LiveReader struct {
	client           *Client
	protectByDefault bool
	shared           *cache.LRUExpireCache
}

// NewLiveReader returns a reader that obeys the setting of that name.
func NewLiveReader(client *Client, protectByDefault bool) *LiveReader {
	return &LiveReader{client: client, protectByDefault: protectByDefault, shared: cache.NewLRUExpireCache(sharedReads)}
}

// Share offers an object that was just read to the steps that follow. A teardown's steps always read afresh.
func (r *LiveReader) Share(target step.Target, obj v1alpha1.Object) {
	if !object.Deleting(obj) {
		r.shared.Add(target, obj, sharedFor)
	}
}

// Read fails as superseded if the object is no longer the target, or was put on hold since the pass began.
func (r *LiveReader) Read(ctx context.Context, target step.Target) (v1alpha1.Object, error) {
	if obj, ok := r.shared.Get(target); ok {
		return obj.(v1alpha1.Object), nil
	}
	obj, err := r.client.GetObject(ctx, target.Ref)
	if err != nil {
		return nil, err
	}
	if obj == nil || !target.Is(obj) || object.Released(obj) {
		return nil, step.Superseded()
	}
	if hold, _ := object.HoldOn(obj, target.Ref, r.protectByDefault); hold != "" {
		return nil, step.Superseded()
	}
	return obj, nil
}
