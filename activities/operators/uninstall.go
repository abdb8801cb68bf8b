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
func (j *packageJob) deletesCRDs() bool {
	asked := object.Deleting(j.object) && j.object.Spec.CRDDeletionPolicy == v1alpha1.CRDDeletionPolicyDelete
	return asked && !j.record.Value.KeepCRDs
}

// checkUninstall refuses an uninstall that would lose custom resources which the user wants retained.
func (j *packageJob) checkUninstall(ctx context.Context) error {
	if j.deletesCRDs() {
		return nil
	}
	atStake := func(entry operators.Entry) bool { return entry.IsCRD() || isBundleDeployment(entry) }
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

func isBundleDeployment(entry operators.Entry) bool {
	return entry.GroupKind() == operators.BundleDeployments[0].GroupKind()
}

func convertsByWebhook(crd *unstructured.Unstructured) bool {
	strategy, _, _ := unstructured.NestedString(crd.Object, "spec", "conversion", "strategy")
	return strategy == "Webhook"
}

// uninstall deals with the CRDs first, while the operator still runs and can finalize their custom resources.
func (j *packageJob) uninstall(ctx context.Context) error {
	if j.deletesCRDs() {
		const wayOut = "objects of its kind have finalizers for the operator to remove. " +
			"To go on without that, set spec.crdDeletionPolicy to Retain"
		if err := j.pruneAndAwait(ctx, operators.Entry.IsCRD, wayOut); err != nil || j.result.Waiting != nil {
			return err
		}
	} else if err := j.eachLive(ctx, operators.Entry.IsCRD, j.endConversion); err != nil {
		return err
	}
	notCRD := func(entry operators.Entry) bool { return !entry.IsCRD() }
	return j.pruneAndAwait(ctx, notCRD, "its finalizers have not let it go")
}

func (j *packageJob) pruneAndAwait(ctx context.Context, picked entryFilter, why string) error {
	awaited, err := j.prune(ctx, picked)
	if err != nil || j.in.DryRun {
		return err
	}
	for _, obj := range awaited {
		live, err := j.kube.Find(ctx, obj)
		if err != nil {
			return err
		}
		if live != nil && live.GetUID() == obj.GetUID() {
			j.result.Watched = []v1alpha1.WatchedObject{operators.Watch(live)}
			message := fmt.Sprintf("%s %s is being deleted. If that lasts, %s", live.GetKind(), live.GetName(), why)
			j.result.Waiting = &step.Wait{Reason: "WaitingForDeletion", Message: message}
			break
		}
	}
	return nil
}

// prune deletes the picked objects, and returns the CRDs and BundleDeployments among them, whose deletion cascades.
func (j *packageJob) prune(ctx context.Context, picked entryFilter) (awaited []*unstructured.Unstructured, err error) {
	err = j.eachLive(ctx, picked, func(ctx context.Context, live *unstructured.Unstructured) (step.Result, error) {
		if entry := operators.EntryOf(live); entry.IsCRD() || isBundleDeployment(entry) {
			awaited = append(awaited, live)
		}
		return j.owned.Prune(ctx, live)
	})
	return awaited, err
}

// deleteFirst are the kinds that are deleted before all others, from last to first. A webhook with no server refuses
// requests, and a pod with no rights fails.
var deleteFirst = []string{"Deployment", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}

type (
	entryFilter func(operators.Entry) bool
	liveAction  func(context.Context, *unstructured.Unstructured) (step.Result, error)
)

// eachLive goes through the inventory in reverse, and acts on each picked object that exists and is still owned.
func (j *packageJob) eachLive(ctx context.Context, pick entryFilter, do liveAction) error {
	objects := slices.DeleteFunc(slices.Clone(j.record.Value.Objects), func(e operators.Entry) bool { return !pick(e) })
	slices.SortStableFunc(objects, func(a, b operators.Entry) int {
		return cmp.Compare(slices.Index(deleteFirst, a.Kind), slices.Index(deleteFirst, b.Kind))
	})
	for _, entry := range slices.Backward(objects) {
		err := kube.RetryRaces(func() error {
			live, err := j.kube.Find(ctx, entry.Object())
			if live == nil || !j.owns(live) {
				return err
			}
			if err := j.fence(ctx); err != nil {
				return err
			}
			result, err := do(ctx, live)
			j.result.Add(result)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// endConversion takes the conversion webhook out of a retained CRD. With the webhook's server gone, lists of the kind
// would fail, and with them garbage collection and the deletion of namespaces. Only the stored version is still
// served, since a write in another version would lose fields.
func (j *packageJob) endConversion(ctx context.Context, crd *unstructured.Unstructured) (step.Result, error) {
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
