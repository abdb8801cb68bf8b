package object

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

// Pawl's own values of v1alpha1.AnnotationTeardown end in the UID, so that they do not count for a copy or a restored object.
const teardownStarted, teardownHeld = "started/", "held/"

// MarkTeardown notes what the limit on teardowns has decided about obj.
func MarkTeardown(obj metav1.Object, admitted bool) {
	verdict := teardownHeld
	if admitted {
		verdict = teardownStarted
	}
	setTeardown(obj, verdict+string(obj.GetUID()))
}

// ConfirmTeardown exempts obj from the limit.
func ConfirmTeardown(obj metav1.Object) { setTeardown(obj, v1alpha1.TeardownConfirmed) }

// IsTeardownConfirmed reports whether a person has exempted obj.
func IsTeardownConfirmed(obj metav1.Object) bool {
	return teardownOf(obj) == v1alpha1.TeardownConfirmed
}

// IsTeardownHeld reports whether obj waits for a confirmation.
func IsTeardownHeld(obj metav1.Object) bool {
	return Deleting(obj) && !Released(obj) && teardownOf(obj) == teardownHeld+string(obj.GetUID())
}

// MayTearDown reports whether a limit has nothing more to say about obj.
func MayTearDown(obj metav1.Object, limit int) bool {
	return limit == 0 || IsTeardownConfirmed(obj) || teardownOf(obj) == teardownStarted+string(obj.GetUID())
}

// TearingDown reports whether obj is deleted, and no hold keeps its teardown back.
func TearingDown(obj v1alpha1.Object, protectByDefault bool) bool {
	hold, _ := HoldOn(obj, Ref{}, protectByDefault)
	return Deleting(obj) && hold == ""
}

func teardownOf(obj metav1.Object) string { return obj.GetAnnotations()[v1alpha1.AnnotationTeardown] }

func setTeardown(obj metav1.Object, value string) {
	obj.SetAnnotations(with(obj.GetAnnotations(), map[string]string{v1alpha1.AnnotationTeardown: value}))
}
