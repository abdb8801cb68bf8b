package kube

import (
	"context"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

// Reader is the one way in which a step gets its object, so that a preview can hand it one that was never applied.
type Reader interface {
	Read(ctx context.Context, target step.Target) (v1alpha1.Object, error)
}

// LiveReader reads the object from the API server.
type LiveReader struct {
	Client           *Client
	ProtectByDefault bool
}

// Read fails as superseded if the object is no longer the target, or was put on hold since the pass began.
func (r LiveReader) Read(ctx context.Context, target step.Target) (v1alpha1.Object, error) {
	obj, err := r.Client.GetObject(ctx, target.Ref)
	if err != nil {
		return nil, err
	}
	if obj == nil || !target.Is(obj) || object.Released(obj) {
		return nil, step.Superseded()
	}
	if hold, _ := object.HoldOn(obj, target.Ref, r.ProtectByDefault); hold != "" {
		return nil, step.Superseded()
	}
	return obj, nil
}
