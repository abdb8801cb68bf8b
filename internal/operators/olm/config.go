package olm

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

// configure merges an Operator's config into a pod, by OLM's rules for a Subscription. config may be nil.
func configure(pod *corev1.PodSpec, config *v1alpha1.OperatorConfig) {
	if config == nil {
		return
	}
	for i := range pod.Containers {
		c, own := &pod.Containers[i], config.DeepCopy()
		c.Env = merge(c.Env, own.Env, sameVariable)
		c.EnvFrom = merge(c.EnvFrom, own.EnvFrom, identical)
		c.Resources = *cmp.Or(own.Resources, &c.Resources)
		// A config may mount one volume twice, and Kubernetes refuses two mounts at one path.
		c.VolumeMounts = append(slices.DeleteFunc(c.VolumeMounts, func(old corev1.VolumeMount) bool {
			return slices.ContainsFunc(own.VolumeMounts, func(m corev1.VolumeMount) bool {
				return m.Name == old.Name || m.MountPath == old.MountPath
			})
		}), own.VolumeMounts...)
	}
	own := config.DeepCopy()
	pod.Volumes = merge(pod.Volumes, own.Volumes, func(a, b corev1.Volume) bool { return a.Name == b.Name })
	pod.Tolerations = merge(pod.Tolerations, own.Tolerations, identical)
	if own.NodeSelector != nil {
		pod.NodeSelector = own.NodeSelector
	}
	pod.Affinity = mergeAffinity(pod.Affinity, own.Affinity)
}

// merge puts each item in the place of its like, or else at the end. A variable can refer only to those before it.
func merge[T any](list, items []T, alike func(a, b T) bool) []T {
	for _, item := range items {
		if at := slices.IndexFunc(list, func(old T) bool { return alike(old, item) }); at >= 0 {
			list[at] = item
		} else {
			list = append(list, item)
		}
	}
	return list
}

func identical[T any](a, b T) bool { return reflect.DeepEqual(a, b) }

func sameVariable(a, b corev1.EnvVar) bool { return a.Name == b.Name }

func mergeAffinity(old, asked *corev1.Affinity) *corev1.Affinity {
	if asked == nil || isEmpty(asked) {
		return override(old, asked)
	}
	old = cmp.Or(old, &corev1.Affinity{})
	return override(nil, &corev1.Affinity{
		NodeAffinity:    override(old.NodeAffinity, asked.NodeAffinity),
		PodAffinity:     override(old.PodAffinity, asked.PodAffinity),
		PodAntiAffinity: override(old.PodAntiAffinity, asked.PodAntiAffinity),
	})
}

// override keeps the old value if none is asked for, and removes it if an empty one is.
func override[T any](old, asked *T) *T {
	if asked != nil && isEmpty(asked) {
		return nil
	}
	return cmp.Or(asked, old)
}

func isEmpty[T any](value *T) bool { return reflect.ValueOf(*value).IsZero() }
