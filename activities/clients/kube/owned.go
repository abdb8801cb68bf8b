package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

// WriteTimeout ends a write that an interruption does not end.
const WriteTimeout = 30 * time.Second

// Owned makes, reads and removes the Kubernetes objects that belong to one of Pawl's objects.
type Owned struct {
	Client *Client
	Step   step.Input
	// Adopt takes over an object of the same name that Pawl did not make.
	Adopt bool
	// NeverAdopts is for objects to which spec.creationPolicy does not apply, so that a conflict does not suggest it.
	NeverAdopts bool
	// Inherit, if set, picks objects of a predecessor, which are taken over in any case. It may first edit them.
	Inherit func(live *unstructured.Unstructured) bool
}

// Owns reports whether an object is marked as the owner's.
func (o Owned) Owns(live metav1.Object) bool { return object.OwnerOf(live) == o.Step.Target.ID() }

// Live returns the object with the name of obj, whoever owns it, or nil.
func (o Owned) Live(ctx context.Context, obj client.Object) (*unstructured.Unstructured, error) {
	kind, err := o.Client.api.GroupVersionKindFor(obj)
	if err != nil {
		return nil, err
	}
	return o.Client.getUnstructured(ctx, kind, obj)
}

// Get fills obj with the live object of its name, and returns its entry for status.watched.
// It returns no entry if there is no such object, and a conflict if the object is not the owner's.
func (o Owned) Get(ctx context.Context, obj client.Object) ([]v1alpha1.WatchedObject, error) {
	live, err := o.Live(ctx, obj)
	if live == nil {
		return nil, err
	}
	if !o.Owns(live) {
		return nil, conflict(live, "Delete it and run `pawl replay "+o.Step.Target.Arguments()+"`")
	}
	return watched(live), fill(obj, live)
}

// Create never overwrites an object, which suits an object that holds a generated value.
func (o Owned) Create(ctx context.Context, obj client.Object) (step.Result, error) {
	return o.markAndWrite(ctx, step.Create, obj)
}

// Update writes an object that was just read and edited. It fails as a race if the object has changed since.
func (o Owned) Update(ctx context.Context, obj client.Object) (step.Result, error) {
	return o.markAndWrite(ctx, step.Update, obj)
}

// Rewrite is Update that sets no marks, cannot be interrupted, and returns nothing to watch.
func (o Owned) Rewrite(ctx context.Context, live *unstructured.Unstructured, detail string) (step.Result, error) {
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	result, err := o.write(ctx, step.Update, live, detail)
	return step.Result{Changes: result.Changes}, err
}

// Remove deletes each object, in order. An object that is not the owner's is left alone.
func (o Owned) Remove(ctx context.Context, objects ...client.Object) (step.Result, error) {
	return each(objects, func(obj client.Object) (step.Result, error) {
		live, err := o.Live(ctx, obj)
		if live == nil {
			return step.Result{}, err
		}
		return o.remove(ctx, live)
	})
}

// Prune is Remove for an object that was just read. It cannot be interrupted.
func (o Owned) Prune(ctx context.Context, live *unstructured.Unstructured) (step.Result, error) {
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	return o.remove(ctx, live)
}

func (o Owned) remove(ctx context.Context, live *unstructured.Unstructured) (step.Result, error) {
	if !o.Owns(live) || object.Deleting(live) {
		return step.Result{}, nil
	}
	return o.Delete(ctx, live, "")
}

// Delete deletes an object that was just read, whoever owns it.
func (o Owned) Delete(ctx context.Context, live *unstructured.Unstructured, detail string) (step.Result, error) {
	if err := o.Client.DeleteObject(ctx, object.RefOf(live), live); err != nil {
		return step.Result{}, err
	}
	return step.Changed(step.Delete, object.RefOf(live).String(), detail), nil
}

func each(objects []client.Object, act func(client.Object) (step.Result, error)) (total step.Result, _ error) {
	for _, obj := range objects {
		result, err := RetryStep(func() (step.Result, error) { return act(obj) })
		total.Add(result)
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// marked returns a copy of obj with the owner's marks, and without a status.
func (o Owned) marked(obj client.Object) (*unstructured.Unstructured, error) {
	marked, err := toUnstructured(o.Client.api, obj)
	if err == nil {
		delete(marked.Object, "status")
		object.Mark(marked, o.Step.Target.Ref, object.ManagedAsObject)
	}
	return marked, err
}

func (o Owned) markAndWrite(ctx context.Context, action step.Action, obj client.Object) (step.Result, error) {
	marked, err := o.marked(obj)
	if err != nil {
		return step.Result{}, err
	}
	return o.write(ctx, action, marked, "")
}

// write is the only way in which an owned object is created or updated, so a move to server-side apply starts here.
// It fills obj with the API server's answer.
func (o Owned) write(
	ctx context.Context, action step.Action, obj *unstructured.Unstructured, detail string,
) (_ step.Result, err error) {
	ref, before, after := object.RefOf(obj), &unstructured.Unstructured{}, obj
	switch {
	case !isDryRun(ctx):
	case action == step.Create:
		after = obj.DeepCopy() // The API server's defaults would only lengthen the plan.
	default:
		before, err = o.Live(ctx, obj)
	}
	if before == nil {
		return step.Result{}, err
	}
	if err := o.Client.write(ctx, ref, obj, action == step.Create); err != nil {
		return step.Result{}, err
	}
	result := step.Changed(action, ref.String(), detail)
	if isDryRun(ctx) {
		result.Changes[0].Before, result.Changes[0].After = plan.Objects(before.Object, after.Object)
	} else {
		result.Watched = watched(obj)
	}
	return result, nil
}

func watched(live *unstructured.Unstructured) []v1alpha1.WatchedObject {
	return []v1alpha1.WatchedObject{object.Watch(live)}
}
