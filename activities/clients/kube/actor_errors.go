package kube

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// The reasons of an Actor's failures that its callers act on.
const (
	ReasonRefused       = "KubernetesRefused"
	ReasonNamespaceGone = "NamespaceGone"
	ReasonDenied        = "KubernetesDenied"
)

// The API server answers an apply that does not fit the schema with an internal error, which goes on to repeat the value.
var misfit = regexp.MustCompile(`\.[^\s:]*: (field not declared in schema|expected [a-z]+|duplicate entries|element \d+: associative list)`)

// classify is sortError for kinds that come and go, and for rights that are not Pawl's.
func (a *Actor) classify(err error, verb string, ref object.Ref) error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return classify(err, verb, ref)
	}
	message, details := status.ErrStatus.Message, status.ErrStatus.Details
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), apierrors.IsNotFound(err) && details != nil && details.Kind == "namespaces":
		return step.Transient(ReasonNamespaceGone, "namespace %s is being deleted", ref.Namespace)
	case apierrors.IsMethodNotSupported(err), apierrors.IsNotFound(err) && (details == nil || details.Name == "" || details.Name == ref.Name):
		return step.Transient(step.ReasonNotServed, "Kubernetes does not serve the kind %s: install its CRD", ref.Kind)
	case apierrors.IsNotFound(err):
		return step.Transient(ReasonDenied, "cannot %s %s: %s %s does not exist", verb, ref, details.Kind, details.Name)
	case strings.Contains(message, "failed to create typed patch object"):
		return step.Permanent("InvalidItem", "%s does not fit the schema of its kind: %s", ref, cmp.Or(strings.Join(misfit.FindAllString(message, 5), ", "), "check its fields"))
	case apierrors.IsForbidden(err) && a.user != "" && strings.Contains(message, `User "`+a.user+`" cannot `):
		return step.Transient(ReasonDenied, "%s may not %s %s: bind it to a role that allows that, or name another in spec.serviceAccount", a.user, verb, ref)
	}
	return classify(err, verb, ref)
}

func isOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}
