package kubelet

import (
	"context"
	"encoding/json"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	retryInterval = 100 * time.Millisecond
	// The kubelet's pauses begin at 10 s, and grow to 5 minutes.
	firstPause, longestPause = 2 * time.Second, 30 * time.Second
)

// podWorker runs one pod, from its binding to its deletion.
type podWorker struct {
	*node
	pod       *corev1.Pod
	container corev1.Container
	status    corev1.ContainerStatus
	// reported is the last status that was sent.
	reported string
}

// runPod ends when podCtx does. Unless the whole node is stopping, that is because the pod was deleted.
func (n *node) runPod(nodeCtx, podCtx context.Context, pod *corev1.Pod) {
	w := &podWorker{node: n, pod: pod, container: pod.Spec.Containers[0]}
	w.status = corev1.ContainerStatus{Name: w.container.Name, Image: w.container.Image}
	pods := n.api.CoreV1().Pods(pod.Namespace)
	if pod.Spec.NodeName == "" {
		binding := &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
		}
		logFailure("bind a pod", pods.Bind(podCtx, binding, metav1.CreateOptions{}))
	}
	w.keepRunning(podCtx)
	if nodeCtx.Err() != nil {
		return
	}
	logFailure("remove a pod's mounts", os.RemoveAll(n.podDir(pod)))
	err := pods.Delete(nodeCtx, pod.Name,
		metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)),
			Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
		})
	logFailure("delete a pod", client.IgnoreNotFound(err))
}

func (w *podWorker) keepRunning(ctx context.Context) {
	image, known := imageOf(w.container)
	if w.container.Image == pauseImage || w.lists(w.pod.Namespace, Idle, "true") {
		w.idle(ctx)
		return
	}
	if !known {
		w.wait(ctx, "ErrImagePull", "the stand-in does not know this image")
		<-ctx.Done()
		return
	}
	for pause := time.Duration(0); ctx.Err() == nil; {
		sandbox, err := w.mount(ctx, w.pod)
		if err != nil || w.lists(w.pod.Namespace, Hold, w.container.Name) {
			w.wait(ctx, "ContainerCreating", "")
			sleep(ctx, retryInterval)
			continue
		}
		if w.status.LastTerminationState.Terminated != nil {
			w.status.RestartCount++
		}
		ended := w.run(ctx, sandbox, image)
		w.status.LastTerminationState = corev1.ContainerState{Terminated: &ended}
		w.wait(ctx, "CrashLoopBackOff", "")
		sleep(ctx, pause)
		pause = min(max(2*pause, firstPause), longestPause)
	}
}

func (w *podWorker) wait(ctx context.Context, reason, message string) {
	w.report(ctx, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}},
		false)
}

func (w *podWorker) report(ctx context.Context, state corev1.ContainerState, ready bool) {
	w.status.State, w.status.Ready = state, ready
	status := corev1.PodStatus{
		Phase:             corev1.PodPending,
		PodIP:             w.podIP(w.pod),
		ContainerStatuses: []corev1.ContainerStatus{w.status},
	}
	if state.Running != nil || w.status.LastTerminationState.Terminated != nil {
		status.Phase = corev1.PodRunning
	}
	status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	if ready {
		status.Conditions[0].Status = corev1.ConditionTrue
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": w.pod.UID}, "status": status})
	if err == nil && string(patch) != w.reported {
		_, err = w.api.CoreV1().
			Pods(w.pod.Namespace).
			Patch(ctx, w.pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	logFailure("report a pod's status", client.IgnoreNotFound(err))
	if err == nil {
		w.reported = string(patch)
	}
}

func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
