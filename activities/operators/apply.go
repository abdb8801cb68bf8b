package operators

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/readiness"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/olm"
)

// apply reconciles the objects of the current release, and records the release as settled once they are ready.
func (j *packageJob) apply(ctx context.Context) error {
	rendered, bundle, err := j.loadAndRender(ctx, j.record.Value.Current)
	if err == nil {
		err = j.store(ctx, rendered, bundle)
	}
	if err != nil {
		return err
	}
	watched, err := j.applyStages(ctx, rendered)
	if ctx.Err() != nil || step.HasReason(err, step.Superseded().Reason) {
		return cmp.Or(err, ctx.Err())
	}
	if err != nil || j.result.Waiting != nil {
		return cmp.Or(err, j.updateRecord(ctx, func(i *operators.Installation) {
			i.Ready, i.Watched, i.RenewAt = false, watched, rendered.RenewAt
		}))
	}
	return j.settle(ctx, rendered, watched)
}

// store adds the objects to the inventory before they are created, and then stores the bundle, which is nil for RukPak.
func (j *packageJob) store(ctx context.Context, rendered *olm.Plan, bundle *pulledBundle) error {
	err := j.updateRecord(ctx, func(i *operators.Installation) {
		i.Track(rendered.Objects())
		if bundle != nil {
			i.Current.Stored = bundle.stored
		}
	})
	if err == nil && bundle != nil {
		_, _, err = j.content.Put(ctx, bundle.archive)
	}
	return err
}

// applyStages stops after the first stage that is not ready: no pod starts before its CRDs are served,
// and no webhook is registered before its server is up.
func (j *packageJob) applyStages(ctx context.Context, rendered *olm.Plan) ([]v1alpha1.WatchedObject, error) {
	if err := j.ensureNamespace(ctx); err != nil {
		return nil, err
	}
	var watched []v1alpha1.WatchedObject
	total := len(rendered.Objects())
	for _, stage := range rendered.Stages {
		var unready *unstructured.Unstructured
		for _, desired := range stage {
			step.Measure(ctx, step.Meter{Done: len(watched), Total: total, Unit: "objects"})
			if isCondition(desired) {
				if served, err := j.ensureConditionAPI(ctx, desired); err != nil {
					return watched, err
				} else if !served {
					continue
				}
			}
			live, err := j.applyObject(ctx, desired)
			if err != nil {
				return watched, err
			}
			if live == nil {
				continue
			}
			watched = append(watched, operators.Watch(live))
			if unready == nil && !isCondition(live) && !readiness.Settled(live) {
				unready = live
			}
		}
		if unready != nil && j.in.DryRun {
			plan.Note(ctx, "whether the operator gets ready cannot be known beforehand: the plan assumes that it does")
		} else if unready != nil {
			pod, err := j.await(ctx, unready)
			return append(watched, pod...), err
		}
	}
	return watched, nil
}

// ensureNamespace creates the package's namespace. Pawl never deletes it, since it may come to hold others' objects.
func (j *packageJob) ensureNamespace(ctx context.Context) error {
	namespace := namespaceNamed(j.record.Value.Current.Placement.Namespace)
	return kube.RetryRaces(func() error {
		live, err := j.kube.Find(ctx, namespace)
		if live != nil || err != nil {
			return err
		}
		created, err := j.owned.Create(ctx, namespace)
		j.result.Add(step.Result{Changes: created.Changes})
		return err
	})
}

// checkNotUpgrading fails if Deployments that have to stay as they are may still run an earlier release.
func (j *packageJob) checkNotUpgrading() error {
	if i := j.record.Value; i.Settled == nil || i.Settled.Image == i.Current.Image {
		return nil
	}
	return step.Transient("WaitingForDependency", "the upgrade of %s cannot go on, because the Operator that names "+
		"the package is on hold or has vanished. Resume or restore that Operator", j.pkg)
}

// applyObject returns nil for a CRD that has passed to another package, while this package has yet to be upgraded
// or uninstalled. So it does for an object that the package borrows.
func (j *packageJob) applyObject(
	ctx context.Context, desired *unstructured.Unstructured,
) (applied *unstructured.Unstructured, err error) {
	err = kube.RetryRaces(func() error {
		live, err := j.kube.Find(ctx, desired)
		if err != nil {
			return err
		}
		policy := kube.Policy{Manifest: true, Fence: func() error { return j.fence(ctx) }}
		switch {
		case live == nil:
		case j.owns(live) && j.configFrozen && live.GetKind() == "Deployment":
			applied = live // It may have a config that this run cannot know.
			return j.checkNotUpgrading()
		case j.owns(live):
			policy.Digest = j.lastDigest(live)
		case j.crdMoves(live, j.pkg, j.PackageOf(live)), j.borrows(live):
			return nil
		default:
			// The object may have been created since the bundle was checked.
			if err := j.checkObject(ctx, desired); err != nil {
				return err
			}
			if err := j.adopt(ctx, live); err != nil {
				return err
			}
		}
		if live != nil && operators.EntryOf(live).IsCRD() {
			if err := j.forgetVersions(ctx, live, desired); err != nil {
				return err
			}
		}
		var result step.Result
		applied, result, err = j.owned.Converge(ctx, policy, desired, live)
		j.result.Add(step.Result{Changes: result.Changes})
		return err
	})
	return applied, err
}

