package kube

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/plan"
	"pawl.dev/pawl/internal/readiness"
	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/text"
	"pawl.dev/pawl/internal/workload"
)

// ApplyAccount makes a workload's ServiceAccount, and binds it to anyuid or takes that away.
func (o Owned) ApplyAccount(ctx context.Context, n workload.Names, platform workload.Platform) (step.Result, error) {
	if platform == workload.OpenShiftAnyUID {
		return o.Apply(ctx, n.ServiceAccount(), n.AnyUIDBinding())
	}
	return step.Sequence(
		func() (step.Result, error) { return o.Apply(ctx, n.ServiceAccount()) },
		func() (step.Result, error) { return o.Remove(ctx, n.AnyUIDBinding()) },
	)
}

// ApplyDeployment is Apply that also removes what an earlier spec had and this one has not.
func (o Owned) ApplyDeployment(ctx context.Context, deployment *appsv1.Deployment) (step.Result, error) {
	metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, v1alpha1.AnnotationSpecHash, text.HashJSON(deployment.Spec))
	return o.Apply(ctx, deployment)
}

// TryDeployment returns the API server's objection to ApplyDeployment, and changes nothing.
func (o Owned) TryDeployment(ctx context.Context, deployment *appsv1.Deployment) error {
	if SketchIn(ctx) != nil {
		ctx, o.Step.DryRun = WithSketch(ctx, nil), false // The try must not stay in the sketch.
	}
	o.Client = &Client{api: client.NewDryRunClient(o.Client.api), config: o.Client.config}
	_, err := o.ApplyDeployment(ctx, deployment)
	return err
}

// Rollout is how far a Deployment has come.
type Rollout struct {
	readiness.Progress
	// Subject is what Progress is about, the Deployment or its pod.
	Subject string
	// Watched wakes the run when that moves on.
	Watched []v1alpha1.WatchedObject
}

// Describe returns the progress as a sentence, without any of the secrets.
func (r Rollout) Describe(secrets []string) string {
	sentence := r.Subject + " " + r.State
	if detail := text.LastWords(r.Detail, secrets); detail != "" {
		sentence += ": " + strings.TrimSuffix(detail, ".")
	}
	return sentence
}

// Rollout looks at the Deployment that ApplyDeployment has written, and at its pod while that is not ready.
func (o Owned) Rollout(ctx context.Context, n workload.Names, revision string) (Rollout, error) {
	if o.Step.DryRun {
		return o.foretellRollout(ctx, n, revision)
	}
	_, live, err := o.look(ctx, &appsv1.Deployment{ObjectMeta: n.Meta("")})
	if err != nil {
		return Rollout{}, err
	}
	if live == nil || revisionOf(live, "spec", "template") != revision {
		return Rollout{}, step.Raced("someone else changed %s at the same time", n.Ref("Deployment"))
	}
	rollout := Rollout{Progress: readiness.Of(live), Subject: "the Deployment", Watched: []v1alpha1.WatchedObject{object.Watch(live)}}
	if rollout.Ready {
		return rollout, nil
	}
	pods, err := o.pods(ctx, n)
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

// foretellRollout takes a pod to come up, unless it is seen to fail and would stay as it is.
func (o Owned) foretellRollout(ctx context.Context, n workload.Names, revision string) (Rollout, error) {
	if sketch := SketchIn(ctx); sketch != nil && !sketch.Touches(appsv1.GroupName, n.Ref("Deployment")) {
		o.Step.DryRun = false // It only reads.
		if now, err := o.Rollout(ctx, n, revision); err != nil || now.Ready || now.Crashing || now.Refused {
			return now, err
		}
	}
	plan.Note(ctx, "whether the pod gets ready cannot be known beforehand: the plan assumes that it does")
	return Rollout{Progress: readiness.Progress{Ready: true}}, nil
}

func revisionOf(obj *unstructured.Unstructured, within ...string) string {
	revision, _, _ := unstructured.NestedString(obj.Object, append(within, "metadata", "annotations", v1alpha1.AnnotationRevision)...)
	return revision
}

// pods returns those of the workload that run, or may yet.
func (o Owned) pods(ctx context.Context, n workload.Names) ([]*unstructured.Unstructured, error) {
	labels := n.Selector()
	labels[v1alpha1.LabelManaged] = object.ManagedAsObject
	return o.livePods(ctx, n.Namespace, labels)
}

func (o Owned) livePods(ctx context.Context, namespace string, labels map[string]string) ([]*unstructured.Unstructured, error) {
	listed, err := o.Client.list(ctx, corev1.SchemeGroupVersion.WithKind("Pod"), namespace, labels)
	var pods []*unstructured.Unstructured
	for _, pod := range listed {
		if phase, _, _ := unstructured.NestedString(pod.Object, "status", "phase"); phase != string(corev1.PodFailed) && phase != string(corev1.PodSucceeded) {
			pods = append(pods, &pod)
		}
	}
	return pods, err
}

// Stop deletes the Deployment.
func (o Owned) Stop(ctx context.Context, n workload.Names) (step.Result, error) {
	return o.Remove(ctx, &appsv1.Deployment{ObjectMeta: n.Meta("")})
}

// AwaitStopped waits until the pod has ended, so that a namesake's cannot start beside it on the same data.
func (o Owned) AwaitStopped(ctx context.Context, n workload.Names) (step.Result, error) {
	pods, err := o.pods(ctx, n)
	if len(pods) == 0 || o.Step.DryRun {
		return step.Result{}, err
	}
	return step.Result{
		Watched: []v1alpha1.WatchedObject{object.Watch(pods[0])},
		Waiting: &step.Wait{Reason: "WaitingForPod", Message: object.RefOf(pods[0]).String() + " has not ended yet"},
	}, nil
}

// RemoveRevisions deletes the workload's ConfigMaps and Secrets that are marked as a revision, but for those named.
func (o Owned) RemoveRevisions(ctx context.Context, n workload.Names, keep ...string) (step.Result, error) {
	var total step.Result
	for _, kind := range []string{"ConfigMap", "Secret"} {
		listed, err := o.Client.list(ctx, corev1.SchemeGroupVersion.WithKind(kind), n.Namespace, n.Selector())
		if err != nil {
			return total, err
		}
		for _, obj := range listed {
			if revisionOf(&obj) != obj.GetName() || slices.Contains(keep, obj.GetName()) {
				continue
			}
			result, err := o.remove(ctx, &obj)
			if total.Add(result); err != nil {
				return total, err
			}
		}
	}
	return total, nil
}
