package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

// WriteTimeout ends a write that an interruption does not.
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

// Apply makes each object exist as desired, in order.
func (o Owned) Apply(ctx context.Context, objects ...client.Object) (step.Result, error) {
	return each(objects, func(obj client.Object) (step.Result, error) {
		// For a new owner the create is also the look: the API server refuses it if the name is taken.
		if o.Step.Target.New && !isDryRun(ctx) {
			if result, err := o.Create(ctx, obj); !step.WasRaced(err) {
				return result, err
			}
		}
		desired, live, err := o.look(ctx, obj)
		if err != nil {
			return step.Result{}, err
		}
		return o.apply(ctx, desired, live)
	})
}

// Create never overwrites an object that is there, which suits one that holds a generated value.
func (o Owned) Create(ctx context.Context, obj client.Object) (step.Result, error) {
	desired, err := o.marked(obj)
	if err != nil {
		return step.Result{}, err
	}
	return o.write(ctx, step.Create, desired, "")
}

// Remove deletes each object, in order. One that is not the owner's is left alone.
func (o Owned) Remove(ctx context.Context, objects ...client.Object) (step.Result, error) {
	return each(objects, func(obj client.Object) (step.Result, error) {
		_, live, err := o.look(ctx, obj)
		if live == nil {
			return step.Result{}, err
		}
		return o.remove(ctx, live)
	})
}

// Get fills obj with the live object of its name, and returns its entry for status.watched.
// It returns no entry if there is no such object, and a conflict if it is not the owner's.
func (o Owned) Get(ctx context.Context, obj client.Object) ([]v1alpha1.WatchedObject, error) {
	_, live, err := o.look(ctx, obj)
	if live == nil {
		return nil, err
	}
	if !o.Owns(live) {
		return nil, conflict(live, "Delete it and run `pawl replay "+o.Step.Target.Arguments()+"`")
	}
	return []v1alpha1.WatchedObject{object.Watch(live)}, runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, obj)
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

// Live returns the object with the name of obj, whoever owns it, or nil.
func (o Owned) Live(ctx context.Context, obj client.Object) (*unstructured.Unstructured, error) {
	_, live, err := o.look(ctx, obj)
	return live, err
}

// Update writes an object that was just read and edited. It fails as a race if the object has changed since.
func (o Owned) Update(ctx context.Context, obj client.Object) (step.Result, error) {
	edited, err := o.marked(obj)
	if err != nil {
		return step.Result{}, err
	}
	return o.write(ctx, step.Update, edited, "")
}

// ApplyTo is Apply for an object that was just read.
func (o Owned) ApplyTo(ctx context.Context, obj client.Object, live *unstructured.Unstructured) (step.Result, error) {
	desired, err := o.marked(obj)
	if err != nil {
		return step.Result{}, err
	}
	return o.apply(ctx, desired, live)
}

// Validate returns the API server's objection to Apply. It changes nothing, not even a dry run's overlay.
func (o Owned) Validate(ctx context.Context, obj client.Object) error {
	o.Client = &Client{api: client.NewDryRunClient(o.Client.api), config: o.Client.config}
	_, err := o.Apply(WithOverlay(ctx, nil), obj)
	return err
}

// ApplyFiles is Apply for a Secret that a pod mounts. It also removes the files that are no longer wanted.
func (o Owned) ApplyFiles(ctx context.Context, secret *corev1.Secret) (step.Result, error) {
	return each([]client.Object{secret}, func(client.Object) (step.Result, error) {
		desired, live, err := o.look(ctx, secret)
		if err != nil {
			return step.Result{}, err
		}
		if live != nil && !object.Covers(desired.Object["data"], live.Object["data"]) {
			delete(live.Object, "data")
		}
		return o.apply(ctx, desired, live)
	})
}

// look returns obj with the owner's marks, and the live object of its name, if there is one.
func (o Owned) look(ctx context.Context, obj client.Object) (desired, live *unstructured.Unstructured, err error) {
	if desired, err = o.marked(obj); err != nil {
		return nil, nil, err
	}
	live = &unstructured.Unstructured{}
	live.SetGroupVersionKind(desired.GroupVersionKind())
	if found, err := o.Client.Get(ctx, object.RefOf(desired), live); !found {
		return desired, nil, err
	}
	return desired, live, nil
}

