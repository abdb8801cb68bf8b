package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

var everyAddress = regexp.MustCompile(`(^|[^\d.])0\.0\.0\.0($|[^\d./])`)

// sandbox is where a pod's mounts and addresses are on this machine.
type sandbox struct {
	*node
	pod *corev1.Pod
	// folders maps a mount path to its folder here.
	folders map[string]string
}

// mount lays out the pod's volumes. It fails, as the kubelet does, while one of them does not exist.
func (n *node) mount(ctx context.Context, pod *corev1.Pod) (sandbox, error) {
	s := sandbox{node: n, pod: pod, folders: map[string]string{}}
	files := map[string][]byte{}
	if err := os.MkdirAll(n.podDir(pod), 0o700); err != nil {
		return s, err
	}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		folder, content, err := s.source(ctx, volume)
		if err == nil {
			err = os.MkdirAll(folder, 0o700)
		}
		if err != nil {
			return s, err
		}
		s.folders[mount.MountPath] = folder
		for key, value := range content {
			files[filepath.Join(folder, key)] = value
		}
	}
	for file, content := range files {
		if err := os.WriteFile(file, []byte(s.mapped(string(content))), 0o600); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (n *node) podDir(pod *corev1.Pod) string { return filepath.Join(n.Data, "pods", string(pod.UID)) }

func (s sandbox) source(ctx context.Context, volume corev1.Volume) (folder string, files map[string][]byte, err error) {
	api, namespace := s.api.CoreV1(), s.pod.Namespace
	folder, files = filepath.Join(s.podDir(s.pod), volume.Name), map[string][]byte{}
	switch {
	case volume.EmptyDir != nil:
		return folder, nil, nil
	case volume.Secret != nil:
		secret, err := api.Secrets(namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
		return folder, secret.Data, err
	case volume.ConfigMap != nil:
		configMap, err := api.ConfigMaps(namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
		for key, value := range configMap.Data {
			files[key] = []byte(value)
		}
		return folder, files, err
	case volume.PersistentVolumeClaim != nil:
		claim, err := api.PersistentVolumeClaims(namespace).
			Get(ctx, volume.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		return s.volumeDir(claim.UID), nil, err
	}
	return "", nil, fmt.Errorf("the stand-in cannot mount the volume %s", volume.Name)
}

// mapped returns text with the pod's paths and the cluster's addresses replaced by those on this machine.
func (s sandbox) mapped(text string) string {
	text = everyAddress.ReplaceAllString(text, "${1}"+s.podIP(s.pod)+"${2}")
	text = serviceName.ReplaceAllStringFunc(text, s.serviceIP)
	// A database's Service is named without its namespace.
	services, _ := s.services.Services(s.pod.Namespace).List(labels.Everything()) // A cache in memory cannot fail.
	for _, service := range services {
		if service.Annotations[Target] != "" {
			text = regexp.MustCompile(`\b`+service.Name+`\b`).ReplaceAllString(text, s.serviceIP(hostOf(service)))
		}
	}
	mountPaths := slices.Collect(maps.Keys(s.folders))
	for i, mountPath := range mountPaths {
		mountPaths[i] = regexp.QuoteMeta(mountPath)
	}
	paths := regexp.MustCompile(`(^|[\s"':=])(` + strings.Join(mountPaths, "|") + `)($|[/\s"'])`)
	return paths.ReplaceAllStringFunc(text, func(match string) string {
		parts := paths.FindStringSubmatch(match)
		return parts[1] + s.folders[parts[2]] + parts[3]
	})
}

func (s sandbox) environment(ctx context.Context) ([]string, error) {
	env := []string{
		"POD_IP=" + s.podIP(s.pod),
		"PYTHONPATH=" + s.pythonPath(),
		"PYTHONUNBUFFERED=1",
		"LANG=C.UTF-8",
		"TMPDIR=" + s.folders["/tmp"],
	}
	for _, variable := range s.pod.Spec.Containers[0].Env {
		value, err := s.valueOf(ctx, variable)
		if err != nil {
			return nil, err
		}
		env = append(env, variable.Name+"="+s.mapped(value))
	}
	return env, nil
}

func (s sandbox) valueOf(ctx context.Context, variable corev1.EnvVar) (string, error) {
	switch from, api := variable.ValueFrom, s.api.CoreV1(); {
	case from == nil:
		return variable.Value, nil
	case from.SecretKeyRef != nil:
		secret, err := api.Secrets(s.pod.Namespace).Get(ctx, from.SecretKeyRef.Name, metav1.GetOptions{})
		return string(secret.Data[from.SecretKeyRef.Key]), err
	case from.ConfigMapKeyRef != nil:
		configMap, err := api.ConfigMaps(s.pod.Namespace).Get(ctx, from.ConfigMapKeyRef.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) && ptr.Deref(from.ConfigMapKeyRef.Optional, false) {
			return "", nil
		}
		return configMap.Data[from.ConfigMapKeyRef.Key], err
	}
	return "", errors.New("the stand-in takes a variable only from a Secret or ConfigMap")
}
