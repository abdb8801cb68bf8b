package replica

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Source names the live objects that an owner reads: one by its name, or any number by their labels.
type Source struct {
	// Field is where the spec names it.
	Field     string
	Kind      schema.GroupVersionKind
	Namespace string
	Name      string
	// Selector is nil for a source with a Name. It never picks a copy, which could otherwise become its own source.
	Selector labels.Selector
}
