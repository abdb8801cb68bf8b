package kube

import (
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/readiness"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/workload"
)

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
	return o.observeRollout(ctx, n, revision)
}

func (o Owned) observeRollout(ctx context.Context, n workload.Names, revision string) (Rollout, error) {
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
	if !OverlayIn(ctx).Touches(appsv1.GroupName, n.Ref("Deployment")) {
		if now, err := o.observeRollout(ctx, n, revision); err != nil || now.Ready || now.Crashing || now.Refused {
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
