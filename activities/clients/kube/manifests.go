package kube

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Find returns the live object with the name of obj, or nil if there is none or its kind is not served.
func (c *Client) Find(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if served, err := c.Serves(obj.GroupVersionKind()); !served {
		return nil, err
	}
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(obj.GroupVersionKind())
	if found, err := c.Get(ctx, object.RefOf(obj), live); !found {
		return nil, err
	}
	return live, nil
}

// Manifest is an object that someone else has written, which the API server may store in other words.
type Manifest struct {
	// Live is what Find returned for Desired. The caller has made sure that it may be written.
	Desired, Live *unstructured.Unstructured
	// Digest is that of the live object when it was last known to be right.
	Digest string
	// BeforeWrite can call off a write.
	BeforeWrite func() error
}

// Converge makes the live object what the manifest says, without what an earlier manifest had and this one has not.
// It returns the object as it then is.
func (o Owned) Converge(ctx context.Context, m Manifest) (*unstructured.Unstructured, step.Result, error) {
	desired, err := o.stamped(m.Desired)
	if err != nil {
		return nil, step.Result{}, err
	}
	live := m.Live
	if live != nil && object.Deleting(live) {
		return nil, step.Result{}, step.StillDeleting(object.RefOf(live))
	}
	if live != nil && object.Covers(live.Object["metadata"], desired.Object["metadata"]) && (object.Watch(live).Digest == m.Digest || object.Covers(live.Object, desired.Object)) {
		return live, step.Result{}, nil
	}
	if err := m.BeforeWrite(); err != nil {
		return nil, step.Result{}, err
	}
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	var result step.Result
	switch {
	case live == nil:
		result, err = o.write(ctx, step.Create, desired, "")
	case o.Owns(live) && mustBeReplaced(live, desired):
		result, err = o.replace(ctx, desired, live)
	default:
		desired = edited(live, desired)
		if result, err = o.write(ctx, step.Update, desired, ""); !isDryRun(ctx) && desired.GetResourceVersion() == live.GetResourceVersion() {
			result.Changes = nil // It was the same in other words.
		}
	}
	return desired, step.Result{Changes: result.Changes}, err
}

func (o Owned) stamped(manifest *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	desired, err := o.marked(manifest)
	if err != nil {
		return nil, err
	}
	if desired.Object["aggregationRule"] != nil {
		delete(desired.Object, "rules") // Kubernetes fills them in.
	}
	content := maps.Clone(desired.Object)
	delete(content, "metadata")
	annotations := desired.GetAnnotations()
	annotations[v1alpha1.AnnotationSpecHash] = text.HashJSON(content)
	desired.SetAnnotations(annotations)
	return desired, nil
}

// fixedFields cannot be edited.
var fixedFields = map[string][]string{
	"Deployment": {"spec", "selector"}, "RoleBinding": {"roleRef"}, "ClusterRoleBinding": {"roleRef"}, "Secret": {"type"}, "PriorityClass": {"value"},
}

func mustBeReplaced(live, desired *unstructured.Unstructured) bool {
	if live.Object["immutable"] == true {
		return !object.Covers(live.Object["data"], desired.Object["data"]) || hashOf(live) != hashOf(desired)
	}
	field, fixed := fixedFields[live.GetKind()]
	is, _, _ := unstructured.NestedFieldNoCopy(live.Object, field...)
	should, _, _ := unstructured.NestedFieldNoCopy(desired.Object, field...)
	return fixed && (!object.Covers(is, should) || live.GetKind() == "Deployment" && !object.Covers(should, is))
}

func hashOf(obj *unstructured.Unstructured) string {
	return obj.GetAnnotations()[v1alpha1.AnnotationSpecHash]
}

// keptFields are those that others fill in.
var keptFields = []string{"metadata", "status", "secrets", "imagePullSecrets"}

func edited(live, desired *unstructured.Unstructured) *unstructured.Unstructured {
	next := live.DeepCopy()
	if hashOf(live) != hashOf(desired) {
		maps.DeleteFunc(next.Object, func(field string, _ any) bool {
			return !slices.Contains(keptFields, field) && (field != "rules" || desired.Object["aggregationRule"] == nil)
		})
		for field, value := range desired.Object {
			if field != "metadata" {
				next.Object[field] = value
			}
		}
	}
	object.Overlay(next.Object, desired.Object)
	return next
}

// Rewrite stores an object that was just read and edited.
func (o Owned) Rewrite(ctx context.Context, live *unstructured.Unstructured, detail string) (step.Result, error) {
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	result, err := o.write(ctx, step.Update, live, detail)
	return step.Result{Changes: result.Changes}, err
}

// Discard deletes an object that was just read, if it is the owner's.
func (o Owned) Discard(ctx context.Context, live *unstructured.Unstructured) (step.Result, error) {
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	return o.remove(ctx, live)
}
