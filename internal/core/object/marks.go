package object

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

// The values of the label v1alpha1.LabelManaged.
const (
	ManagedAsObject = "object"
	ManagedAsCopy   = "copy"
	// ManagedAsApplied is on what a step of an Automation applies.
	ManagedAsApplied = "applied"
	ManagedAsRecord  = "record"
	ManagedAsBackup  = "backup"
	ManagedAsArchive = "archive"
)

// LabelManagedBy is Kubernetes' own label for the tool that looks after an object.
const LabelManagedBy = "app.kubernetes.io/managed-by"

// Mark declares that Pawl made obj for owner. It uses the owner's name and no owner reference:
// after a restore from backup the owner has a new UID, and the garbage collector would take obj.
func Mark(obj metav1.Object, owner Ref, managedAs string) {
	obj.SetLabels(with(obj.GetLabels(), map[string]string{v1alpha1.LabelManaged: managedAs, LabelManagedBy: "pawl"}))
	obj.SetAnnotations(with(obj.GetAnnotations(), map[string]string{v1alpha1.AnnotationOwner: owner.ID()}))
}

// OwnerOf returns the ID of the object that obj was made for, or "" if Pawl did not make it.
func OwnerOf(obj metav1.Object) string { return obj.GetAnnotations()[v1alpha1.AnnotationOwner] }

// IsArchived reports whether obj is a part of an archive, and so in no use.
func IsArchived(obj metav1.Object) bool {
	return obj.GetLabels()[v1alpha1.LabelManaged] == ManagedAsArchive
}

// UserAnnotations leaves out the annotations that repeat a spec or steer a run.
func UserAnnotations(obj metav1.Object) map[string]string {
	annotations := maps.Clone(obj.GetAnnotations())
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return key == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/")
	})
	return annotations
}

func with(base, extra map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base)
	maps.Copy(merged, extra)
	return merged
}
