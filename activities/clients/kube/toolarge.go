package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

// isTooLarge also knows the refusals of etcd and of its client, which the API server passes on as internal errors.
func isTooLarge(err error) bool {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && (apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(answer.ErrStatus.Message, "etcdserver: request is too large") ||
		strings.Contains(answer.ErrStatus.Message, "trying to send message larger than max"))
}

// reportTooLarge follows a report for which the object had no room. It stalls the object with nothing but its
// conditions, and records an event even if those do not fit.
func (c *Client) reportTooLarge(ctx context.Context, obj *unstructured.Unstructured, full status.Report) error {
	outcome := run.Outcome{State: run.Stalled, Reason: string(object.TooLarge), Message: fmt.Sprintf(
		"With its status, %s is larger than Kubernetes stores: shorten its spec or annotations", full.Target.Parent())}
	switch {
	case full.Outcome.State == run.Working:
		return nil
	case full.Outcome != outcome:
		return c.report(ctx, status.Report{Target: full.Target, Outcome: outcome, Wake: full.Wake, Replay: full.Replay})
	}
	c.Emit(ctx, obj, status.Event{Type: corev1.EventTypeWarning, Reason: outcome.Reason, Message: outcome.Message})
	return step.Permanent(outcome.Reason, "%s", outcome.Message)
}
