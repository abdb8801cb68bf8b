package v1alpha1

// SynapsePublic is where clients and other homeservers reach a Synapse.
// +kubebuilder:validation:XValidation:rule=`!(has(self.ingress) && has(self.httpRoute))`,message="set ingress or httpRoute, not both"
// +kubebuilder:validation:XValidation:rule=`!(has(self.ingress) || has(self.httpRoute)) || !self.url.matches('^https?://[0-9.]+(:[0-9]+)?/?$')`,message="a route needs a host name in url, not an IP address"
// +kubebuilder:validation:XValidation:rule=`!has(self.ingress) || !has(self.ingress.tlsSecretName) || self.url.startsWith('https://')`,message="ingress.tlsSecretName needs a url that begins with https://"
type SynapsePublic struct {
	// URL is the public address, such as https://matrix.example.com. It has no path.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`self.matches('^https?://[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?/?$')`,message="must be https:// or http://, a host name in lower case and an optional port, with no path, such as https://matrix.example.com"
	URL string `json:"url"`

	// Ingress makes an Ingress for the URL's host. It leads to neither the admin API nor the metrics.
	// +optional
	Ingress *SynapseIngress `json:"ingress,omitempty"`

	// HTTPRoute makes an HTTPRoute of the Gateway API, with the same paths as the Ingress.
	// +optional
	HTTPRoute *SynapseHTTPRoute `json:"httpRoute,omitempty"`
}

// SynapseIngress is what you decide about a Synapse's Ingress.
type SynapseIngress struct {
	// ClassName names an IngressClass. Without it, the cluster's default class applies.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	ClassName string `json:"className,omitempty"`

	// Annotations go on the Ingress, for its controller or for cert-manager.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule=`self.all(key, !key.startsWith('pawl.dev/'))`,message="annotations that begin with pawl.dev/ are Pawl's own"
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`

	// TLSSecretName names the Secret with the certificate. Without it, the controller uses its default certificate.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	TLSSecretName string `json:"tlsSecretName,omitempty"`
}

// SynapseHTTPRoute is what you decide about a Synapse's HTTPRoute.
type SynapseHTTPRoute struct {
	// ParentRefs name the Gateways that serve the route. They hold the certificate.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	ParentRefs []RouteParent `json:"parentRefs"`
}

// RouteParent is a parent reference of the Gateway API.
type RouteParent struct {
	// Group of the parent. The default is gateway.networking.k8s.io.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Group *string `json:"group,omitempty"`

	// Kind of the parent. The default is Gateway.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Kind string `json:"kind,omitempty"`

	// Namespace of the parent. The default is the Synapse's.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name of the parent.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// SectionName picks one listener of the parent by its name.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	SectionName string `json:"sectionName,omitempty"`

	// Port picks the parent's listeners by their port.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`
}

// WellKnownFile is a file that the host of the server name must serve.
type WellKnownFile struct {
	// URL is where clients or other homeservers ask for the file.
	URL string `json:"url"`

	// Body is the JSON to answer with.
	Body string `json:"body"`

	// Header is a header that the answer needs, so that a client in a browser may read it.
	// +optional
	Header string `json:"header,omitempty"`
}
