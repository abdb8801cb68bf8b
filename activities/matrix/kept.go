package matrix

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// KeepKeys is kube.Owned.KeepKeys for the workload's Secret, which has its finalizer and its image from the start.
func (w Workload) KeepKeys(
	ctx context.Context, defaultImage string, mustExist bool, fill func(keyring.Keys) error,
) (step.Result, error) {
	image, err := w.PinnedImage(ctx, defaultImage)
	if err != nil {
		return step.Result{}, err
	}
	secret := w.keysPinning(image)
	secret.Finalizers = []string{v1alpha1.FinalizerData}
	return step.Sequence(
		func() (step.Result, error) { return w.Kept.KeepKeys(ctx, secret, mustExist, fill) },
		func() (step.Result, error) { return w.PinImage(ctx, image) },
	)
}

// PinnedImage returns the image for a spec that names none. That is the last image that came up, because a newer
// image may migrate the data with no way back. The Secret of keys names it, since that lasts as long as the data.
func (w Workload) PinnedImage(ctx context.Context, defaultImage string) (string, error) {
	if defaultImage == "" {
		return "", nil
	}
	keys := w.names.KeysSecret()
	_, err := w.Kept.Client.Get(ctx, kube.SecretRef(keys), keys)
	if pinned := keys.Annotations[v1alpha1.AnnotationImage]; pinned != "" || err != nil {
		return pinned, err
	}
	var deployment appsv1.Deployment
	found, err := w.Kept.Client.Get(ctx, w.names.Ref("Deployment"), &deployment)
	if !found || !w.Kept.Owns(&deployment) {
		return defaultImage, err
	}
	return deployment.Spec.Template.Spec.Containers[0].Image, nil
}

// PinImage sets the image that PinnedImage returns.
func (w Workload) PinImage(ctx context.Context, image string) (step.Result, error) {
	return kube.RetryStep(func() (step.Result, error) {
		secret := w.keysPinning(image)
		live, err := w.Kept.Live(ctx, secret)
		if live == nil || !w.Kept.Owns(live) || object.Deleting(live) {
			return step.Result{}, err
		}
		_, result, err := w.Kept.Converge(ctx, kube.Policy{}, secret, live)
		return result, err
	})
}

func (w Workload) keysPinning(image string) *corev1.Secret {
	secret := w.names.KeysSecret()
	if image != "" {
		secret.Annotations = map[string]string{v1alpha1.AnnotationImage: image}
	}
	return secret
}

// KeepVolume is kube.Owned.Keep for a claim. The claim also grows to the size that storage asks for, and gains the
// annotations that it lacks.
func (w Workload) KeepVolume(
	ctx context.Context, wanted *corev1.PersistentVolumeClaim, storage *v1alpha1.Storage, mustExist bool,
) (step.Result, error) {
	return kube.RetryStep(func() (step.Result, error) {
		claim := wanted.DeepCopy()
		claim.Finalizers = []string{v1alpha1.FinalizerData}
		result, err := w.Kept.Keep(ctx, claim, mustExist)
		if err != nil {
			return result, err
		}
		before := claim.DeepCopy()
		for key, value := range wanted.Annotations {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, key, cmp.Or(claim.Annotations[key], value))
		}
		if err := resize(claim, storage); err != nil || equality.Semantic.DeepEqual(before, claim) {
			return result, err
		}
		updated, err := w.Kept.Update(ctx, claim)
		result.Add(updated)
		return result, err
	})
}

func resize(claim *corev1.PersistentVolumeClaim, storage *v1alpha1.Storage) error {
	class, size := *cmp.Or(claim.Spec.StorageClassName, new("")), claim.Spec.Resources.Requests.Storage()
	switch {
	case storage == nil:
	case storage.StorageClassName != "" && storage.StorageClassName != class:
		return step.Permanent("InvalidSpec", "spec.storage.storageClassName cannot change, "+
			"as the volume exists with the class %q: change it back", class)
	case storage.Size == nil:
	case storage.Size.Cmp(*size) < 0:
		return step.Permanent("InvalidSpec",
			"spec.storage.size cannot shrink below the volume's %s: change it back", size)
	default:
		claim.Spec.Resources.Requests[corev1.ResourceStorage] = *storage.Size
	}
	return nil
}
