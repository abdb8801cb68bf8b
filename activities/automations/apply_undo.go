package automations

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// applied is the observed state of an object that a step has applied.
type applied struct {
	in       destination
	resource kube.Resource
	// live is nil if it is gone, or is no longer the run's.
	live *unstructured.Unstructured
}

func (j *job) findApplied(ctx context.Context, d destination, place *objectPlace) (found applied, err error) {
	found.in = d
	found.resource, err = j.resolveIn(ctx, d, schema.GroupVersionKind{Group: place.Group, Kind: place.Kind})
	if err == nil {
		found.live, err = j.readIn(ctx, d, found.resource, place.Namespace, place.Name)
	}
	if found.live == nil || object.OwnerOf(found.live) != j.in.Target.ID() {
		return applied{}, j.unlessLongGone(ctx, d, place, err)
	}
	return found, nil
}

// watch starts a run when the object goes.
func (a applied) watch() v1alpha1.WatchedObject {
	fields := automations.Fields{{"metadata", "uid"}}
	return a.in.watch(a.resource, a.live.GetNamespace(), a.live.GetName(), fields, a.live)
}

// deleteObject waits until the object is gone, because until then it may need what earlier steps made.
func (j *job) deleteObject(ctx context.Context, made entry) (step.Result, error) {
	place := made.Object
	d, result, err := j.destinationOf(ctx, made)
	if err != nil {
		return result, err
	}
	found, err := j.findApplied(ctx, d, place)
	if found.live == nil {
		return result, err
	}
	if !object.Deleting(found.live) {
		if err := d.actor.Delete(ctx, found.resource, place.Namespace, place.Name, found.live.GetUID()); err != nil {
			return result, d.explain(err)
		}
		result = step.Changed(step.Delete, made.What, "")
		if j.in.DryRun {
			return result, nil
		}
		found, err = j.findApplied(ctx, d, place)
		if found.live == nil {
			return result, err
		}
	}
	j.watched = append(j.watched, found.watch())
	result.Waiting = waiting("WaitingForDeletion", "%s is being deleted", made.What).Waiting
	return result, nil
}

// unlessLongGone drops an error if the object cannot exist, because its CRD or its namespace is gone.
// The ServiceAccount's rights often go with them.
func (j *job) unlessLongGone(ctx context.Context, d destination, place *objectPlace, err error) error {
	if !step.HasReason(err, step.ReasonNotServed) && !step.HasReason(err, kube.ReasonDenied) {
		return err
	}
	reader := d.actor
	if d.remote == nil {
		var ownErr error
		reader, ownErr = j.actor("")
		if ownErr != nil {
			return err
		}
	}
	isGone := func(r kube.Resource, name string) bool {
		found, err := reader.ReadMetadata(ctx, r, "", name)
		return found == nil && err == nil
	}
	if place.Namespace != "" && isGone(kube.Namespaces, place.Namespace) ||
		place.CRD != "" && step.HasReason(err, step.ReasonNotServed) && isGone(kube.CRDs, place.CRD) {
		return nil
	}
	return err
}
