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
	verbs := []string{"patch"}
	if isNew {
		verbs = append(verbs, "create")
	}
	for _, verb := range verbs {
		switch allowed, err := a.May(ctx, verb, r, obj.GetNamespace(), obj.GetName()); {
		case err != nil:
			return err
		case !allowed && a.remote:
			return step.Transient(ReasonDenied, "the user of the kubeconfig may not %s %s", verb, object.RefOf(obj))
		case !allowed:
			return step.Transient(ReasonDenied, "%s may not %s %s: bind it to a role that allows that, "+
				"or name another in spec.serviceAccount", a.user, verb, object.RefOf(obj))
		}
	}
	return nil
}

// May reports whether the user has a right.
func (a *Actor) May(ctx context.Context, verb string, r Resource, namespace, name string) (bool, error) {
	version := authorizationv1.SchemeGroupVersion
	review := named(version.WithKind("SelfSubjectAccessReview"), "", "")
	review.Object["spec"] = map[string]any{"resourceAttributes": map[string]any{
		"verb": verb, "group": r.path.Group, "resource": r.path.Resource, "namespace": namespace, "name": name,
	}}
	reviews := a.dynamic.Resource(version.WithResource("selfsubjectaccessreviews"))
	answer, err := reviews.Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return false, a.classify(err, "ask for the right to "+verb, r.ref(namespace, name))
	}
	allowed, _, _ := unstructured.NestedBool(answer.Object, "status", "allowed")
	return allowed, nil
}
