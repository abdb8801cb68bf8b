package kube

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// The reasons of the failures that callers act on.
const (
	// ReasonNotInstalled is for a kind that is not served, which is normal while its group is off.
	ReasonNotInstalled  = "NotInstalled"
	ReasonRefused       = "KubernetesRefused"
	ReasonNamespaceGone = "NamespaceGone"
	ReasonDenied        = "KubernetesDenied"
	ReasonInvalidItem   = "InvalidItem"
)

// NotServed returns the failure for a kind whose CRD is missing.
func NotServed(kind string) error {
	advice := "install its CRD"
	if groups := object.GroupsOf(kind); len(groups) > 0 {
		advice = "switch on the group " + groups.Join(" or ") + ", in the chart or with `pawl install`"
	}
	return step.Transient(ReasonNotInstalled, "Kubernetes does not serve the kind %s: %s", kind, advice)
}

// classify turns the error of a request, such as "create" of ref, into a failure.
func classify(err error, verb string, ref object.Ref) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if errors.Is(err, errWriteInPlan) {
		return step.Permanent("InternalError", "cannot %s %s: %v", verb, ref, errWriteInPlan)
	}
	if failure := classifyWebhook(err, verb, ref); failure != nil {
		return failure
	}
	if meta.IsNoMatchError(err) {
		return NotServed(ref.Parent().Kind)
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return step.Transient("KubernetesUnavailable",
			"cannot %s %s: the API server is unreachable (%s)", verb, ref, step.NetworkCause(err))
	}
	cause := causeOf(status)
	if ref.Kind == "Secret" && verb != "read" && verb != "list" {
		cause = CauseWithoutValues(status)
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return step.Raced("cannot %s %s: someone else changed it at the same time", verb, ref)
	case apierrors.IsNotFound(err) && verb == "create":
		return step.Transient("NamespaceNotFound", "cannot create %s, because its namespace does not exist: "+
			"create it, as `pawl install` does for the system namespace", ref)
	case apierrors.IsNotFound(err):
		return step.Raced("cannot %s %s: someone else deleted it at the same time", verb, ref)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), isTooLarge(err):
		return step.Permanent(ReasonRefused, "cannot %s %s: %s", verb, ref, cause)
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		// Nothing would wake the object when the right is granted, so this is retried.
		return step.Transient(ReasonDenied,
			"cannot %s %s: %s. Check that account's RBAC, and quotas and admission policies", verb, ref, cause)
	}
	failure := step.Transient("KubernetesUnavailable", "cannot %s %s: %s", verb, ref, cause)
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		failure.RetryAfter = time.Duration(seconds) * time.Second
	}
	return failure
}

// longValue matches the value in a cause such as `Invalid value: {…}: field is immutable`.
var longValue = regexp.MustCompile(`(?s)^Invalid value: .{100,}[}\]"]: `)

// causeOf leaves out long values, such as a whole pod template. They would push the cause out of a message.
func causeOf(status *apierrors.StatusError) string {
	message := status.Error()
	for _, cause := range cmp.Or(status.ErrStatus.Details, &metav1.StatusDetails{}).Causes {
		message = strings.Replace(message, cause.Message, longValue.ReplaceAllString(cause.Message, ""), 1)
	}
	return message
}

// schemaError matches the cause in the API server's answer to an apply that does not fit the schema.
// The rest of that answer, an internal error, repeats the value.
var schemaError = regexp.MustCompile(
	`\.[^\s:]*: (field not declared in schema|expected [a-z]+|duplicate entries|element \d+: associative list)`)

// classify also knows of kinds and namespaces that come and go, and of rights that are not Pawl's.
func (a *Actor) classify(err error, verb string, ref object.Ref) error {
	err = a.classifyAnswer(err, verb, ref)
	if failure, ok := errors.AsType[*step.Failure](err); ok && a.remote && failure.Reason == "KubernetesUnavailable" {
		failure.Reason = kubeconfig.ReasonUnreachable
	}
	return err
}

func (a *Actor) classifyAnswer(err error, verb string, ref object.Ref) error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return classify(err, verb, ref)
	}
	message, missing := status.ErrStatus.Message, cmp.Or(status.ErrStatus.Details, &metav1.StatusDetails{})
	switch notFound := apierrors.IsNotFound(err); {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), notFound && missing.Kind == "namespaces":
		return step.Transient(ReasonNamespaceGone, "namespace %s is being deleted", ref.Namespace)
	case apierrors.IsMethodNotSupported(err), notFound && (missing.Name == "" || missing.Name == ref.Name):
		return step.Transient(step.ReasonNotServed, "Kubernetes does not serve the kind %s: install its CRD", ref.Kind)
	case notFound:
		return step.Transient(ReasonDenied, "cannot %s %s: %s %s does not exist", verb, ref, missing.Kind, missing.Name)
	case strings.Contains(message, "failed to create typed patch object"):
		causes := cmp.Or(strings.Join(schemaError.FindAllString(message, 5), ", "), "check its fields")
		return step.Permanent(ReasonInvalidItem, "%s does not fit the schema of its kind: %s", ref, causes)
	case apierrors.IsForbidden(err) && a.user != "" && strings.Contains(message, `User "`+a.user+`" cannot `):
		return step.Transient(ReasonDenied, "%s may not %s %s: bind it to a role that allows that, "+
			"or name another in spec.serviceAccount", a.user, verb, ref)
	}
	return classify(err, verb, ref)
}

func isOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

// CauseWithoutValues leaves out the server's message, in which the server or a webhook may repeat a Secret's values.
func CauseWithoutValues(status *apierrors.StatusError) string {
	cause := "the API server answered " + string(status.ErrStatus.Reason)
	var fields []string
	for _, detail := range cmp.Or(status.ErrStatus.Details, &metav1.StatusDetails{}).Causes {
		if detail.Field != "" {
			fields = append(fields, detail.Field)
		}
	}
	if len(fields) > 0 {
		cause += " for " + strings.Join(fields, ", ")
	}
	return cause
}

// RetryRaces repeats a read and write for as long as another writer gets in between, a few times at most.
func RetryRaces(readAndWrite func() error) error {
	return retry.OnError(retry.DefaultRetry, step.WasRaced, readAndWrite)
}

// RetryStep is RetryRaces for a part of a step. It adds up what all attempts did.
func RetryStep(readAndWrite func() (step.Result, error)) (total step.Result, _ error) {
	err := RetryRaces(func() error {
		result, err := readAndWrite()
		total.Add(result)
		return err
	})
	return total, err
}
