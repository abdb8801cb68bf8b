package kube

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/workload"
)

// PinnedImage returns the image of a workload whose spec names none. That is the last one that came up, because
// a newer one may migrate the data with no way back. The Secret of keys names it, as that lasts as long as the data.
func (o Owned) PinnedImage(ctx context.Context, n workload.Names, byDefault string) (string, error) {
	if byDefault == "" {
		return "", nil
	}
	keys := n.KeysSecret()
	_, err := o.Client.Get(ctx, secretRef(keys), keys)
	if pinned := keys.Annotations[v1alpha1.AnnotationImage]; pinned != "" || err != nil {
		return pinned, err
	}
	var deployment appsv1.Deployment
	found, err := o.Client.Get(ctx, n.Ref("Deployment"), &deployment)
	if !found || object.OwnerOf(&deployment) != o.Step.Target.ID() {
		return byDefault, err
	}
	return deployment.Spec.Template.Spec.Containers[0].Image, nil
}

// KeepWorkloadKeys is KeepKeys for the Secret of a workload, which is guarded and names its image from the start.
func (o Owned) KeepWorkloadKeys(
	ctx context.Context, n workload.Names, defaultImage string, mustExist bool, fill func(keyring.Keys) error,
) (step.Result, error) {
	image, err := o.PinnedImage(ctx, n, defaultImage)
	if err != nil {
		return step.Result{}, err
	}
	secret := pinning(n, image)
	secret.Finalizers = []string{v1alpha1.FinalizerData}
	return step.Sequence(
		func() (step.Result, error) { return o.KeepKeys(ctx, secret, mustExist, fill) },
		func() (step.Result, error) { return o.PinImage(ctx, n, image) },
	)
}

// PinImage makes an image the one that PinnedImage returns.
func (o Owned) PinImage(ctx context.Context, n workload.Names, image string) (step.Result, error) {
	return each([]client.Object{pinning(n, image)}, func(secret client.Object) (step.Result, error) {
		desired, live, err := o.look(ctx, secret)
		if live == nil || !o.owns(live) || object.Deleting(live) {
			return step.Result{}, err
		}
		return o.apply(ctx, desired, live)
	})
}

func pinning(n workload.Names, image string) *corev1.Secret {
	secret := n.KeysSecret()
	if image != "" {
		secret.Annotations = map[string]string{v1alpha1.AnnotationImage: image}
	}
	return secret
}
