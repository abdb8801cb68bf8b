package kube

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// StopFormer deletes synapse-operator's Deployment, whose selector cannot be changed, and waits until its pod has let go of the data.
func (o Owned) StopFormer(ctx context.Context) (result step.Result, err error) {
	if o.Former == nil {
		return result, nil
	}
	_, live, err := o.look(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: o.Former.Namespace, Name: o.Former.Name}})
	if live != nil && o.Former.Made(live) && !object.Deleting(live) {
		result, err = o.delete(ctx, live, "it was synapse-operator's")
	}
	if err != nil || o.Step.DryRun {
		return result, err
	}
	pods, err := o.livePods(ctx, o.Former.Namespace, o.Former.PodLabels())
	if len(pods) > 0 {
		// The trigger watches only Pawl's own pods.
		result.Waiting = &step.Wait{
			Reason: "WaitingForPod", For: 2 * time.Second,
			Message: "synapse-operator's " + object.RefOf(pods[0]).String() + " has not ended yet: if that lasts, check that the operator is stopped",
		}
	}
	return result, err
}

// Take makes an object that was just read the owner's, as it is but for the labels and annotations that isStale picks.
func (o Owned) Take(ctx context.Context, live *unstructured.Unstructured, isStale func(key string) bool) (step.Result, error) {
	for _, field := range []string{"labels", "annotations"} {
		marks, _, _ := unstructured.NestedStringMap(live.Object, "metadata", field)
		for key := range marks {
			if isStale(key) {
				unstructured.RemoveNestedField(live.Object, "metadata", field, key)
			}
		}
	}
	live.SetOwnerReferences(nil)
	object.Mark(live, o.Step.Target.Ref, object.ManagedAsObject)
	return o.Rewrite(ctx, live, "adopted")
}