func (j *packageJob) lastDigest(live *unstructured.Unstructured) string {
	ref := object.WatchedRef(operators.Watch(live))
	for _, watched := range j.record.Value.Watched {
		if object.WatchedRef(watched) == ref {
			return watched.Digest
		}
	}
	return ""
}

// await reports what an object is waiting for. For a Deployment it reports on the pod, and returns that to be watched.
func (j *packageJob) await(ctx context.Context, live *unstructured.Unstructured) ([]v1alpha1.WatchedObject, error) {
	var watched []v1alpha1.WatchedObject
	var err error
	progress, subject := readiness.Of(live), live.GetKind()+" "+live.GetName()
	if progress.Refused && progress.Detail != "" {
		progress.State += ": " + progress.Detail
	}
	if live.GetKind() == "Deployment" {
		var pods []unstructured.Unstructured
		labels, _, _ := unstructured.NestedStringMap(live.Object, "spec", "template", "metadata", "labels")
		pods, err = j.kube.List(ctx, corev1.SchemeGroupVersion.WithKind("Pod"), live.GetNamespace(), labels)
		// A rollout waits for the newest pod.
		slices.SortFunc(pods, func(a, b unstructured.Unstructured) int {
			return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
		})
		for _, pod := range pods {
			if of := readiness.Of(&pod); !of.Ready && !object.Deleting(&pod) {
				progress, subject, watched = of, "the pod of "+subject, []v1alpha1.WatchedObject{object.Watch(&pod)}
				break
			}
		}
	}
	j.result.Waiting = &step.Wait{Reason: "WaitingForReadiness", Message: subject + " " + progress.State}
	if progress.Crashing || progress.Refused {
		j.result.Waiting.Reason = reasonFailing
	}
	return watched, err
}

// settle prunes the objects that only earlier releases had. Their CRDs stay, and stay in the inventory.
func (j *packageJob) settle(ctx context.Context, rendered *olm.Plan, watched []v1alpha1.WatchedObject) error {
	var current operators.Installation
	current.Track(rendered.Objects())
	dropped := func(entry operators.Entry) bool {
		return !entry.IsCRD() && !slices.ContainsFunc(current.Objects, entry.Is)
	}
	if _, err := j.prune(ctx, dropped); err != nil {
		return err
	}
	if i := j.record.Value; !i.Ready {
		if err := j.content.Prune(ctx, i.Current.Stored); err != nil {
			return err
		}
	}
	return j.updateRecord(ctx, func(i *operators.Installation) {
		i.Objects = slices.DeleteFunc(slices.Clone(i.Objects), dropped)
		i.Settled, i.Ready, i.Watched, i.RenewAt = new(i.Current), true, watched, rendered.RenewAt
	})
}

// installerPrefixes start the labels and annotations by which OLM and other installers find what to delete, and by
// which other controllers find where to inject their certificates.
var installerPrefixes = []string{
	"olm.", "operators.coreos.com/", "core.rukpak.io/", "package-operator.run/", "meta.helm.sh/",
	"cert-manager.io/inject-", "service.beta.openshift.io/inject-cabundle",
}

func (j *packageJob) adopts(live *unstructured.Unstructured) bool {
	return j.object.Spec.CreationPolicy == v1alpha1.CreationPolicyAdopt && object.OwnerOf(live) == ""
}

// adopt takes a live object from its former installer, if the Operator asks for that. The caller writes its content.
func (j *packageJob) adopt(ctx context.Context, live *unstructured.Unstructured) error {
	if !j.adopts(live) {
		return nil
	}
	if err := j.fence(ctx); err != nil {
		return err
	}
	for _, field := range []string{"labels", "annotations"} {
		marks, _, _ := unstructured.NestedStringMap(live.Object, "metadata", field)
		for key := range marks {
			if slices.ContainsFunc(installerPrefixes, func(p string) bool { return strings.HasPrefix(key, p) }) {
				unstructured.RemoveNestedField(live.Object, "metadata", field, key)
			}
		}
	}
	live.SetOwnerReferences(nil)
	object.Mark(live, operators.Owner(j.pkg), object.ManagedAsObject)
	result, err := j.owned.Rewrite(ctx, live, "adopted")
	j.result.Add(result)
	return err
}
