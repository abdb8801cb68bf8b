package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Bundle gathers CA certificates, and keeps them in a ConfigMap or Secret of its own name in many namespaces.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 200`,message="shorten metadata.name to 200 characters"
// +kubebuilder:printcolumn:name="Certificates",type=integer,JSONPath=`.status.certificates`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.earliestExpiry`
// +kubebuilder:printcolumn:name="Namespaces",type=integer,JSONPath=`.status.namespaces`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Bundle struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the desired state.
	Spec BundleSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status BundleStatus `json:"status,omitzero"`
}

// BundleSpec is the desired state of a Bundle.
type BundleSpec struct {
	RunSpec      `json:",inline"`
	CopyPolicies `json:",inline"`

	// Sources hold the certificates.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule=`self.filter(s, has(s.useDefaultCAs)).size() <= 1`,message="useDefaultCAs may be given only once"
	Sources []BundleSource `json:"sources"`

	// Target says where the certificates go. Without it, they are only checked and counted.
	// +optional
	Target BundleTarget `json:"target,omitzero"`

	// FilterExpiredCertificates drops each certificate when it expires. Defaults to Pawl's flag of that name.
	// +optional
	FilterExpiredCertificates *bool `json:"filterExpiredCertificates,omitempty"`

	// FilterNonCACerts leaves out certificates that are not a CA's. Defaults to Pawl's flag of that name.
	// +optional
	FilterNonCACerts *bool `json:"filterNonCACerts,omitempty"`

	// KeepRemovedFor is how long a certificate stays trusted after it is removed from the sources, as a Go duration. By
	// default it is dropped at once, so that a revocation takes effect.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && !self.matches('[0-9]{7}h') && duration(self) >= duration('0s')`,message="must be a duration in h, m or s, such as 30m or 24h (for 7 days write 168h)"
	// +optional
	KeepRemovedFor string `json:"keepRemovedFor,omitempty"`
}

// BundleSource is one place that holds certificates.
// +kubebuilder:validation:XValidation:rule=`[has(self.configMap), has(self.secret), has(self.inLine), has(self.useDefaultCAs)].exists_one(set, set)`,message="set exactly one of configMap, secret, inLine and useDefaultCAs"
type BundleSource struct {
	// ConfigMap reads ConfigMaps in the namespace of Bundle sources.
	// +optional
	ConfigMap *BundleSourceObjects `json:"configMap,omitempty"`

	// Secret reads Secrets in the namespace of Bundle sources.
	// +optional
	Secret *BundleSourceObjects `json:"secret,omitempty"`

	// InLine holds certificates as PEM.
	// +kubebuilder:validation:MaxLength=1048576
	// +optional
	InLine *string `json:"inLine,omitempty"`

	// UseDefaultCAs adds the public roots: those of Pawl's --default-package-location, or else of the worker's system.
	// +optional
	UseDefaultCAs *bool `json:"useDefaultCAs,omitempty"`
}

// BundleSourceObjects picks keys of ConfigMaps or Secrets.
// +kubebuilder:validation:XValidation:rule=`has(self.name) != has(self.selector)`,message="set either name or selector"
// +kubebuilder:validation:XValidation:rule=`has(self.key) != (has(self.includeAllKeys) && self.includeAllKeys)`,message="set either key or includeAllKeys"
type BundleSourceObjects struct {
	// Name of one object, which must exist.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +optional
	Name string `json:"name,omitempty"`

	// Selector picks any number of objects by their labels.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// Key holds the certificates. Every object must have it.
	// +optional
	Key DataKey `json:"key,omitempty"`

	// IncludeAllKeys reads every key. It is refused for a Secret of the type kubernetes.io/tls.
	// +optional
	IncludeAllKeys bool `json:"includeAllKeys,omitempty"`
}

// DataKey is a key of a ConfigMap or Secret.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$`
type DataKey string

