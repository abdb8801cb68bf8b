package kube

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// MayApply returns an error unless the user has the rights for a server-side apply of obj. It changes nothing.
func (a *Actor) MayApply(ctx context.Context, r Resource, obj *unstructured.Unstructured, isNew bool) error {
	verbs, ref := []string{"patch"}, object.RefOf(obj)
	if isNew {
		verbs = append(verbs, "create")
	}
	version := authorizationv1.SchemeGroupVersion
	reviews := a.dynamic.Resource(version.WithResource("selfsubjectaccessreviews"))
	for _, verb := range verbs {
		review := named(version.WithKind("SelfSubjectAccessReview"), "", "")
		review.Object["spec"] = map[string]any{"resourceAttributes": map[string]any{
			"verb": verb, "group": r.path.Group, "resource": r.path.Resource,
			"namespace": obj.GetNamespace(), "name": obj.GetName(),
		}}
		answer, err := reviews.Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return a.classify(err, "ask for the right to write", ref)
		}
		if allowed, _, _ := unstructured.NestedBool(answer.Object, "status", "allowed"); !allowed {
			return step.Transient(ReasonDenied, "%s may not %s %s: bind it to a role that allows that, "+
				"or name another in spec.serviceAccount", a.user, verb, ref)
		}
	}
	return nil
}
