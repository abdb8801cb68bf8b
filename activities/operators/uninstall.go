package operators

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/operators"
)

// deletesCRDs is false for a dependency that an upgrade drops, since nobody has asked for that.
func (j *job) deletesCRDs() bool {
	asked := object.Deleting(j.object) && j.object.Spec.CRDDeletionPolicy == v1alpha1.CRDDeletionPolicyDelete
	return asked && !j.slot.Value.KeepCRDs
}

// checkUninstall refuses one that would lose objects of the package's kinds, which the user wants retained.
func (j *job) checkUninstall(ctx context.Context) error {
	if j.deletesCRDs() {
		return nil
	}
	atStake := func(made operators.Entry) bool { return made.IsCRD() || isBundleDeployment(made) }
	return j.eachLive(ctx, atStake, func(_ context.Context, live *unstructured.Unstructured) (step.Result, error) {
		stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
		switch {
		case object.Deleting(live):
		case isBundleDeployment(operators.EntryOf(live)):
			return step.Hold(j.object, j.in.Target.Ref, step.ReasonDeletionHeld, text.Hash(string(live.GetUID())),
				"with BundleDeployment %s, RukPak would delete the package's CRDs and every object of their kinds",
				live.GetName())
		case convertsByWebhook(live) && len(stored) > 1:
			watched := []v1alpha1.WatchedObject{operators.Watch(live)}
			return step.Result{Watched: watched}, step.Permanent("MigrationRequired",
				"%s stores objects in the versions %s, and only the operator's webhook can convert them. "+
					"Write each object again, and then leave only the storage version in status.storedVersions",
				object.RefOf(live), strings.Join(stored, ", "))
		}
		return step.Result{}, nil
	})
}

func isBundleDeployment(made operators.Entry) bool {
	return made.GroupKind() == operators.BundleDeployments[0].GroupKind()
}

func convertsByWebhook(crd *unstructured.Unstructured) bool {
	strategy, _, _ := unstructured.NestedString(crd.Object, "spec", "conversion", "strategy")
	return strategy == "Webhook"
}

// uninstall deals with the CRDs first, while the operator still runs and can answer for the objects of their kinds.
func (j *job) uninstall(ctx context.Context) error {
	if j.deletesCRDs() {
		const wayOut = "objects of its kind have finalizers for the operator to remove. To go on without that, set spec.crdDeletionPolicy to Retain"
		if err := j.removeAndAwait(ctx, operators.Entry.IsCRD, wayOut); err != nil || j.did.Waiting != nil {
			return err
		}
	} else if err := j.eachLive(ctx, operators.Entry.IsCRD, j.endConversion); err != nil {
		return err
	}
	return j.removeAndAwait(ctx, func(made operators.Entry) bool { return !made.IsCRD() }, "its finalizers have not let it go")
}

func (j *job) removeAndAwait(ctx context.Context, picked func(operators.Entry) bool, why string) error {
	awaited, err := j.remove(ctx, picked)
	if err != nil || j.in.DryRun {
		return err
	}
	for _, obj := range awaited {
		live, err := j.kube.Find(ctx, obj)
		if err != nil {
			return err
		}
		if live != nil && live.GetUID() == obj.GetUID() {
			j.did.Watched = []v1alpha1.WatchedObject{operators.Watch(live)}
			j.did.Waiting = &step.Wait{Reason: "WaitingForDeletion", Message: fmt.Sprintf("%s %s is being deleted. If that lasts, %s", live.GetKind(), live.GetName(), why)}
			break
		}
	}
	return nil
}

// remove deletes some of the package's objects, and returns those whose end takes others with it.
func (j *job) remove(ctx context.Context, picked func(operators.Entry) bool) (awaited []*unstructured.Unstructured, err error) {
	err = j.eachLive(ctx, picked, func(ctx context.Context, live *unstructured.Unstructured) (step.Result, error) {
		if made := operators.EntryOf(live); made.IsCRD() || isBundleDeployment(made) {
			awaited = append(awaited, live)
		}
		return j.owned.Prune(ctx, live)
	})
	return awaited, err
}

// firstToGo go before all else, the last first: a webhook with no server refuses requests, and a pod with no rights fails.
var firstToGo = []string{"Deployment", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}

// eachLive goes in reverse through those of the picked objects that exist and are still the package's.
func (j *job) eachLive(ctx context.Context, picked func(operators.Entry) bool, do func(context.Context, *unstructured.Unstructured) (step.Result, error)) error {
	objects := slices.Clone(j.slot.Value.Objects)
	slices.SortStableFunc(objects, func(a, b operators.Entry) int {
		return cmp.Compare(slices.Index(firstToGo, a.Kind), slices.Index(firstToGo, b.Kind))
	})
	for _, made := range slices.Backward(objects) {
		if !picked(made) {
			continue
		}
		err := kube.RetryRaces(func() error {
			live, err := j.kube.Find(ctx, made.Object())
			if live == nil || !j.owns(live) {
				return err
			}
			if err := j.fence(ctx); err != nil {
				return err
			}
			did, err := do(ctx, live)
			j.did.Add(did)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// endConversion frees a CRD that stays from a webhook that goes. Otherwise lists of its kind would fail, and with them garbage collection
// and the deletion of namespaces. Only the stored version is still served, since a write in another would lose fields.
func (j *job) endConversion(ctx context.Context, crd *unstructured.Unstructured) (step.Result, error) {
	if !convertsByWebhook(crd) {
		return step.Result{}, nil
	}
	spec := crd.Object["spec"].(map[string]any)
	spec["conversion"] = map[string]any{"strategy": "None"}
	for _, entry := range spec["versions"].([]any) {
		version := entry.(map[string]any)
		version["served"] = version["storage"]
	}
	unstructured.RemoveNestedField(crd.Object, "metadata", "annotations", v1alpha1.AnnotationSpecHash)
	return j.owned.Rewrite(ctx, crd, "retained, without its conversion webhook")
}