// BundleTarget says where a Bundle's certificates go.
// +kubebuilder:validation:XValidation:rule=`!has(self.additionalFormats) || has(self.configMap) || has(self.secret)`,message="additionalFormats needs configMap or secret"
// +kubebuilder:validation:XValidation:rule=`!self.?additionalFormats.jks.hasValue() || ((!has(self.configMap) || self.configMap.key != self.additionalFormats.jks.key) && (!has(self.secret) || self.secret.key != self.additionalFormats.jks.key))`,message="jks needs a key of its own"
// +kubebuilder:validation:XValidation:rule=`!self.?additionalFormats.pkcs12.hasValue() || ((!has(self.configMap) || self.configMap.key != self.additionalFormats.pkcs12.key) && (!has(self.secret) || self.secret.key != self.additionalFormats.pkcs12.key) && (!has(self.additionalFormats.jks) || self.additionalFormats.jks.key != self.additionalFormats.pkcs12.key))`,message="pkcs12 needs a key of its own"
type BundleTarget struct {
	// ConfigMap writes the certificates to a ConfigMap.
	// +optional
	ConfigMap *BundleTargetObject `json:"configMap,omitempty"`

	// Secret writes the certificates to a Secret.
	// +optional
	Secret *BundleTargetObject `json:"secret,omitempty"`

	// AdditionalFormats adds trust stores beside the PEM.
	// +optional
	AdditionalFormats *BundleFormats `json:"additionalFormats,omitempty"`

	// NamespaceSelector picks the namespaces. Without it, every namespace is picked.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// BundleTargetObject describes the ConfigMap or Secret in each namespace.
type BundleTargetObject struct {
	// Key holds the PEM.
	Key DataKey `json:"key"`

	// Metadata is added to the object.
	// +optional
	Metadata *ExtraMetadata `json:"metadata,omitempty"`
}

// ExtraMetadata is added to an object that Pawl makes. Keys that begin with pawl.dev/ are refused.
type ExtraMetadata struct {
	// Labels to add.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations to add.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// BundleFormats are the trust stores that a target may hold beside the PEM.
type BundleFormats struct {
	// JKS adds a Java key store.
	// +optional
	JKS *JKSFormat `json:"jks,omitempty"`

	// PKCS12 adds a PKCS#12 trust store.
	// +optional
	PKCS12 *PKCS12Format `json:"pkcs12,omitempty"`
}

// JKSFormat describes a Java key store.
type JKSFormat struct {
	// Key holds the store.
	Key DataKey `json:"key"`

	// Password of the store. Defaults to changeit.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Password string `json:"password,omitempty"`
}

// PKCS12Format describes a PKCS#12 trust store.
type PKCS12Format struct {
	// Key holds the store.
	Key DataKey `json:"key"`

	// Password of the store. Without one it is neither encrypted nor signed, whatever the profile.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Password string `json:"password,omitempty"`

	// Profile chooses the algorithms. Defaults to Modern2023. Java before 8u301 and 11.0.12 needs a legacy profile.
	// +kubebuilder:validation:Enum=LegacyRC2;LegacyDES;Modern2023
	// +optional
	Profile string `json:"profile,omitempty"`
}

// BundleStatus is the observed state of a Bundle.
type BundleStatus struct {
	RunStatus         `json:",inline"`
	ReplicationStatus `json:",inline"`
	BundleContent     `json:",inline"`
}

// BundleContent describes the last bundle that could be built.
type BundleContent struct {
	// Certificates is how many certificates the bundle holds.
	// +optional
	Certificates int32 `json:"certificates,omitempty"`

	// EarliestExpiry is when the first certificate expires.
	// +optional
	EarliestExpiry *metav1.Time `json:"earliestExpiry,omitempty"`

	// EarliestOwnExpiry is when the first certificate expires that is neither a public root nor a kept one.
	// +optional
	EarliestOwnExpiry *metav1.Time `json:"earliestOwnExpiry,omitempty"`

	// KeptCertificates is how many certificates were removed from the sources, and stay for spec.keepRemovedFor.
	// +optional
	KeptCertificates int32 `json:"keptCertificates,omitempty"`

	// ExpiredCertificates is how many were left out because they have expired.
	// +optional
	ExpiredCertificates int32 `json:"expiredCertificates,omitempty"`

	// NonCACertificates is how many were left out because they are not a CA's.
	// +optional
	NonCACertificates int32 `json:"nonCACertificates,omitempty"`

	// NextChange is when a certificate is next due to be dropped.
	// +optional
	NextChange *metav1.Time `json:"nextChange,omitempty"`

	// DefaultCAVersion is the version of the public roots, if the Bundle uses them.
	// +optional
	DefaultCAVersion string `json:"defaultCAVersion,omitempty"`
}

// BundleList is a list of Bundles.
// +kubebuilder:object:root=true
type BundleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Bundle `json:"items"`
}

// GetRunSpec implements Object.
func (b *Bundle) GetRunSpec() RunSpec { return b.Spec.RunSpec }

// GetRunStatus implements Object.
func (b *Bundle) GetRunStatus() *RunStatus { return &b.Status.RunStatus }

// GetReplicationStatus implements Replicator.
func (b *Bundle) GetReplicationStatus() *ReplicationStatus { return &b.Status.ReplicationStatus }

func init() { register(&Bundle{}, &BundleList{}) }
