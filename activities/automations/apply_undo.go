package automations

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// applied is an object that a step has applied, as a look has found it.
type applied struct {
	resource kube.Resource
	account  string
	// live is nil if it is gone, or is no longer the run's.
	live *unstructured.Unstructured
}

func (j *job) findApplied(ctx context.Context, made thing) (found applied, err error) {
	place := made.Object
	found.account = place.Account
	if j.program != nil {
		found.account = cmp.Or(j.program.Definition.ServiceAccountName, place.Account)
	}
	found.resource, err = j.resolve(schema.GroupVersionKind{Group: place.Group, Kind: place.Kind})
	if err == nil {
		found.live, err = j.read(ctx, found.account, found.resource, place.Namespace, place.Name, nil)
	}
	if found.live == nil || object.OwnerOf(found.live) != j.in.Target.ID() {
		return applied{}, j.unlessLongGone(ctx, place, err)
	}
	return found, nil
}

// watch starts a run when the object goes.
func (a applied) watch() v1alpha1.WatchedObject {
	fields := automations.Fields{{"metadata", "uid"}}
	return automations.Watch(a.resource.Kind, a.live.GetNamespace(), a.live.GetName(), fields, a.live)
}

// deleteObject is done once the object is gone, as what was made before it may be needed until then.
func (j *job) deleteObject(ctx context.Context, made thing) (result step.Result, _ error) {
	place := made.Object
	found, err := j.findApplied(ctx, made)
	if found.live == nil {
		return result, err
	}
	if !object.Deleting(found.live) {
		actor, err := j.actor(found.account)
		if err == nil {
			err = actor.Delete(ctx, found.resource, place.Namespace, place.Name, found.live.GetUID())
		}
		if err != nil {
			return result, err
		}
		if result = step.Changed(step.Delete, made.What, ""); j.in.DryRun {
			return result, nil
		}
		if found, err = j.findApplied(ctx, made); found.live == nil {
			return result, err
		}
	}
	j.watched = append(j.watched, found.watch())
	result.Waiting = waiting("WaitingForDeletion", "%s is being deleted", made.What).Waiting
	return result, nil
}

// unlessLongGone drops an error if the object cannot be there, as its CRD or its namespace is not. The account's rights often go with those.
func (j *job) unlessLongGone(ctx context.Context, place *objectPlace, err error) error {
	own, ownErr := j.actor("")
	if ownErr != nil || !step.HasReason(err, step.ReasonNotServed) && !step.HasReason(err, kube.ReasonDenied) {
		return err
	}
	isGone := func(r kube.Resource, name string) bool {
		found, err := own.ReadMetadata(ctx, r, "", name)
		return found == nil && err == nil
	}
	if place.Namespace != "" && isGone(kube.Namespaces, place.Namespace) || place.CRD != "" && step.HasReason(err, step.ReasonNotServed) && isGone(kube.CRDs, place.CRD) {
		return nil
	}
	return err
}
