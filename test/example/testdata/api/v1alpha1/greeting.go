package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Greeting keeps a ConfigMap of its own name, which greets the person that another ConfigMap names.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=pawl
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
type Greeting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says whom to greet.
	Spec GreetingSpec `json:"spec"`

	// Status is what Pawl last saw.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status RunStatus `json:"status,omitzero"`
}

// GreetingSpec says whom to greet.
type GreetingSpec struct {
	RunSpec `json:",inline"`

	// From names a ConfigMap in the same namespace. Its key name holds the person's name.
	// +kubebuilder:validation:MinLength=1
	From string `json:"from"`
}

// GreetingList is a list of Greetings.
// +kubebuilder:object:root=true
type GreetingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Greeting `json:"items"`
}

// GetRunSpec implements Object.
func (g *Greeting) GetRunSpec() RunSpec { return g.Spec.RunSpec }

// GetRunStatus implements Object.
func (g *Greeting) GetRunStatus() *RunStatus { return &g.Status }

func init() { register(&Greeting{}, &GreetingList{}) }
