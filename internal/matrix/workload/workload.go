// Package workload builds the Kubernetes objects that run one process: a homeserver or a bridge.
package workload

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

const (
	// dataDir is where the volume is mounted, and where the process starts.
	dataDir  = "/data"
	portName = "http"
)

// Names finds the objects of one workload, most of which share its name.
type Names struct {
	Namespace, Name string
	// App is the program, as in "synapse".
	App string
	// Claim is the volume's name, if that is not the workload's.
	Claim string
}

// Meta returns the metadata of an object whose name is the workload's with a suffix.
func (n Names) Meta(suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: n.Namespace, Name: n.Name + suffix,
		Labels: map[string]string{"app.kubernetes.io/name": n.App, v1alpha1.LabelWorkload: n.Name},
	}
}

// Selector matches the workload's pods, and all else that was made for it.
func (n Names) Selector() map[string]string { return n.Meta("").Labels }

// Ref names the workload's object of a kind.
func (n Names) Ref(kind string) object.Ref {
	return object.Ref{Kind: kind, Namespace: n.Namespace, Name: n.Name}
}

// URL is the address of its Service. It leaves the cluster's domain to the resolver's search path.
func (n Names) URL(port int32) string {
	return fmt.Sprintf("http://%s.%s.svc:%d", n.Name, n.Namespace, port)
}

// Service routes port to the workload's pod, whichever port that listens on.
func (n Names) Service(port int32, more ...Port) *corev1.Service {
	service := &corev1.Service{ObjectMeta: n.Meta(""), Spec: corev1.ServiceSpec{
		Selector: n.Selector(),
		Ports:    []corev1.ServicePort{{Name: portName, Port: port, TargetPort: intstr.FromString(portName)}},
	}}
	for _, other := range more {
		if other.InService != 0 {
			service.Spec.Ports = append(service.Spec.Ports,
				corev1.ServicePort{Name: other.Name, Port: other.InService, TargetPort: intstr.FromString(other.Name)})
		}
	}
	return service
}

// ServiceAccount has no rights, and its token is not mounted.
func (n Names) ServiceAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: n.Meta(""), AutomountServiceAccountToken: new(false)}
}

// AnyUIDBinding lets the pod choose its user on OpenShift.
func (n Names) AnyUIDBinding() *rbacv1.RoleBinding {
	const anyUID = "system:openshift:scc:anyuid"
	return &rbacv1.RoleBinding{
		ObjectMeta: n.Meta("-anyuid"),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: anyUID},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: n.Namespace, Name: n.Name}},
	}
}

// KeysSecret holds the keys and tokens that are generated once.
func (n Names) KeysSecret() *corev1.Secret { return &corev1.Secret{ObjectMeta: n.Meta("-keys")} }

// Volume is the claim that is mounted at dataDir. Storage may be nil.
func (n Names) Volume(storage *v1alpha1.Storage) *corev1.PersistentVolumeClaim {
	requests := corev1.ResourceList{corev1.ResourceStorage: Size(storage)}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: n.Meta(""), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: requests},
	}}
	claim.Name = cmp.Or(n.Claim, n.Name)
	if storage != nil && storage.StorageClassName != "" {
		claim.Spec.StorageClassName = &storage.StorageClassName
	}
	return claim
}

// Size returns the size that storage asks for, or the default. It is rounded as the API server rounds a claim's size.
func Size(storage *v1alpha1.Storage) resource.Quantity {
	size := cmp.Or(cmp.Or(storage, &v1alpha1.Storage{}).Size, new(resource.MustParse("5Gi"))).DeepCopy()
	size.RoundUp(resource.Milli)
	return size
}

// OnVolume maps a path from a user's config into the volume, because a file anywhere else would not survive the pod.
func OnVolume(file string) string {
	if IsOnVolume(file) {
		return absolute(file)
	}
	return path.Join(dataDir, path.Base(absolute(file)))
}

// IsOnVolume reports whether a path leads into the volume.
func IsOnVolume(file string) bool { return strings.HasPrefix(absolute(file)+"/", dataDir+"/") }

// absolute resolves a path against the process's working directory.
func absolute(file string) string {
	if path.IsAbs(file) {
		return path.Clean(file)
	}
	return path.Join(dataDir, file)
}

// Former is the synapse-operator object that a Synapse or bridge replaces. Everything made for it has its name.
type Former struct{ object.Ref }

// FormerOf returns nil unless the policy asks to adopt.
func FormerOf(ref object.Ref, policy v1alpha1.CreationPolicy) *Former {
	if policy != v1alpha1.CreationPolicyAdopt {
		return nil
	}
	return &Former{ref}
}

// PodLabels select its pods.
func (f *Former) PodLabels() map[string]string { return map[string]string{f.label(): f.Name} }

func (f *Former) label() string { return strings.ToLower(f.Kind) + "_cr" }

// Made reports whether synapse-operator made obj for f. The selector of a Deployment or a Service shows that even after
// the owner reference is gone.
func (f *Former) Made(obj *unstructured.Unstructured) bool {
	if f == nil || obj.GetName() != f.Name || object.OwnerOf(obj) != "" {
		return false
	}
	ofService, _, _ := unstructured.NestedString(obj.Object, "spec", "selector", f.label())
	ofDeployment, _, _ := unstructured.NestedString(obj.Object, "spec", "selector", "matchLabels", f.label())
	owners := obj.GetOwnerReferences()
	i := slices.IndexFunc(owners, object.OwnedByGroup(object.GroupSynapseOperator))
	isOwned := i >= 0 && owners[i].Kind == f.Kind && owners[i].Name == f.Name
	return ofService == f.Name || ofDeployment == f.Name || isOwned
}