func (o Owned) marked(obj client.Object) (*unstructured.Unstructured, error) {
	kind, err := o.Client.api.GroupVersionKindFor(obj)
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	marked := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(content)}
	delete(marked.Object, "status")
	marked.SetGroupVersionKind(kind)
	object.Mark(marked, o.Step.Target.Ref, object.ManagedAsObject)
	return marked, nil
}

func (o Owned) apply(ctx context.Context, desired, live *unstructured.Unstructured) (step.Result, error) {
	switch {
	case live == nil:
		return o.write(ctx, step.Create, desired, "")
	case object.IsArchived(live) && live.GetKind() == "ServiceAccount":
		// It was kept for a token that has not come back, and with its UID Kubernetes could sign the same one again.
		if _, err := o.Delete(ctx, live, ""); err != nil {
			return step.Result{}, err
		}
		return o.write(ctx, step.Create, desired, "")
	case !o.Owns(live):
		return o.adopt(ctx, desired, live)
	case object.Deleting(live):
		return step.Result{}, step.StillDeleting(object.RefOf(live))
	case object.Covers(live.Object, desired.Object):
		return step.Result{Watched: []v1alpha1.WatchedObject{object.Watch(live)}}, nil
	case !object.Covers(live.Object["roleRef"], desired.Object["roleRef"]), live.Object["immutable"] == true && !object.Covers(live.Object["data"], desired.Object["data"]):
		// Neither a binding's role nor immutable data can be edited.
		return o.replace(ctx, desired, live)
	}
	if hash := v1alpha1.AnnotationSpecHash; live.GetAnnotations()[hash] != desired.GetAnnotations()[hash] {
		// An overlay would keep what Pawl has set before, and no longer wants.
		live.Object["spec"] = desired.Object["spec"]
	}
	object.Overlay(live.Object, desired.Object)
	return o.write(ctx, step.Update, live, "")
}

func (o Owned) replace(ctx context.Context, desired, live *unstructured.Unstructured) (step.Result, error) {
	if _, err := o.remove(ctx, live); err != nil {
		return step.Result{}, err
	}
	result, err := o.write(ctx, step.Create, desired, "replaced")
	if err == nil && isDryRun(ctx) {
		result.Changes[0].Before, result.Changes[0].After = plan.Objects(live.Object, desired.Object)
	}
	return result, err
}

func (o Owned) write(ctx context.Context, action step.Action, obj *unstructured.Unstructured, detail string) (step.Result, error) {
	if isDryRun(ctx) {
		return o.tryWrite(ctx, action, obj, detail)
	}
	result := step.Changed(action, object.RefOf(obj).String(), detail)
	if err := o.Client.write(ctx, object.RefOf(obj), obj, action == step.Create); err != nil {
		return step.Result{}, err
	}
	result.Watched = []v1alpha1.WatchedObject{object.Watch(obj)}
	return result, nil
}

// write creates obj, or updates it on the version that was read.
func (c *Client) write(ctx context.Context, ref object.Ref, obj client.Object, isNew bool) error {
	if isNew {
		return classify(c.api.Create(ctx, obj), "create", ref)
	}
	return classify(c.api.Update(ctx, obj), "update", ref)
}

func (o Owned) remove(ctx context.Context, live *unstructured.Unstructured) (step.Result, error) {
	if !o.Owns(live) || object.Deleting(live) {
		return step.Result{}, nil
	}
	return o.Delete(ctx, live, "")
}

// Delete deletes an object that was just read, whoever owns it.
func (o Owned) Delete(ctx context.Context, live *unstructured.Unstructured, detail string) (step.Result, error) {
	if err := o.Client.api.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID())}); client.IgnoreNotFound(err) != nil {
		return step.Result{}, classify(err, "delete", object.RefOf(live))
	}
	return step.Changed(step.Delete, object.RefOf(live).String(), detail), nil
}

// Owns reports whether an object is marked as the owner's.
func (o Owned) Owns(live metav1.Object) bool {
	return object.OwnerOf(live) == o.Step.Target.ID()
}

func conflict(live *unstructured.Unstructured, cure string) error {
	return step.Permanent("Conflict", "%s exists and is not ours. %s", object.RefOf(live), cure)
}
