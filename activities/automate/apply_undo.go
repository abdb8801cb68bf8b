package automate

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

// deleteObject is done once the object is gone, as what was made before it may be needed until then.
func (j *job) deleteObject(ctx context.Context, made thing) (step.Result, error) {
	place := made.Object
	resource, err := j.resolve(schema.GroupVersionKind{Group: place.Group, Kind: place.Kind})
	account := place.Account
	if j.program != nil {
		account = cmp.Or(j.program.Definition.ServiceAccountName, account)
	}
	look := func() (*unstructured.Unstructured, error) {
		live, err := j.read(ctx, account, resource, place.Namespace, place.Name, nil)
		if live == nil || object.OwnerOf(live) != j.in.Target.ID() {
			return nil, err
		}
		return live, nil
	}
	var live *unstructured.Unstructured
	if err == nil {
		live, err = look()
	}
	if live == nil {
		return step.Result{}, j.unlessLongGone(ctx, place, err)
	}
	var result step.Result
	if !object.Deleting(live) {
		actor, err := j.actor(account)
		if err == nil && j.in.DryRun {
			err = actor.TryDelete(ctx, resource, place.Namespace, place.Name)
		} else if err == nil {
			err = actor.Delete(ctx, resource, place.Namespace, place.Name, live.GetUID())
		}
		if err != nil {
			return result, err
		}
		if result = step.Changed(step.Delete, made.What, ""); j.in.DryRun {
			return result, nil
		}
		if live, err = look(); live == nil {
			return result, err
		}
	}
	j.watched = append(j.watched, automation.Watch(resource.Kind, place.Namespace, place.Name, automation.Fields{{"metadata", "uid"}}, live))
	result.Waiting = waiting("WaitingForDeletion", "%s is being deleted", made.What).Waiting
	return result, nil
}

// unlessLongGone drops an error if the object cannot be there, as its CRD or its namespace is not. The account's rights often go with those.
func (j *job) unlessLongGone(ctx context.Context, place *objectPlace, err error) error {
	own, ownErr := j.actor("")
	if ownErr != nil || !step.HasReason(err, kube.ReasonNotServed) && !step.HasReason(err, kube.ReasonDenied) {
		return err
	}
	isGone := func(r kube.Resource, name string) bool {
		found, err := own.Look(ctx, r, "", name)
		return found == nil && err == nil
	}
	if place.Namespace != "" && isGone(kube.Namespaces, place.Namespace) || place.CRD != "" && step.HasReason(err, kube.ReasonNotServed) && isGone(kube.CRDs, place.CRD) {
		return nil
	}
	return err
}
