// Package notify works out what a Notifier has to say: which objects are in trouble, which causes they share, when a
// cause has lasted or is over, and the words of the message.
package notify

import (
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
)

// NotifierKind is the kind Notifier. The troubles of other objects are no inputs: trigger/automations/notify compares
// them with status.incidents.
var NotifierKind = kind.Kind{
	Kind: object.Notifier,
	Inputs: kind.WithView(func(n *v1alpha1.Notifier, view *kind.View) (in kind.Inputs) {
		in.Read(view, ConnectionOf(n, view.Settings.SystemNamespace))
		return in
	}),
	Reads: []kind.Resource{kind.Secrets.InSystemNamespace(), kind.Namespaces},
}

// ConnectionOf names a Notifier's Secret.
func ConnectionOf(n *v1alpha1.Notifier, systemNamespace string) object.Ref {
	return object.Ref{Kind: kind.Secrets.Kind, Namespace: systemNamespace, Name: n.Spec.ConnectionRef.Name}
}
