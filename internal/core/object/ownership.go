package object

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
)

// The values of the label v1alpha1.LabelManaged.
const (
	ManagedAsObject = "object"
	ManagedAsCopy   = "copy"
	// ManagedAsApplied marks an object that a step of an Automation has applied.
	ManagedAsApplied = "applied"
	ManagedAsRecord  = "record"
	ManagedAsBackup  = "backup"
	ManagedAsArchive = "archive"
)

// LabelManagedBy is Kubernetes' standard label for the tool that manages an object.
const LabelManagedBy = "app.kubernetes.io/managed-by"

// Mark declares that Pawl made obj for owner. It stores the owner's name instead of an owner reference: after a restore
// from backup the owner has a new UID, and the garbage collector would delete obj.
func Mark(obj metav1.Object, owner Ref, managedAs string) {
	obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{v1alpha1.LabelManaged: managedAs, LabelManagedBy: "pawl"}))
	annotate(obj, v1alpha1.AnnotationOwner, owner.ID())
}

// OwnerOf returns the ID of the object that obj was made for, or "" if Pawl did not make it.
func OwnerOf(obj metav1.Object) string { return obj.GetAnnotations()[v1alpha1.AnnotationOwner] }

// IsArchived reports whether obj is part of an archive, and so not in use.
func IsArchived(obj metav1.Object) bool {
	return obj.GetLabels()[v1alpha1.LabelManaged] == ManagedAsArchive
}

// UserAnnotations returns the annotations of obj without Pawl's own and without kubectl's copy of the spec.
func UserAnnotations(obj metav1.Object) map[string]string {
	annotations := maps.Clone(obj.GetAnnotations())
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return key == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/")
	})
	return annotations
}

// annotate sets an annotation. It does not write to the existing map, which obj may share.
func annotate(obj metav1.Object, key, value string) {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: value}))
}

// A record has a label for each external resource that it claims. The label's value is the key of the record's entry.
const holdsPrefix = "pawl.dev/holds-"

// RecordRef names an object's record. A namespace's name has no dot, so no two objects share a record.
func RecordRef(owner Ref, systemNamespace string) Ref {
	name := "pawl-record." + strings.ReplaceAll(owner.ID(), "/", ".")
	return Ref{Kind: "ConfigMap", Namespace: systemNamespace, Name: name}
}

// HoldsLabel returns the label by which a record claims an external resource.
func HoldsLabel(outsideID string) string { return holdsPrefix + text.Hash(outsideID) }

// HoldsLabels returns every HoldsLabel of a record, or of a Secret that stores a record.
func HoldsLabels(record metav1.Object) map[string]string {
	claims := maps.Clone(record.GetLabels())
	maps.DeleteFunc(claims, func(label, _ string) bool { return !strings.HasPrefix(label, holdsPrefix) })
	return claims
}

// The API groups of operators that Pawl takes over from.
const (
	GroupLieutenant       = "syn.tools"
	GroupSynapseOperator  = "synapse.opdev.io"
	GroupCapsule          = "capsule.clastix.io"
	GroupTrustManager     = "trust.cert-manager.io"
	GroupTrustManagerNext = "trust-manager.io"
)

// OwnedByGroup returns a predicate that matches owner references into the given API groups.
func OwnedByGroup(groups ...string) func(metav1.OwnerReference) bool {
	return func(owner metav1.OwnerReference) bool {
		group, _, _ := strings.Cut(owner.APIVersion, "/")
		return slices.Contains(groups, group)
	}
}
