package kube

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/workload"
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

// ApplyFiles is Apply for a Secret that a pod mounts. It also removes the files that are no longer wanted.
func (o Owned) ApplyFiles(ctx context.Context, secret *corev1.Secret) (step.Result, error) {
	return each([]client.Object{secret}, func(client.Object) (step.Result, error) {
		desired, live, err := o.look(ctx, secret)
		if err != nil {
			return step.Result{}, err
		}
		if live != nil && !object.Covers(desired.Object["data"], live.Object["data"]) {
			delete(live.Object, "data")
		}
		return o.apply(ctx, desired, live)
	})
}

// TryDeployment returns the API server's objection to ApplyDeployment, and changes nothing.
func (o Owned) TryDeployment(ctx context.Context, deployment *appsv1.Deployment) error {
	ctx = WithOverlay(ctx, nil) // The trial must not stay in the overlay.
	o.Client = &Client{api: client.NewDryRunClient(o.Client.api), config: o.Client.config}
	_, err := o.ApplyDeployment(ctx, deployment)
	return err
}

// pods returns those of the workload that run, or may yet.
func (o Owned) pods(ctx context.Context, n workload.Names) ([]*unstructured.Unstructured, error) {
	labels := n.Selector()
	labels[v1alpha1.LabelManaged] = object.ManagedAsObject
	return o.livePods(ctx, n.Namespace, labels)
}

func (o Owned) livePods(ctx context.Context, namespace string, labels map[string]string) ([]*unstructured.Unstructured, error) {
	listed, err := o.Client.List(ctx, corev1.SchemeGroupVersion.WithKind("Pod"), namespace, labels)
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
		listed, err := o.Client.List(ctx, corev1.SchemeGroupVersion.WithKind(kind), n.Namespace, n.Selector())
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

// PodsOf returns the pods that have the labels of a Deployment's template.
func (c *Client) PodsOf(ctx context.Context, deployment *unstructured.Unstructured) ([]unstructured.Unstructured, error) {
	labels, _, _ := unstructured.NestedStringMap(deployment.Object, "spec", "template", "metadata", "labels")
	return c.List(ctx, corev1.SchemeGroupVersion.WithKind("Pod"), deployment.GetNamespace(), labels)
}
