package plan

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/object"
)

// Request asks a worker for a plan.
type Request struct {
	Subjects []Subject `json:"subjects"`
}

// Subject is an object of a plan. It may be of any kind.
type Subject struct {
	// Object is as the API server would store it. For a deletion it is as it is now.
	Object *unstructured.Unstructured `json:"object"`
	// Live is what the API server has now, or nil.
	Live     *unstructured.Unstructured `json:"live,omitempty"`
	Deleting bool                       `json:"deleting,omitempty"`
}

// Ref names the object.
func (s Subject) Ref() object.Ref { return object.RefOf(s.Object) }

// IsInput reports whether an object is of one of Kubernetes' own kinds that belong in a plan, because steps read them.
func IsInput(ref object.Ref) bool {
	return ref.Kind == "Secret" || ref.Kind == "ConfigMap" || ref.Kind == object.Namespace.Name
}
