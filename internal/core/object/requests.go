package object

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/text"
)

// RequestReplay annotates obj so that it runs again, even if it was cancelled.
func RequestReplay(obj metav1.Object, request string) {
	annotations := with(obj.GetAnnotations(), map[string]string{v1alpha1.AnnotationReplay: request})
	delete(annotations, v1alpha1.AnnotationCancelled)
	obj.SetAnnotations(annotations)
}

// ReplayRequest returns the latest request for a replay, as the status repeats it.
func ReplayRequest(obj metav1.Object) string {
	return text.Line(obj.GetAnnotations()[v1alpha1.AnnotationReplay], 128)
}

// RequestRotation annotates obj so that its tokens are replaced, in a run that starts even if it was cancelled.
func RequestRotation(obj metav1.Object, request string) {
	RequestReplay(obj, request)
	MarkRotated(obj, request)
}

// RotationRequest returns the latest request of an object for a rotation, or the one that a token's holder answers.
func RotationRequest(obj metav1.Object) string {
	return text.Line(obj.GetAnnotations()[v1alpha1.AnnotationRotate], 128)
}

// MarkRotated notes the request, if there is one.
func MarkRotated(obj metav1.Object, request string) {
	if request != "" {
		obj.SetAnnotations(with(obj.GetAnnotations(), map[string]string{v1alpha1.AnnotationRotate: request}))
	}
}
