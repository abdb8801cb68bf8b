package kube

import (
	"context"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/retry"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// ReasonNotInstalled is that of a kind which is not served, as one of a group that is off need not be.
const ReasonNotInstalled = "NotInstalled"

// NotServed returns the failure for a kind whose CRD is missing.
func NotServed(kind string) error {
	if groups := object.GroupsOf(kind); len(groups) > 0 {
		return step.Transient(ReasonNotInstalled, "Kubernetes does not serve the kind %s: switch on the group %s, in the chart or with `pawl install`", kind, groups.Join(" or "))
	}
	return step.Transient(ReasonNotInstalled, "Kubernetes does not serve the kind %s: install its CRD", kind)
}

// classify turns the error of a request, such as "create" of ref, into a failure.
func classify(err error, verb string, ref object.Ref) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if errors.Is(err, errWriteInPlan) {
		return step.Permanent("InternalError", "cannot %s %s: %v", verb, ref, errWriteInPlan)
	}
	if meta.IsNoMatchError(err) {
		return NotServed(ref.Parent().Kind)
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return step.Transient("KubernetesUnavailable", "cannot %s %s: the API server is unreachable (%s)", verb, ref, step.NetworkCause(err))
	}
	cause := status.Error()
	if ref.Kind == "Secret" && verb != "read" && verb != "list" {
		cause = CauseWithoutValues(status)
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return step.Raced("cannot %s %s: someone else changed it at the same time", verb, ref)
	case apierrors.IsNotFound(err) && verb == "create":
		return step.Transient("NamespaceNotFound", "cannot create %s, because its namespace does not exist: create it, as `pawl install` does for the system namespace", ref)
	case apierrors.IsNotFound(err):
		return step.Raced("cannot %s %s: someone else deleted it at the same time", verb, ref)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		return step.Permanent(ReasonRefused, "cannot %s %s: %s", verb, ref, cause)
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		// Nothing would wake the object when the right is granted, so this is retried.
		return step.Transient(ReasonDenied, "cannot %s %s: %s. Check that account's RBAC, and quotas and admission policies", verb, ref, cause)
	}
	failure := step.Transient("KubernetesUnavailable", "cannot %s %s: %s", verb, ref, cause)
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		failure.RetryAfter = time.Duration(seconds) * time.Second
	}
	return failure
}

// CauseWithoutValues leaves out the server's own words, in which it or a webhook may repeat a Secret's values.
func CauseWithoutValues(status *apierrors.StatusError) string {
	cause := "the API server answered " + string(status.ErrStatus.Reason)
	var fields []string
	if details := status.ErrStatus.Details; details != nil {
		for _, detail := range details.Causes {
			if detail.Field != "" {
				fields = append(fields, detail.Field)
			}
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
