package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
)

// AutomationRuns returns those with a label.
func (c *Client) AutomationRuns(ctx context.Context, label, value string) ([]v1alpha1.AutomationRun, error) {
	var runs v1alpha1.AutomationRunList
	err := c.api.List(ctx, &runs, client.MatchingLabels{label: value})
	return runs.Items, sortError(err, "list the kind", object.Ref{Kind: object.AutomationRun.Name})
}

// Answer stores an answer, in the place of any other to the same plan.
func (c *Client) Answer(ctx context.Context, answer *v1alpha1.Approval) error {
	err := c.api.Create(ctx, answer)
	if apierrors.IsAlreadyExists(err) {
		if err = client.IgnoreNotFound(c.api.Delete(ctx, answer)); err == nil {
			err = c.api.Create(ctx, answer)
		}
	}
	return sortError(err, "create", object.Ref{Kind: "Approval", Name: answer.Name})
}
