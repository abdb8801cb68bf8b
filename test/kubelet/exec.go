package kubelet

import (
	"context"
	"os"
	"os/exec"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// Exec stands in for `kubectl exec` on a pod in the kubeconfig's namespace. It runs this machine's program of that
// name, and gives it the folder here for each argument that is the mount path of a claim.
func Exec(ctx context.Context, options Options, podName string, line []string) error {
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: options.Kubeconfig}, &clientcmd.ConfigOverrides{})
	namespace, _, err := kubeconfig.Namespace()
	if err != nil {
		return err
	}
	config, err := kubeconfig.ClientConfig()
	if err != nil {
		return err
	}
	n := &node{Options: options}
	if n.api, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	pod, err := n.api.CoreV1().Pods(namespace).Get(ctx, podName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	folders := map[string]string{}
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			if folders[volume.Name], _, err = (sandbox{node: n, pod: pod}).source(ctx, volume); err != nil {
				return err
			}
		}
	}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		for i, word := range line {
			if word == mount.MountPath && folders[mount.Name] != "" {
				line[i] = folders[mount.Name]
			}
		}
	}
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
