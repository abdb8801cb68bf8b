package object

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
)

// RequestReplay annotates obj so that it runs again, even if it was cancelled.
func RequestReplay(obj metav1.Object, request string) {
	annotations := labels.Merge(obj.GetAnnotations(), labels.Set{v1alpha1.AnnotationReplay: request})
	delete(annotations, v1alpha1.AnnotationCancelled)
	obj.SetAnnotations(annotations)
}

// ReplayRequest returns the latest request for a replay, as the status repeats it.
func ReplayRequest(obj metav1.Object) string {
	return text.Line(obj.GetAnnotations()[v1alpha1.AnnotationReplay], 128)
}

// runRequest begins a replay request that is not meant as a retry. Its id and the last request for a retry follow.
const runRequest = "run/"

// RequestRun is RequestReplay for a command with another purpose. The id has no space.
func RequestRun(obj metav1.Object, id string) {
	RequestReplay(obj, runRequest+id+" "+RetryRequest(obj))
}

// RetryRequest returns the latest replay that a person asked for as such. Only a new one repeats what was rejected, or
// may have happened already.
func RetryRequest(obj metav1.Object) string {
	request := obj.GetAnnotations()[v1alpha1.AnnotationReplay]
	if strings.HasPrefix(request, runRequest) {
		_, request, _ = strings.Cut(request, " ")
	}
	return text.Line(request, 128)
}

// RequestRotation annotates obj so that its tokens are replaced, in a run that starts even if it was cancelled.
func RequestRotation(obj metav1.Object, request string) {
	RequestReplay(obj, request)
	MarkRotated(obj, request)
}

// RotationRequest returns an object's latest request for a rotation. On an object that holds a token, it returns the
// request for which the token was issued.
func RotationRequest(obj metav1.Object) string {
	return text.Line(obj.GetAnnotations()[v1alpha1.AnnotationRotate], 128)
}

// MarkRotated annotates obj with the rotation request, if there is one.
func MarkRotated(obj metav1.Object, request string) {
	if request != "" {
		annotate(obj, v1alpha1.AnnotationRotate, request)
	}
}

// Pawl's values of v1alpha1.AnnotationTeardown end in the UID, so they do not apply to a copied or restored object.
const teardownStarted, teardownHeld = "started/", "held/"

// MarkTeardown records whether the teardown limit has admitted obj.
func MarkTeardown(obj metav1.Object, admitted bool) {
	verdict := teardownHeld
	if admitted {
		verdict = teardownStarted
	}
	annotate(obj, v1alpha1.AnnotationTeardown, verdict+string(obj.GetUID()))
}

// ConfirmTeardown exempts obj from the limit.
func ConfirmTeardown(obj metav1.Object) {
	annotate(obj, v1alpha1.AnnotationTeardown, v1alpha1.TeardownConfirmed)
}

// IsTeardownConfirmed reports whether a person has exempted obj.
func IsTeardownConfirmed(obj metav1.Object) bool {
	return teardownOf(obj) == v1alpha1.TeardownConfirmed
}

// IsTeardownHeld reports whether obj waits for a confirmation.
func IsTeardownHeld(obj metav1.Object) bool {
	return Deleting(obj) && !Released(obj) && teardownOf(obj) == teardownHeld+string(obj.GetUID())
}

// MayTearDown reports whether obj is past the teardown limit: there is none, or obj is exempt or was admitted.
func MayTearDown(obj metav1.Object, limit int) bool {
	return limit == 0 || IsTeardownConfirmed(obj) || teardownOf(obj) == teardownStarted+string(obj.GetUID())
}

// TearingDown reports whether obj is deleted, and no hold keeps its teardown back.
func TearingDown(obj v1alpha1.Object, protectByDefault bool) bool {
	hold, _ := HoldOn(obj, Ref{}, protectByDefault)
	return Deleting(obj) && hold == ""
}

func teardownOf(obj metav1.Object) string { return obj.GetAnnotations()[v1alpha1.AnnotationTeardown] }

// keptConfirmations is twice what status.held can list, so that a new confirmation does not evict the previous one.
const keptConfirmations = 2 * v1alpha1.MaxHeld

// IsConfirmed reports whether a person has let the held action with this id go ahead.
func IsConfirmed(obj metav1.Object, id string) bool { return slices.Contains(confirmations(obj), id) }

// Confirm lets held actions go ahead. It starts no run: the caller must also request one.
func Confirm(obj metav1.Object, held []v1alpha1.HeldAction) {
	ids := confirmations(obj)
	for _, action := range held {
		if !slices.Contains(ids, action.ID) {
			ids = append(ids, action.ID)
		}
	}
	annotate(obj, v1alpha1.AnnotationConfirmed, strings.Join(ids[max(0, len(ids)-keptConfirmations):], " "))
}

func confirmations(obj metav1.Object) []string {
	return strings.Fields(obj.GetAnnotations()[v1alpha1.AnnotationConfirmed])
}
