package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// HTTPStep manages a resource through an HTTP API, or sends a request. If it has only look, it only reads.
// +kubebuilder:validation:XValidation:rule=`has(self.look) != has(self.send)`,message="set look to manage or read a resource, or send for a request with nothing to look for"
// +kubebuilder:validation:XValidation:rule=`has(self.look) || !has(self.create)`,message="create goes with look"
// +kubebuilder:validation:XValidation:rule=`has(self.create) || !has(self.update) && !has(self.delete)`,message="update and delete go with create"
type HTTPStep struct {
	// ConnectionRef names the Secret with the API's base URL and credentials.
	ConnectionRef ConnectionReference `json:"connectionRef"`

	// Look is the request that finds the resource. Its method defaults to GET.
	// +optional
	Look HTTPLook `json:"look,omitzero"`

	// Create is sent if look finds nothing. Its method defaults to POST.
	// +optional
	Create *HTTPRequest `json:"create,omitempty"`

	// Update is sent if the resource that look finds differs from the update's body. Its method defaults to PUT.
	// +optional
	Update *HTTPRequest `json:"update,omitempty"`

	// Delete undoes the step. Its method defaults to DELETE.
	// +optional
	Delete *HTTPRequest `json:"delete,omitempty"`

	// Send is a request with nothing to look for, such as a chat message. It is sent for each new value of the step's
	// once, or without that whenever the request changes. Its method defaults to POST.
	// +optional
	Send *HTTPRequest `json:"send,omitempty"`

	// Unchecked names fields of the bodies of create and update, such as settings.mode, that the API hides or shows in
	// a way of its own. Any other field that a write leaves unchanged is a failure.
	// +listType=set
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Unchecked []string `json:"unchecked,omitempty"`

	// Outputs are values for other steps, taken from `found` or `created`, or from the `reply` to send.
	// +kubebuilder:validation:MaxProperties=50
	// +optional
	Outputs map[string]string `json:"outputs,omitempty"`

	// Secrets are outputs that other steps may only pass on.
	// +kubebuilder:validation:MaxProperties=50
	// +optional
	Secrets map[string]string `json:"secrets,omitempty"`
}

// ConnectionReference names a Secret in Pawl's system namespace.
type ConnectionReference struct {
	// Name of the Secret. It may hold expressions, as in ${object.metadata.name}-grafana.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Name string `json:"name"`
}

// HTTPLook is a request that changes nothing.
type HTTPLook struct {
	HTTPRequest `json:",inline"`

	// Select is a CEL expression that picks `found` out of `reply`, the response body. The default is the whole body. A
	// list gives its only item. An empty list, null and the statuses 404 and 410 mean that nothing was found.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Select string `json:"select,omitempty"`

	// NotFoundWhen is a CEL condition on `code` and `reply`, for further answers that mean that nothing was found.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	NotFoundWhen string `json:"notFoundWhen,omitempty"`
}

// HTTPRequest is a request to the API of a connection.
type HTTPRequest struct {
	// Method of the request.
	// +kubebuilder:validation:Enum=GET;POST;PUT;PATCH;DELETE
	// +optional
	Method string `json:"method,omitempty"`

	// Path below the base URL. What an expression gives is escaped, and stays within one segment.
	// Only send may leave it out, for a webhook whose whole URL is in the connection.
	// +optional
	Path string `json:"path,omitempty"`

	// Query holds the parameters of the URL.
	// +optional
	Query map[string]string `json:"query,omitempty"`

	// Headers are sent beside the connection's.
	// +optional
	Headers map[string]string `json:"headers,omitempty"`

	// Body is sent as JSON, unless the header Content-Type asks for a form, XML or plain text.
	// +optional
	Body *apiextensionsv1.JSON `json:"body,omitempty"`
}
