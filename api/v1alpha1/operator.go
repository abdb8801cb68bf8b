package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The conditions that an Operator has beside the usual ones.
const (
	// ConditionResolved is True once bundles are selected that meet the request.
	ConditionResolved = "Resolved"
	// ConditionInstalled is True once those bundles are installed and ready.
	ConditionInstalled = "Installed"
	// ConditionDeprecated is True if a catalog marks a selected bundle, its package or the channel as deprecated.
	ConditionDeprecated = "Deprecated"
)

// UpgradeConstraintPolicy says which versions may follow the installed one.
// +kubebuilder:validation:Enum=Enforce;Ignore
type UpgradeConstraintPolicy string

// The upgrade constraint policies.
const (
	UpgradeConstraintPolicyEnforce UpgradeConstraintPolicy = "Enforce"
	UpgradeConstraintPolicyIgnore  UpgradeConstraintPolicy = "Ignore"
)

// Installer says who turns a bundle into objects.
// +kubebuilder:validation:Enum=Direct;BundleDeployment
type Installer string

// The installers.
const (
	InstallerDirect           Installer = "Direct"
	InstallerBundleDeployment Installer = "BundleDeployment"
)

// The values of spec.crdUpgradeSafety and spec.crdDeletionPolicy that put stored objects at risk.
const (
	CRDUpgradeSafetyNone    = "None"
	CRDDeletionPolicyDelete = "Delete"
)

// NamespaceName is the name of a namespace.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
type NamespaceName string

// Operator asks for a package from the Catalogs to be installed, with all that it depends on.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=operators,scope=Cluster,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 63`,message="shorten metadata.name to 63 characters"
// +kubebuilder:printcolumn:name="Package",type=string,JSONPath=`.spec.packageName`
// +kubebuilder:printcolumn:name="Resolved",type=string,JSONPath=`.status.resolvedVersion`
// +kubebuilder:printcolumn:name="Installed",type=string,JSONPath=`.status.installedVersion`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Deprecated",type=string,JSONPath=`.status.conditions[?(@.type=="Deprecated")].status`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Operator struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what should be installed.
	// +kubebuilder:validation:XValidation:rule=`self.installer != 'BundleDeployment' || !has(self.watchNamespaces) || self.watchNamespaces.size() == 0`,message="RukPak ignores watchNamespaces, and gives the operator its rights in the whole cluster: leave out watchNamespaces, or use the installer Direct"
	// +kubebuilder:validation:XValidation:rule=`self.installer != 'BundleDeployment' || !has(self.config)`,message="RukPak runs an operator as its bundle has it: leave out config, or use the installer Direct"
	Spec OperatorSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status OperatorStatus `json:"status,omitzero"`
}

// OperatorSpec is what should be installed.
type OperatorSpec struct {
	RunSpec `json:",inline"`

	// PackageName is the package in the Catalogs.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message="packageName cannot change: delete this Operator and create another"
	PackageName string `json:"packageName"`

	// Version is one version or a range, as in "1.2.3", "1.2.x" or ">=1.2.0, <2.0.0". Defaults to any.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule=`self == '' || self.matches('^[ =!<>~^]*v?[0-9xX*][-0-9A-Za-z.+*=!<>~^|, ]*$')`,message="must be a version or a range, as in 1.2.3, 1.2.x or '>=1.2.0, <2.0.0'; leave it out for the newest"
	// +optional
	Version string `json:"version,omitempty"`

	// Channel limits the versions to those of one channel. Defaults to any, the package's default channel first.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9][-A-Za-z0-9._+]*)?$`
	// +optional
	Channel string `json:"channel,omitempty"`

	// UpgradeConstraintPolicy is Enforce, to follow the catalog's upgrade edges, or Ignore, to allow any version,
	// including a downgrade.
	// +kubebuilder:default=Enforce
	// +optional
	UpgradeConstraintPolicy UpgradeConstraintPolicy `json:"upgradeConstraintPolicy,omitempty"`

	// InstallNamespace is the namespace for the operator and its new dependencies. Pawl creates it if it is missing.
	// Defaults to the namespace that each bundle suggests, or else to "<package>-system".
	// +optional
	InstallNamespace NamespaceName `json:"installNamespace,omitempty"`

	// WatchNamespaces are the namespaces to serve. Defaults to all, or to the operator's own if it cannot serve all.
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +optional
	WatchNamespaces []NamespaceName `json:"watchNamespaces,omitempty"`

	// Config changes the operator's pods, as in OLM's Subscription. It does not apply to dependencies.
	// +optional
	Config *OperatorConfig `json:"config,omitempty"`

	// Installer is Direct, where Pawl applies each bundle, or BundleDeployment, where it hands each to RukPak.
	// +kubebuilder:default=Direct
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message="installer cannot change: delete this Operator and create another"
	// +optional
	Installer Installer `json:"installer,omitempty"`

	// CreationPolicy says what happens when an object of a bundle exists and is not Pawl's, as after OLM installed it:
	// Create (the default) reports a conflict, and Adopt takes it over.
	// +optional
	CreationPolicy CreationPolicy `json:"creationPolicy,omitempty"`

	// CRDUpgradeSafety is Strict, which refuses a bundle whose CRDs would harm a stored object, or None.
	// +kubebuilder:default=Strict
	// +kubebuilder:validation:Enum=Strict;None
	// +optional
	CRDUpgradeSafety string `json:"crdUpgradeSafety,omitempty"`

	// CRDDeletionPolicy is Retain or Delete. With Delete, an uninstall deletes the CRDs and all objects of their kinds.
	// +kubebuilder:default=Retain
	// +kubebuilder:validation:Enum=Retain;Delete
	// +optional
	CRDDeletionPolicy string `json:"crdDeletionPolicy,omitempty"`
}

