package object

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"pawl.dev/pawl/api/v1alpha1"
)

// keptConfirmations is twice what status.held can list, so that a new confirmation leaves the last one standing.
const keptConfirmations = 2 * v1alpha1.MaxHeld

// HoldsData reports whether deleting an object of the kind can destroy data. Pawl's own kinds leave an archive.
func HoldsData(kind schema.GroupKind) bool {
	switch kind.Group {
	case "":
		return slices.Contains([]string{"PersistentVolumeClaim", "PersistentVolume", "Namespace"}, kind.Kind)
	case v1alpha1.GroupVersion.Group, "apiregistration.k8s.io":
		return false
	}
	// That leaves out CRDs too. Other projects also have groups that end in k8s.io, such as that of VolumeSnapshots.
	return !scheme.Scheme.IsGroupRegistered(kind.Group)
}

// IsConfirmed reports whether a person has let the held action with this id go ahead.
func IsConfirmed(obj metav1.Object, id string) bool { return slices.Contains(confirmations(obj), id) }

// Confirm lets held actions go ahead. It takes a replay to start the run.
func Confirm(obj metav1.Object, held []v1alpha1.HeldAction) {
	ids := confirmations(obj)
	for _, action := range held {
		if !slices.Contains(ids, action.ID) {
			ids = append(ids, action.ID)
		}
	}
	value := strings.Join(ids[max(0, len(ids)-keptConfirmations):], " ")
	obj.SetAnnotations(with(obj.GetAnnotations(), map[string]string{v1alpha1.AnnotationConfirmed: value}))
}

func confirmations(obj metav1.Object) []string {
	return strings.Fields(obj.GetAnnotations()[v1alpha1.AnnotationConfirmed])
}
