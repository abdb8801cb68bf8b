package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

// tryWrite is write for a dry run.
func (o Owned) tryWrite(ctx context.Context, action step.Action, obj *unstructured.Unstructured, detail string) (_ step.Result, err error) {
	ref, before, after := object.RefOf(obj), &unstructured.Unstructured{}, obj
	if action == step.Create {
		after = obj.DeepCopy() // The API server's defaults would only lengthen it.
	} else if _, before, err = o.look(ctx, obj); before == nil {
		return step.Result{}, err
	}
	if err := o.Client.write(ctx, ref, obj, action == step.Create); err != nil {
		return step.Result{}, err
	}
	change := step.Change{Action: action, What: ref.String(), Detail: detail}
	change.Before, change.After = plan.Objects(before.Object, after.Object)
	return step.Result{Changes: []step.Change{change}}, nil
}

// TryApply is Apply that changes nothing, and returns the whole object as it would be.
func (a *Actor) TryApply(ctx context.Context, r Resource, namespace, name, manager string, body []byte) (*unstructured.Unstructured, error) {
	tried, err := a.dynamic.Resource(r.path).Namespace(namespace).Patch(ctx, name, types.ApplyPatchType, body, applyOptions(manager, metav1.DryRunAll))
	return tried, a.classify(err, "write", r.ref(namespace, name))
}

// inOverlay returns an object, which may be nil, and true if the plan knows better than the API server.
func inOverlay(ctx context.Context, r Resource, namespace, name string) (*unstructured.Unstructured, bool) {
	o := OverlayIn(ctx)
	entry, known := o.find(objectKey{r.Kind.GroupKind(), namespace, name})
	return entry.obj, known || o.CreatesNamespace(namespace)
}

func metadataOf(obj *unstructured.Unstructured) (*metav1.PartialObjectMetadata, error) {
	if obj == nil {
		return nil, nil
	}
	metadata := &metav1.PartialObjectMetadata{}
	return metadata, fill(metadata, obj)
}

// visitOverlay is Visit through an Overlay, whose objects come last.
func (a *Actor) visitOverlay(ctx context.Context, q Query, visit func(metav1.Object)) (version string, err error) {
	o := OverlayIn(ctx)
	if !o.CreatesNamespace(q.Namespace) {
		version, err = a.Visit(WithOverlay(ctx, nil), q, func(live metav1.Object) {
			if !o.replaces(q.Kind.GroupKind(), live) {
				visit(live)
			}
		})
		if err != nil {
			return "", err
		}
	}
	selector, err := labels.Parse(q.Selector)
	if err != nil {
		return "", err
	}
	for _, obj := range o.list(q.Kind.GroupKind(), q.Namespace, selector) {
		var listed metav1.Object = obj
		if !q.Whole {
			if listed, err = metadataOf(obj); err != nil {
				return "", err
			}
		}
		visit(listed)
	}
	return version, nil
}
