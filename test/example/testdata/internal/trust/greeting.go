package trust

import (
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
)

// GreetingKind is the kind Greeting.
var GreetingKind = kind.Kind{
	Kind: object.Greeting,
	Inputs: kind.WithView(func(g *v1alpha1.Greeting, view *kind.View) (in kind.Inputs) {
		in.Read(view, GreetingSource(g))
		return in
	}),
	Reads: []kind.Resource{kind.ConfigMaps},
	Owns:  []kind.Resource{kind.ConfigMaps},
}

// GreetingSource names the ConfigMap that a Greeting reads.
func GreetingSource(g *v1alpha1.Greeting) object.Ref {
	return object.Ref{Kind: "ConfigMap", Namespace: g.Namespace, Name: g.Spec.From}
}
