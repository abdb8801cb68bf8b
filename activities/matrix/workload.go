// Package matrix holds what the steps of a Synapse and of a bridge share: their pod, and the data that outlives it.
package matrix

import (
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/readiness"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/workload"
)

// Workload makes the Kubernetes objects of one Synapse or bridge.
type Workload struct {
	// Owned makes what can be made again, and Kept what holds data.
	Owned, Kept kube.Owned

	names workload.Names
	// former is nil unless synapse-operator's objects are to be taken over.
	former *workload.Former
}

// NewWorkload returns the Workload of the object that kept is for. Former may be nil.
func NewWorkload(kept kube.Owned, names workload.Names, former *workload.Former) Workload {
	inherit := func(live *unstructured.Unstructured) bool {
		if !former.Made(live) || live.GetKind() == "Deployment" {
			return false
		}
		// A merge would leave a Service with both selectors.
		unstructured.RemoveNestedField(live.Object, "spec", "selector")
		return true
	}
	owned := kube.Owned{Client: kept.Client, Step: kept.Step, NeverAdopts: true, Inherit: inherit}
	return Workload{Owned: owned, Kept: kept, names: names, former: former}
}

// ReadInput returns the keys of the ConfigMap or Secret that a spec names, if it names one.
func (w Workload) ReadInput(ctx context.Context, input workload.Input) (workload.Files, error) {
	if input.Reference == nil {
		return workload.Files{}, nil
	}
	ref, err := input.Resolve(w.names.Namespace)
	if err != nil {
		return workload.Files{}, err
	}
	content, err := w.Owned.Client.ReadSource(ctx, ref)
	if content != nil {
		return workload.Files{From: ref, Data: content.Data}, nil
	}
	if err == nil {
		err = step.Permanent(ref.Kind+"NotFound", "%s does not exist: create it, or correct %s", ref, input.Field)
	}
	return workload.Files{From: ref}, err
}

// ApplyAccount makes the ServiceAccount, and adds or removes its binding to OpenShift's anyuid.
func (w Workload) ApplyAccount(ctx context.Context, platform workload.Platform) (step.Result, error) {
	if platform == workload.OpenShiftAnyUID {
		return w.Owned.Apply(ctx, w.names.ServiceAccount(), w.names.AnyUIDBinding())
	}
	return step.Sequence(
		func() (step.Result, error) { return w.Owned.Apply(ctx, w.names.ServiceAccount()) },
		func() (step.Result, error) { return w.Owned.Remove(ctx, w.names.AnyUIDBinding()) },
	)
}

// Stop deletes the Deployment.
func (w Workload) Stop(ctx context.Context) (step.Result, error) {
	return w.Owned.Remove(ctx, &appsv1.Deployment{ObjectMeta: w.names.Meta("")})
}

// AwaitStopped waits until the pod has ended, so that a recreated object's pod cannot share the data with it.
func (w Workload) AwaitStopped(ctx context.Context) (step.Result, error) {
	pods, err := w.pods(ctx)
	if len(pods) == 0 || w.Owned.Step.DryRun {
		return step.Result{}, err
	}
	return step.Result{
		Watched: []v1alpha1.WatchedObject{object.Watch(pods[0])},
		Waiting: &step.Wait{Reason: "WaitingForPod", Message: object.RefOf(pods[0]).String() + " has not ended yet"},
	}, nil
}

// StopFormer deletes synapse-operator's Deployment, whose selector cannot be changed.
// It then waits until that Deployment's pod has let go of the data.
func (w Workload) StopFormer(ctx context.Context) (result step.Result, _ error) {
	if w.former == nil {
		return result, nil
	}
	name := metav1.ObjectMeta{Namespace: w.former.Namespace, Name: w.former.Name}
	live, err := w.Owned.Live(ctx, &appsv1.Deployment{ObjectMeta: name})
	if live != nil && w.former.Made(live) && !object.Deleting(live) {
		result, err = w.Owned.Delete(ctx, live, "it was synapse-operator's")
	}
	if err != nil || w.Owned.Step.DryRun {
		return result, err
	}
	pods, err := w.activePods(ctx, w.former.PodLabels())
	if len(pods) > 0 {
		message := "synapse-operator's " + object.RefOf(pods[0]).String() +
			" has not ended yet: if that lasts, check that the operator is stopped"
		// This polls, because the trigger watches only Pawl's own pods.
		result.Waiting = &step.Wait{Reason: "WaitingForPod", Message: message, For: 2 * time.Second}
	}
	return result, err
}