// OperatorConfig applies to every Deployment of a bundle, and to each of its containers but the init containers.
type OperatorConfig struct {
	// Env are variables to add. Each replaces the bundle's variable of the same name.
	// +listType=atomic
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`

	// EnvFrom are sources of variables to add.
	// +listType=atomic
	// +optional
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`

	// Resources replace the bundle's requests and limits.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// NodeSelector replaces the bundle's. An empty one removes it.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitzero"`

	// Tolerations are added to the bundle's.
	// +listType=atomic
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// Affinity replaces those of the bundle's nodeAffinity, podAffinity and podAntiAffinity that it sets. An empty one
	// removes the bundle's.
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`

	// Volumes are added. Each replaces the bundle's volume of the same name.
	// +listType=atomic
	// +optional
	Volumes []corev1.Volume `json:"volumes,omitempty"`

	// VolumeMounts are added. Each replaces the bundle's mounts of the same volume, and at the same path.
	// +listType=atomic
	// +optional
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`
}

// OperatorStatus is the observed state of an operator.
type OperatorStatus struct {
	RunStatus `json:",inline"`

	// ResolvedVersion is the version that is selected. It is empty while the request cannot be met.
	// +optional
	ResolvedVersion string `json:"resolvedVersion,omitempty"`

	// ResolvedBundleResource is that version's image.
	// +optional
	ResolvedBundleResource string `json:"resolvedBundleResource,omitempty"`

	// InstalledVersion is the last version that became ready.
	// +optional
	InstalledVersion string `json:"installedVersion,omitempty"`

	// InstalledBundleResource is that version's image.
	// +optional
	InstalledBundleResource string `json:"installedBundleResource,omitempty"`

	// Bundles are the selected bundles, dependencies first. While the request cannot be met, it lists those that stay.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Bundles []SelectedBundle `json:"bundles,omitempty"`
}

// SelectedBundle refers to a bundle that an Operator needs.
type SelectedBundle struct {
	// Catalog is the Catalog that the bundle comes from.
	Catalog string `json:"catalog"`

	// Package of the bundle.
	Package string `json:"package"`

	// Version of the bundle.
	Version string `json:"version"`

	// Image of the bundle.
	Image string `json:"image"`

	// DependsOn names the packages that meet its dependencies.
	// +listType=atomic
	// +optional
	DependsOn []string `json:"dependsOn,omitempty"`

	// Note says why a lower version was chosen than the newest, and if the bundle is outside the default channel.
	// +optional
	Note string `json:"note,omitempty"`

	// InstalledVersion is the package's last version that became ready.
	// +optional
	InstalledVersion string `json:"installedVersion,omitempty"`

	// Namespace is where the package is installed.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// OperatorList is a list of Operators.
// +kubebuilder:object:root=true
type OperatorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Operator `json:"items"`
}

// GetRunSpec implements Object.
func (o *Operator) GetRunSpec() RunSpec { return o.Spec.RunSpec }

// GetRunStatus implements Object.
func (o *Operator) GetRunStatus() *RunStatus { return &o.Status.RunStatus }

func init() { register(&Operator{}, &OperatorList{}) }
