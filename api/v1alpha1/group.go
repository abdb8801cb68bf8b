// Package v1alpha1 holds the types of the API group pawl.dev.
// The CRDs and deep copies are generated from them by `make generate`.
//
// +kubebuilder:object:generate=true
// +groupName=pawl.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "pawl.dev", Version: "v1alpha1"}

// knownTypes is filled by the file of each kind.
var knownTypes []runtime.Object

func register(kind, list runtime.Object) { knownTypes = append(knownTypes, kind, list) }

// AddToScheme registers every kind of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, knownTypes...)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
