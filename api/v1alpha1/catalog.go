package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions that a Catalog has beside the usual ones.
const (
	// ConditionServing is True while the Catalog has content for Operators to be resolved with.
	ConditionServing = "Serving"
	// ConditionStale is True while the source cannot be read, and the last good content is served.
	ConditionStale = "Stale"
)

// Catalog is a file-based catalog of operators, from which Operators are resolved.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=catalogs,scope=Cluster,categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.size() <= 63`,message="shorten metadata.name to 63 characters"
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name="Packages",type=integer,JSONPath=`.status.content.packages`
// +kubebuilder:printcolumn:name="Stale",type=string,JSONPath=`.status.conditions[?(@.type=="Stale")].status`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=`.status.content.image`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Catalog struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where the catalog comes from.
	// +kubebuilder:validation:XValidation:rule=`!has(self.pollInterval) || !has(self.source.image) || !has(self.source.image.pollIntervalMinutes)`,message="set either pollInterval or source.image.pollIntervalMinutes"
	Spec CatalogSpec `json:"spec"`

	// Status is the observed state.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status CatalogStatus `json:"status,omitzero"`
}

// CatalogSpec says where a catalog comes from.
type CatalogSpec struct {
	RunSpec `json:",inline"`

	// Source has exactly one of image, catalogSource, http and configMap.
	// +kubebuilder:validation:XValidation:rule=`[has(self.image), has(self.catalogSource), has(self.http), has(self.configMap)].exists_one(set, set)`,message="set exactly one of image, catalogSource, http and configMap"
	// +kubebuilder:validation:XValidation:rule=`!has(self.type) || (self.type == 'Image' ? has(self.image) : self.type == 'CatalogSource' ? has(self.catalogSource) : self.type == 'HTTP' ? has(self.http) : has(self.configMap))`,message="type must name the source that is set, or be left out"
	Source CatalogSource `json:"source"`

	// Priority decides between catalogs that have the same package. The higher wins.
	// +kubebuilder:default=0
	// +optional
	Priority int32 `json:"priority,omitempty"`

	// PollInterval is how often the source is read again, as in "10m". Defaults to Pawl's resync period.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]{1,5}[hms])+$') && duration(self) >= duration('1s')`,message="must be at least a second, written as in 30s, 10m or 1h30m"
	// +optional
	PollInterval *metav1.Duration `json:"pollInterval,omitempty"`

	// PullSecrets name Secrets of type kubernetes.io/dockerconfigjson in Pawl's system namespace.
	// They serve for the catalog's image and for the images of its bundles.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +optional
	PullSecrets []SystemReference `json:"pullSecrets,omitempty"`

	// CABundleRef names a ConfigMap in Pawl's system namespace. The PEM certificates in its keys are trusted beside
	// the system's, for the source and for the images of the bundles.
	// +optional
	CABundleRef *SystemReference `json:"caBundleRef,omitempty"`

	// PlainHTTP allows registries that have no TLS. A registry on loopback is always allowed.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`
}

// SystemReference names an object in Pawl's system namespace.
type SystemReference struct {
	// Name of the object.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
}

// SourceReference names an object that a catalog is read from.
type SourceReference struct {
	SystemReference `json:",inline"`

	// Namespace of the object. Defaults to Pawl's system namespace.
	// +optional
	Namespace NamespaceName `json:"namespace,omitempty"`
}

// CatalogSource is where a catalog is read from.
type CatalogSource struct {
	// Type is optional. If it is set, it must name the source that is set.
	// +kubebuilder:validation:Enum=Image;CatalogSource;HTTP;ConfigMap
	// +optional
	Type string `json:"type,omitempty"`

	// Image is a catalog image.
	// +optional
	Image *CatalogImage `json:"image,omitempty"`

	// CatalogSource names an OLM CatalogSource. Pawl pulls its spec.image with its spec.secrets.
	// +optional
	CatalogSource *SourceReference `json:"catalogSource,omitempty"`

	// HTTP is a URL that serves the whole catalog as JSON or YAML.
	// +optional
	HTTP *CatalogHTTP `json:"http,omitempty"`

	// ConfigMap names a ConfigMap whose keys are the catalog's files.
	// +optional
	ConfigMap *SourceReference `json:"configMap,omitempty"`
}

// CatalogImage is an OCI image that holds a catalog.
type CatalogImage struct {
	// Ref is the image, with a tag or a digest.
	// +kubebuilder:validation:MaxLength=1000
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[^ ]+$') && !self.contains('://')`,message="must be an image, as in registry.example.com/catalog:latest"
	Ref string `json:"ref"`

	// PollIntervalMinutes is spec.pollInterval, as a ClusterCatalog spells it.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	PollIntervalMinutes int32 `json:"pollIntervalMinutes,omitempty"`
}

// CatalogHTTP is a URL that serves a catalog.
type CatalogHTTP struct {
	// URL is fetched as it is. For catalogd it ends in /api/v1/all.
	// +kubebuilder:validation:MaxLength=2000
	// +kubebuilder:validation:XValidation:rule=`self.matches('^https?://[^/?#@ ]+([/?][^ ]*)?$')`,message="must begin with http:// or https://, and hold no user or password: those go in secretRef"
	URL string `json:"url"`

	// SecretRef names a Secret in Pawl's system namespace with the key token, or with username and password.
	// +optional
	SecretRef *SystemReference `json:"secretRef,omitempty"`
}

// CatalogStatus is the observed state of a catalog.
type CatalogStatus struct {
	RunStatus `json:",inline"`

	// Content describes what Operators are resolved with.
	// +optional
	Content *CatalogContent `json:"content,omitempty"`
}

// CatalogContent describes one revision of a catalog.
type CatalogContent struct {
	// Revision is a digest of all that matters to the resolver.
	Revision string `json:"revision"`

	// Image is the image that the content came from, by digest.
	// +optional
	Image string `json:"image,omitempty"`

	// Packages counts the packages.
	Packages int32 `json:"packages"`

	// Bundles counts the versions of all packages.
	Bundles int32 `json:"bundles"`

	// LoadedAt is when this revision was stored.
	LoadedAt metav1.Time `json:"loadedAt"`

	// Warnings say what was left out, and why.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Warnings []string `json:"warnings,omitempty"`
}

// CatalogList is a list of Catalogs.
// +kubebuilder:object:root=true
type CatalogList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Catalog `json:"items"`
}

// GetRunSpec implements Object.
func (c *Catalog) GetRunSpec() RunSpec { return c.Spec.RunSpec }

// GetRunStatus implements Object.
func (c *Catalog) GetRunStatus() *RunStatus { return &c.Status.RunStatus }

func init() { register(&Catalog{}, &CatalogList{}) }
