package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// FinalizerData keeps the keys, the volume claim and the database of a Synapse or bridge until its teardown has run.
const FinalizerData = "pawl.dev/data"

// AnnotationImage is on the Secret of keys. It names the image that runs while the spec names none.
const AnnotationImage = "pawl.dev/image"

// ConditionUpgradeAvailable is True while a Synapse or bridge keeps an image that is older than Pawl's default.
const ConditionUpgradeAvailable = "UpgradeAvailable"

// LocalReference names an object in the same namespace.
type LocalReference struct {
	// Name of the object.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`

	// Namespace is optional. If it is set, it must be this object's own namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// WorkloadSpec holds the spec fields of every kind that runs a pod.
type WorkloadSpec struct {
	// Image is the container image. A generic Bridge must name one; the other kinds start with a default,
	// and keep the image that they run until you name another.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^\s]*$`
	// +optional
	Image string `json:"image,omitempty"`

	// ImagePullSecrets name the Secrets with which the image is pulled.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// Resources are the container's requests and limits.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// NodeSelector holds the labels that the pod's node must have.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Tolerations let the pod run on nodes with taints.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// Affinity says near which nodes and pods the pod runs, as in a pod's spec.
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`

	// PriorityClassName names the pod's PriorityClass.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	PriorityClassName string `json:"priorityClassName,omitempty"`
}

// DataSpec holds the spec fields of every kind that keeps data in a volume.
type DataSpec struct {
	// Storage describes the volume that is mounted at /data.
	// +optional
	Storage *Storage `json:"storage,omitempty"`

	// DeletionPolicy says what deleting this object does to its data and keys: Retain (the default) or Delete.
	// +kubebuilder:validation:XValidation:rule=`self != 'Archive'`,message="a volume cannot be archived: use Retain or Delete"
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// CreationPolicy says what happens when the volume or the Secret of keys exists and is not Pawl's: Create (the
	// default) reports a conflict, and Adopt takes it over. Adopt also replaces synapse-operator's workload of this
	// name.
	// +optional
	CreationPolicy CreationPolicy `json:"creationPolicy,omitempty"`
}

// Storage describes a ReadWriteOnce volume.
type Storage struct {
	// Size of the volume. Defaults to 5Gi. It can grow where the storage class allows that.
	// +kubebuilder:validation:XValidation:rule=`!string(self).matches('[eE][+-]?[0-9]{3}|[0-9]{31}') && quantity(string(self)).isGreaterThan(quantity('0'))`,message="must be a positive size, such as 10Gi"
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`

	// StorageClassName is the class with which the volume is created. Defaults to the cluster's default class.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	StorageClassName string `json:"storageClassName,omitempty"`
}