func (w Workload) pods(ctx context.Context) ([]*unstructured.Unstructured, error) {
	labels := w.names.Selector()
	labels[v1alpha1.LabelManaged] = object.ManagedAsObject
	return w.activePods(ctx, labels)
}

// activePods returns the pods that run, or may yet run.
func (w Workload) activePods(ctx context.Context, labels map[string]string) ([]*unstructured.Unstructured, error) {
	listed, err := w.Owned.Client.List(ctx, corev1.SchemeGroupVersion.WithKind("Pod"), w.names.Namespace, labels)
	var pods []*unstructured.Unstructured
	for _, pod := range listed {
		phase, _, _ := unstructured.NestedString(pod.Object, "status", "phase")
		if phase != string(corev1.PodFailed) && phase != string(corev1.PodSucceeded) {
			pods = append(pods, &pod)
		}
	}
	return pods, err
}

// RemoveRevisions deletes the ConfigMaps and Secrets that are marked as a revision, except those named in keep.
func (w Workload) RemoveRevisions(ctx context.Context, keep ...string) (total step.Result, _ error) {
	for _, kind := range []string{"ConfigMap", "Secret"} {
		gvk := corev1.SchemeGroupVersion.WithKind(kind)
		listed, err := w.Owned.Client.List(ctx, gvk, w.names.Namespace, w.names.Selector())
		if err != nil {
			return total, err
		}
		for _, obj := range listed {
			if revisionOf(&obj) != obj.GetName() || slices.Contains(keep, obj.GetName()) {
				continue
			}
			result, err := w.Owned.Prune(ctx, &obj)
			total.Add(result)
			if err != nil {
				return total, err
			}
		}
	}
	return total, nil
}

// Rollout is how far a Deployment has come.
type Rollout struct {
	readiness.Progress
	// Subject is what Progress is about: the Deployment or its pod.
	Subject string
	// Watched wakes the run when the subject changes.
	Watched []v1alpha1.WatchedObject
}

// Describe returns the progress as a sentence, without any of the secrets.
func (r Rollout) Describe(secrets []string) string {
	sentence := r.Subject + " " + r.State
	if detail := text.ExitCause(r.Detail, secrets); detail != "" {
		sentence += ": " + strings.TrimSuffix(detail, ".")
	}
	return sentence
}

// Rollout returns the progress of the Deployment, which must have the revision.
// A dry run assumes that the pod gets ready, unless the pod is seen to fail and the plan leaves it as it is.
func (w Workload) Rollout(ctx context.Context, revision string) (Rollout, error) {
	if !kube.OverlayIn(ctx).Touches(appsv1.GroupName, w.names.Ref("Deployment")) {
		now, err := w.observeRollout(ctx, revision)
		if !w.Owned.Step.DryRun || err != nil || now.Ready || now.Crashing || now.Refused {
			return now, err
		}
	}
	plan.Note(ctx, "whether the pod gets ready cannot be known beforehand: the plan assumes that it does")
	return Rollout{Progress: readiness.Progress{Ready: true}}, nil
}

// observeRollout reads the Deployment, and its pod while the Deployment is not ready.
func (w Workload) observeRollout(ctx context.Context, revision string) (Rollout, error) {
	live, err := w.Owned.Live(ctx, &appsv1.Deployment{ObjectMeta: w.names.Meta("")})
	if err != nil {
		return Rollout{}, err
	}
	if live == nil || revisionOf(live, "spec", "template") != revision {
		return Rollout{}, step.Raced("someone else changed %s at the same time", w.names.Ref("Deployment"))
	}
	rollout := Rollout{readiness.Of(live), "the Deployment", []v1alpha1.WatchedObject{object.Watch(live)}}
	if rollout.Ready {
		return rollout, nil
	}
	pods, err := w.pods(ctx)
	for _, pod := range pods {
		if !object.Deleting(pod) && revisionOf(pod) == revision {
			rollout.Watched = append(rollout.Watched, object.Watch(pod))
			if progress := readiness.Of(pod); !progress.Ready {
				rollout.Progress, rollout.Subject = progress, "the pod"
			}
			break
		}
	}
	return rollout, err
}

func revisionOf(obj *unstructured.Unstructured, within ...string) string {
	field := slices.Concat(within, []string{"metadata", "annotations", v1alpha1.AnnotationRevision})
	revision, _, _ := unstructured.NestedString(obj.Object, field...)
	return revision
}
