package kube

import (
	"bytes"
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// WriteTimeout ends a write that an interruption does not end.
const WriteTimeout = 30 * time.Second

// A worker remembers this many updates that changed nothing, each for this long.
const (
	maxNoOps   = 4096
	noOpExpiry = 24 * time.Hour
)

// Owned makes, reads and removes the Kubernetes objects that belong to one of Pawl's objects.
type Owned struct {
	Client *Client
	Step   step.Input
	// Adopt takes over an object of the same name that Pawl did not make.
	Adopt bool
	// NeverAdopts is for objects to which spec.creationPolicy does not apply, so that a conflict does not suggest it.
	NeverAdopts bool
	// Recent makes reads go through Recall, which then knows of the writes too.
	Recent bool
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
	wanted := named(kind, obj.GetNamespace(), obj.GetName())
	if o.Recent {
		return ReadRecent(ctx, o.Client, object.RefOf(wanted), wanted)
	}
	return o.Client.getLive(ctx, wanted)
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

// Apply makes each object exist as desired, in order.
func (o Owned) Apply(ctx context.Context, objects ...client.Object) (step.Result, error) {
	return o.ApplyWith(ctx, Policy{}, objects...)
}

// ApplyWith is Apply under a policy.
func (o Owned) ApplyWith(ctx context.Context, p Policy, objects ...client.Object) (step.Result, error) {
	return each(objects, func(obj client.Object) (step.Result, error) {
		// For a new owner the create saves the read: the API server refuses it if the name is taken.
		if o.Step.Target.New && !isDryRun(ctx) {
			if _, result, err := o.Converge(ctx, p, obj, nil); !step.WasRaced(err) {
				return result, err
			}
		}
		live, err := o.Live(ctx, obj)
		if err != nil {
			return step.Result{}, err
		}
		_, result, err := o.Converge(ctx, p, obj, live)
		return result, err
	})
}

// Validate returns the API server's objection to Apply. It changes nothing, not even a dry run's overlay.
func (o Owned) Validate(ctx context.Context, obj client.Object) error {
	o.Client = newClient(client.NewDryRunClient(o.Client.api), o.Client.config)
	_, err := o.Apply(WithOverlay(ctx, nil), obj)
	return err
}

// ReplaceSecret is Converge with ExactData, for a Secret that Get has filled, or nil.
// A write of metadata alone is bookkeeping, and has no result.
func (o Owned) ReplaceSecret(ctx context.Context, live, desired *corev1.Secret) (step.Result, error) {
	if live == nil {
		return o.Create(ctx, desired)
	}
	read, err := toUnstructured(o.Client.api, live)
	if err != nil {
		return step.Result{}, err
	}
	_, result, err := o.Converge(ctx, Policy{ExactData: true}, desired, read)
	if maps.EqualFunc(live.Data, desired.Data, bytes.Equal) {
		return step.Result{}, err
	}
	return result, err
}

// Converge compares obj with the live object that the caller has read, or nil, and writes the difference.
// It returns the object as it then is, and fails as a race if the live object has changed meanwhile.
// A write that has passed a fence cannot be interrupted.
func (o Owned) Converge(
	ctx context.Context, p Policy, obj client.Object, live *unstructured.Unstructured,
) (*unstructured.Unstructured, step.Result, error) {
	desired, err := o.marked(obj)
	if err != nil {
		return nil, step.Result{}, err
	}
	if p.Manifest {
		addSpecHash(desired)
	}
	w := Write{Policy: p, Desired: desired, Live: live}
	switch {
	case live == nil:
	case object.IsArchived(live) && live.GetKind() == rbacv1.ServiceAccountKind:
		// It was kept for a token that has not come back. With this UID, Kubernetes could sign that token again.
		_, err = o.Delete(ctx, live, "")
		w.Live = nil
	case !o.Owns(live) && !p.Manifest:
		w.Detail, err = "adopted", o.checkAdoption(ctx, desired, live)
		live.SetOwnerReferences(nil) // Its former owner's garbage collection must not take it.
	case object.Deleting(live):
		err = step.StillDeleting(object.RefOf(live))
	case o.isConverged(p, desired, live):
		return live, step.Result{Watched: watched(live)}, nil
	}
	if err == nil && p.Fence != nil {
		w.Fence, err = nil, p.Fence() // In Apply, a slow fence would use up the write's time.
		var cancel context.CancelFunc
		ctx, cancel = step.Uninterruptible(ctx, WriteTimeout)
		defer cancel()
	}
	if err != nil {
		return nil, step.Result{}, err
	}
	if w.Live != nil && o.Owns(live) && p.mustReplace(desired, live) {
		w.Replace, w.Detail = true, "replaced"
	}
	written, result, err := o.write(ctx, w)
	if err == nil && !isDryRun(ctx) && len(result.Changes) == 0 {
		// The API server stores the desired object in the form that it already had.
		o.Client.noOps.Add(updateKey(desired, live), nil, noOpExpiry)
	}
	return written, result, err
}

func (o Owned) write(ctx context.Context, w Write) (*unstructured.Unstructured, step.Result, error) {
	began := time.Now()
	applied, err := o.Client.Apply(ctx, w)
	if err == nil && !isDryRun(ctx) {
		applied.Watched = watched(applied.Object)
		if o.Recent {
			o.Client.remember(ctx, object.RefOf(applied.Object), sighting{obj: applied.Object.DeepCopy(), at: began})
		}
	}
	return applied.Object, applied.Result, err
}

// isConverged also knows an object that the API server stores in another form, as it does under a mutating webhook.
func (o Owned) isConverged(p Policy, desired, live *unstructured.Unstructured) bool {
	switch {
	case object.Covers(live.Object, desired.Object) && !p.hasStaleData(desired, live):
		return true
	case !object.Covers(live.Object["metadata"], desired.Object["metadata"]):
		return false
	}
	_, isNoOp := o.Client.noOps.Get(updateKey(desired, live))
	return isNoOp || object.Watch(live).Digest == p.Digest
}

// updateKey changes with the desired object, and with the live object's UID and content.
func updateKey(desired, live *unstructured.Unstructured) string {
	return text.HashJSON([]any{desired.Object, object.Watch(live).Digest})
}

func (p Policy) hasStaleData(desired, live *unstructured.Unstructured) bool {
	return p.ExactData && !object.Covers(desired.Object["data"], live.Object["data"])
}

// immutableFields are those for which a manifest's object is replaced. Pawl's own objects are replaced only for a
// binding's role, since the others may hold data.
var immutableFields = map[string][]string{
	"Deployment": {"spec", "selector"}, "Secret": {"type"}, "PriorityClass": {"value"},
}

// mustReplace reports whether the API server would refuse the update.
func (p Policy) mustReplace(desired, live *unstructured.Unstructured) bool {
	differs := func(from, to *unstructured.Unstructured, field ...string) bool {
		has, _, _ := unstructured.NestedFieldNoCopy(from.Object, field...)
		wanted, _, _ := unstructured.NestedFieldNoCopy(to.Object, field...)
		return !object.Covers(has, wanted)
	}
	switch field := immutableFields[live.GetKind()]; {
	case live.Object["immutable"] == true:
		return differs(live, desired, "data") || p.hasStaleData(desired, live) || hasNewSpec(desired, live)
	case p.Manifest && field != nil:
		return differs(live, desired, field...) || live.GetKind() == "Deployment" && differs(desired, live, field...)
	}
	return differs(live, desired, "roleRef")
}

func addSpecHash(desired *unstructured.Unstructured) {
	if isAggregated(desired) {
		delete(desired.Object, "rules")
	}
	annotations := desired.GetAnnotations()
	annotations[v1alpha1.AnnotationSpecHash] = text.HashJSON(contentOf(desired))
	desired.SetAnnotations(annotations)
}

// Create never overwrites an object, which suits an object that holds a generated value.
func (o Owned) Create(ctx context.Context, obj client.Object) (step.Result, error) {
	_, result, err := o.Converge(ctx, Policy{}, obj, nil)
	return result, err
}

// Update writes an object that was just read and edited. It fails as a race if the object has changed since.
func (o Owned) Update(ctx context.Context, obj client.Object) (step.Result, error) {
	marked, err := o.marked(obj)
	if err != nil {
		return step.Result{}, err
	}
	_, result, err := o.write(ctx, Write{Desired: marked, Live: marked})
	return result, err
}

// Rewrite is Update that sets no marks, cannot be interrupted, and returns nothing to watch. It refreshes live.
func (o Owned) Rewrite(ctx context.Context, live *unstructured.Unstructured, detail string) (step.Result, error) {
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	applied, err := o.Client.Apply(ctx, Write{Desired: live, Live: live, Detail: detail})
	live.Object = applied.Object.Object
	return applied.Result, err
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

func watched(live *unstructured.Unstructured) []v1alpha1.WatchedObject {
	return []v1alpha1.WatchedObject{object.Watch(live)}
}
