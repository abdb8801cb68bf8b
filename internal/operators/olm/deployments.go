package olm

import (
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/internal/core/text"
)

// annotationCertificate restarts the pods at a renewal, since not every operator reads its certificate again.
const annotationCertificate = "pawl.dev/webhook-certificate"

// certificateMount is a folder where operators look for their certificate. No mount has the authority's key.
type certificateMount struct {
	volume, folder string
	items          []corev1.KeyToPath
}

var certificateMounts = []certificateMount{
	{"webhook-cert", "/tmp/k8s-webhook-server/serving-certs", []corev1.KeyToPath{
		{Key: keyCertificate, Path: "tls.crt"}, {Key: keyPrivate, Path: "tls.key"},
		{Key: keyAuthority, Path: "ca.crt"}}},
	{"apiservice-cert", "/apiserver.local.config/certificates", []corev1.KeyToPath{
		{Key: keyCertificate, Path: "apiserver.crt"}, {Key: keyPrivate, Path: "apiserver.key"}}},
}

func (r *rendering) deployments() []runtime.Object {
	var objects []runtime.Object
	for _, d := range r.strategy().DeploymentSpecs {
		made := &appsv1.Deployment{TypeMeta: typed("apps/v1", "Deployment"), ObjectMeta: r.meta(d.Name)}
		d.Spec.DeepCopyInto(&made.Spec)
		made.Labels, made.Spec.RevisionHistoryLimit = d.Label, new(int32(1))
		pod := &made.Spec.Template
		pod.Labels = r.labelled(pod.Labels)
		pod.Annotations = labels.Merge(r.csv.Metadata.Annotations, pod.Annotations)
		pod.Annotations["olm.operatorNamespace"] = r.namespace
		pod.Annotations["olm.targetNamespaces"] = strings.Join(r.targets, ",")
		configure(&pod.Spec, r.config)
		r.addConditionName(&pod.Spec)
		if len(r.webhooksOf(d.Name)) > 0 {
			pod.Annotations[annotationCertificate] = text.Hash(string(r.certificate.Data[keyCertificate]))
			for _, mount := range certificateMounts {
				mount.addTo(&pod.Spec, CertificateSecret(r.Package))
			}
		}
		objects = append(objects, made)
	}
	return objects
}

// addTo replaces any volume that the bundle mounts in the same folder. That is often cert-manager's Secret, and the pod
// would never start without it.
func (m certificateMount) addTo(pod *corev1.PodSpec, secret string) {
	inPlace := func(mount corev1.VolumeMount) bool {
		return strings.HasPrefix(path.Clean(mount.MountPath)+"/", m.folder+"/")
	}
	occupants := map[string]bool{}
	for i := range pod.Containers {
		container := &pod.Containers[i]
		for _, mount := range container.VolumeMounts {
			occupants[mount.Name] = occupants[mount.Name] || inPlace(mount)
		}
		container.VolumeMounts = append(slices.DeleteFunc(container.VolumeMounts, inPlace),
			corev1.VolumeMount{Name: m.volume, MountPath: m.folder, ReadOnly: true})
	}
	replaced := map[string]bool{}
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(volume corev1.Volume) bool {
		replaced[volume.Name] = volume.Name == m.volume || occupants[volume.Name] && volume.Secret != nil
		return replaced[volume.Name]
	})
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: m.volume, VolumeSource: corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: secret, Items: m.items},
	}})
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for i, mount := range container.VolumeMounts {
			if replaced[mount.Name] {
				container.VolumeMounts[i].Name = m.volume
			}
		}
	}
}
