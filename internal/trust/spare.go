package trust

import (
	corev1 "k8s.io/api/core/v1"
)

// SpareName returns the name of the Secret that repeats the prototype of a Bundle with keepRemovedFor.
// A kept certificate has left the sources, so the loss of one Secret must not lose it.
func SpareName(bundle string) string { return "pawl-bundle-spare." + bundle }

// LastBuilt returns the prototype, or the spare if only that still has its certificates. Either may be nil.
func LastBuilt(bundle string, prototype, spare *corev1.Secret) *corev1.Secret {
	if spare != nil && lastSelection(bundle, prototype).certificates == nil {
		return spare
	}
	return prototype
}

// Named returns the content of a prototype, as a new Secret beside it.
func Named(name string, prototype *corev1.Secret) *corev1.Secret {
	named := &corev1.Secret{Type: corev1.SecretTypeOpaque, Data: prototype.Data}
	named.Namespace, named.Name = prototype.Namespace, name
	named.Annotations = map[string]string{annotationBuiltFrom: prototype.Annotations[annotationBuiltFrom]}
	return named
}
