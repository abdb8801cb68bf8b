package operators

import (
	"cmp"
	"context"
	"slices"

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

// apply makes the objects of the current release what they should be, and settles on it once they are ready.
func (j *job) apply(ctx context.Context) (err error) {
	release := j.slot.Value.Current
	var bundle *pulled
	if release.Placement.Installer == v1alpha1.InstallerDirect {
		if bundle, err = j.bundleOf(ctx, release); err != nil {
			return err
		}
	}
	rendered, err := j.render(ctx, release, bundle)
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
	if err != nil || j.did.Waiting != nil {
		return cmp.Or(err, j.note(ctx, func(i *operators.Installation) { i.Ready, i.Watched, i.RenewAt = false, watched, rendered.RenewAt }))
	}
	return j.settle(ctx, rendered, watched)
}

// store notes all that is about to be made, and then makes sure of the bundle's copy in Kubernetes. The bundle is nil for RukPak.
func (j *job) store(ctx context.Context, rendered *olm.Plan, bundle *pulled) error {
	err := j.note(ctx, func(i *operators.Installation) {
		if i.Track(rendered.Objects()); bundle != nil {
			i.Current.Stored = bundle.stored
		}
	})
	if err == nil && bundle != nil {
		_, _, err = j.shelf.Put(ctx, bundle.archive)
	}
	return err
}

// applyStages stops after the first stage that is not ready: no pod starts before its CRDs are served,
// and no webhook is registered before its server is up.
func (j *job) applyStages(ctx context.Context, rendered *olm.Plan) (watched []v1alpha1.WatchedObject, err error) {
	if err := j.ensureNamespace(ctx); err != nil {
		return nil, err
	}
	total := len(rendered.Objects())
	for _, stage := range rendered.Stages {
		var unready *unstructured.Unstructured
		for _, desired := range stage.Objects {
			step.Measure(ctx, step.Meter{Done: len(watched), Total: total, Unit: "objects"})
			live, err := j.applyObject(ctx, desired)
			if err != nil {
				return watched, err
			}
			if live == nil {
				continue
			}
			if watched = append(watched, operators.Watch(live)); unready == nil && !isReady(live) {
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

// ensureNamespace makes one that nothing deletes: it may come to hold what is not Pawl's.
func (j *job) ensureNamespace(ctx context.Context) error {
	namespace := namespaceNamed(j.slot.Value.Current.Placement.Namespace)
	return kube.RetryRaces(func() error {
		live, err := j.kube.Find(ctx, namespace)
		if live != nil || err != nil {
			return err
		}
		created, err := j.owned.Create(ctx, namespace)
		j.did.Add(step.Result{Changes: created.Changes})
		return err
	})
}

// applyObject returns nil for a CRD that has passed to another package, while this one has yet to be upgraded or to go.
func (j *job) applyObject(ctx context.Context, desired *unstructured.Unstructured) (applied *unstructured.Unstructured, err error) {
	err = kube.RetryRaces(func() error {
		live, err := j.kube.Find(ctx, desired)
		if err != nil {
			return err
		}
		policy := kube.Policy{Manifest: true, Fence: func() error { return j.fence(ctx) }}
		switch {
		case live == nil:
		case j.owns(live):
			policy.Digest = j.lastDigest(live)
		case j.passes(live, j.pkg, j.PackageOf(live)):
			return nil
		default:
			// It may have come since the bundle was checked.
			if err := j.checkObject(ctx, desired); err != nil {
				return err
			}
			if err := j.adopt(ctx, live); err != nil {
				return err
			}
		}
		var did step.Result
		applied, did, err = j.owned.Converge(ctx, policy, desired, live)
		j.did.Add(step.Result{Changes: did.Changes})
		return err
	})
	return applied, err
}

func (j *job) lastDigest(live *unstructured.Unstructured) string {
	ref := object.WatchedRef(operators.Watch(live))
	for _, watched := range j.slot.Value.Watched {
		if object.WatchedRef(watched) == ref {
			return watched.Digest
		}
	}
	return ""
}

func isReady(live *unstructured.Unstructured) bool {
	replicas, isSet, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	progress := readiness.Of(live)
	return progress.Ready || progress.State == "" || isSet && replicas == 0
}

// await says what an object is waiting for. For a Deployment that is what holds up its pod, which is then watched too.
func (j *job) await(ctx context.Context, live *unstructured.Unstructured) (watched []v1alpha1.WatchedObject, err error) {
	progress, subject := readiness.Of(live), live.GetKind()+" "+live.GetName()
	if progress.Refused && progress.Detail != "" {
		progress.State += ": " + progress.Detail
	}
	if live.GetKind() == "Deployment" {
		var pods []unstructured.Unstructured
		labels, _, _ := unstructured.NestedStringMap(live.Object, "spec", "template", "metadata", "labels")
		pods, err = j.kube.List(ctx, corev1.SchemeGroupVersion.WithKind("Pod"), live.GetNamespace(), labels)
		// The newest is the one that a rollout waits for.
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
	j.did.Waiting = &step.Wait{Reason: "WaitingForReadiness", Message: subject + " " + progress.State}
	if progress.Crashing || progress.Refused {
		j.did.Waiting.Reason = reasonFailing
	}
	return watched, err
}

// settle prunes what earlier releases had and this one has not. Their CRDs stay, and stay on record.
func (j *job) settle(ctx context.Context, rendered *olm.Plan, watched []v1alpha1.WatchedObject) error {
	var current operators.Installation
	current.Track(rendered.Objects())
	dropped := func(made operators.Entry) bool {
		return !made.IsCRD() && !slices.ContainsFunc(current.Objects, made.Is)
	}
	if _, err := j.remove(ctx, dropped); err != nil {
		return err
	}
	if i := j.slot.Value; !i.Ready {
		if err := j.shelf.Sweep(ctx, i.Current.Stored); err != nil {
			return err
		}
	}
	return j.note(ctx, func(i *operators.Installation) {
		i.Objects = slices.DeleteFunc(slices.Clone(i.Objects), dropped)
		i.Settled, i.Ready, i.Watched, i.RenewAt = new(i.Current), true, watched, rendered.RenewAt
	})
}
