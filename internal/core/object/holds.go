package object

import (
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

// Hold is a reason for Pawl to leave an object alone until a person acts. It is "" when there is none.
type Hold string

// The holds. Each is also the reason of the object's Ready condition.
const (
	Cancelled    Hold = "Cancelled"
	Suspended    Hold = "Suspended"
	Protected    Hold = "DeletionProtected"
	TeardownHeld Hold = "TeardownHeld"
)

// RecordLost stops an object like a hold, but only a pass can detect it: HoldOn never returns it.
const RecordLost Hold = "RecordLost"

// IsHold reports whether the reason of a condition is a hold that HoldOn can return.
func IsHold(reason string) bool {
	return slices.Contains([]Hold{Cancelled, Suspended, Protected, TeardownHeld}, Hold(reason))
}

// StopsOnlyTeardown reports whether a deleted object may go on with its usual work under the hold.
func (h Hold) StopsOnlyTeardown() bool { return h == Protected || h == TeardownHeld }

// HoldOn returns what keeps Pawl from working on obj, and a sentence on how to lift it.
func HoldOn(obj v1alpha1.Object, ref Ref, protectByDefault bool) (Hold, string) {
	work, recovery := "Nothing is done", ""
	if Deleting(obj) {
		work, recovery = "The teardown is held back", ". "+IfMistaken(ref)
	}
	switch {
	case obj.GetAnnotations()[v1alpha1.AnnotationCancelled] == cancellationOf(obj):
		return Cancelled, fmt.Sprintf("Cancelled by request. %s until the spec changes or you run `pawl replay %s`%s",
			work, ref.Arguments(), recovery)
	case obj.GetRunSpec().Suspend:
		return Suspended, work + " while spec.suspend is true" + recovery
	case Deleting(obj):
		if cause, annotation := Protection(obj, protectByDefault); cause != "" {
			return Protected, fmt.Sprintf("%s by %s. %s. To go ahead: `kubectl annotate --overwrite %s %s=false`",
				work, cause, IfMistaken(ref), ref.Arguments(), annotation)
		}
		if IsTeardownHeld(obj) {
			return TeardownHeld, fmt.Sprintf("%s, because more objects were deleted than --teardown-limit allows. "+
				"%s. To go ahead: `pawl confirm %s`", work, IfMistaken(ref), ref.Arguments())
		}
	}
	return "", ""
}

// IfMistaken returns the sentence that says how to undo a deletion.
func IfMistaken(ref Ref) string {
	return "If the deletion was a mistake: `pawl restore " + ref.Arguments() + "`"
}

// HowToRestore returns the sentence that says how to bring back an object that is gone.
func HowToRestore(ref Ref) string {
	if ref.Kind == AutomationRun.Name {
		return "The next run for its object takes over what it made"
	}
	return "`pawl restore " + ref.Arguments() + "` brings it back"
}

// Cancel annotates obj so that it stays stopped.
func Cancel(obj metav1.Object) { annotate(obj, v1alpha1.AnnotationCancelled, cancellationOf(obj)) }

// cancellationOf returns the value of the cancel annotation that stops obj as it is now.
// A new spec and a deletion both raise the generation, so either ends the cancellation.
func cancellationOf(obj metav1.Object) string {
	return fmt.Sprintf("%s/%d", obj.GetUID(), obj.GetGeneration())
}

// Protection returns what protects obj from a teardown, and the annotation that would lift the protection. A value that
// is not a boolean protects, so that a typo deletes nothing.
func Protection(obj metav1.Object, byDefault bool) (cause, annotation string) {
	keys := []string{v1alpha1.AnnotationProtectedDelete, v1alpha1.AnnotationLieutenantProtectedDelete}
	for _, annotation := range keys {
		value, isSet := obj.GetAnnotations()[annotation]
		if !isSet {
			continue
		}
		if protected, err := strconv.ParseBool(value); protected || err != nil {
			return "the annotation " + annotation, annotation
		}
		byDefault = false
	}
	if byDefault {
		return "the setting --protect-by-default", v1alpha1.AnnotationProtectedDelete
	}
	return "", ""
}

// KeepProtection gives obj the annotation that protected its earlier version, unless obj has one of its own.
func KeepProtection(obj, earlier metav1.Object) {
	cause, annotation := Protection(earlier, false)
	// The default makes a difference only if obj has neither annotation.
	withoutDefault, _ := Protection(obj, false)
	withDefault, _ := Protection(obj, true)
	if cause != "" && withoutDefault != withDefault {
		annotate(obj, annotation, earlier.GetAnnotations()[annotation])
	}
}

// Deleting reports whether obj was deleted and waits for its finalizers.
func Deleting(obj metav1.Object) bool { return obj.GetDeletionTimestamp() != nil }

// Released reports whether obj was deleted and Pawl has nothing left to do for it.
func Released(obj metav1.Object) bool {
	return Deleting(obj) && !slices.Contains(obj.GetFinalizers(), v1alpha1.Finalizer)
}
