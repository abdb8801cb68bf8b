package kube

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// sharedReads is how many passes at once can share the read with which they began among their steps.
const sharedReads = 256

// Reader is the only way in which a step gets its object. The step must not change the object.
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
	client   *Client
	archives Archives
	settings settings.Settings
	shared   *cache.LRUExpireCache
}

// NewLiveReader returns a reader that obeys the settings.
func NewLiveReader(client *Client, s settings.Settings) *LiveReader {
	return &LiveReader{
		client: client, archives: Archives{Client: client, Namespace: s.SystemNamespace},
		settings: s, shared: cache.NewLRUExpireCache(sharedReads),
	}
}

// Share offers an object that was just read to the steps that follow. A teardown's steps always read afresh.
func (r *LiveReader) Share(target step.Target, obj v1alpha1.Object) {
	if !object.Deleting(obj) {
		r.shared.Add(target, obj, maxStaleness)
	}
}

// Read fails as superseded if the object is no longer the target, or was put on hold since the pass began.
func (r *LiveReader) Read(ctx context.Context, target step.Target) (v1alpha1.Object, error) {
	if err := target.CheckSettings(r.settings); err != nil {
		return nil, err
	}
	if obj, ok := r.shared.Get(target); ok {
		return obj.(v1alpha1.Object), nil
	}
	obj, err := r.client.GetObject(ctx, target.Ref)
	if err != nil {
		return nil, err
	}
	if target.Vanished {
		return r.vanished(ctx, target, obj)
	}
	if obj == nil || !target.Is(obj) && !target.Outlasts(obj) || object.Released(obj) {
		return nil, step.Superseded()
	}
	hold, _ := object.HoldOn(obj, target.Ref, r.settings.ProtectByDefault)
	if hold != "" && (!target.Serving || !hold.StopsOnlyTeardown()) {
		return nil, step.Superseded()
	}
	if !target.Is(obj) {
		return r.pinned(ctx, target)
	}
	return obj, nil
}

// vanished returns the object from its backup, as if it were being deleted, unless live has taken its place.
func (r *LiveReader) vanished(ctx context.Context, target step.Target, live v1alpha1.Object) (v1alpha1.Object, error) {
	backup, err := r.archives.Backup(ctx, target.Ref)
	if backup.Entry == nil || backup.UID != target.UID || live != nil && object.TenantOf(live) == backup.Tenant {
		return nil, cmp.Or[error](err, step.Superseded())
	}
	obj, err := backup.Object()
	if err == nil {
		obj.SetDeletionTimestamp(new(metav1.Now()))
		obj.SetFinalizers([]string{v1alpha1.Finalizer})
	}
	return obj, err
}
