package kubelet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pauseImage does nothing in a real cluster either. The example operators use it.
const pauseImage = "registry.k8s.io/pause:3.10"

// idle reports a pod as ready once the Secrets that it mounts exist, and runs nothing.
func (w *podWorker) idle(ctx context.Context) {
	lacks := func(volume corev1.Volume) bool {
		if volume.Secret == nil {
			return false
		}
		_, err := w.api.CoreV1().Secrets(w.pod.Namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
		return err != nil
	}
	for w.lists(w.pod.Namespace, Hold, w.container.Name) || slices.ContainsFunc(w.pod.Spec.Volumes, lacks) {
		w.wait(ctx, "ContainerCreating", "")
		if !sleep(ctx, retryInterval) {
			return
		}
	}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	// A report that has got through is not sent again.
	for w.report(ctx, running, true); sleep(ctx, firstPause); {
		w.report(ctx, running, true)
	}
}
