package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// AutomationRuns returns those with a label.
func (c *Client) AutomationRuns(ctx context.Context, label, value string) ([]v1alpha1.AutomationRun, error) {
	var runs v1alpha1.AutomationRunList
	err := c.api.List(ctx, &runs, client.MatchingLabels{label: value})
	return runs.Items, classify(err, "list the kind", object.Ref{Kind: object.AutomationRun.Name})
}

// AnswerNamed returns an answer, or nil.
func (c *Client) AnswerNamed(ctx context.Context, name string) (*v1alpha1.Approval, error) {
	var answers v1alpha1.ApprovalList
	if err := c.api.List(ctx, &answers, client.MatchingFields{"metadata.name": name}); len(answers.Items) == 0 {
		return nil, classify(err, "read", object.Ref{Kind: "Approval", Name: name})
	}
	return &answers.Items[0], nil
}

// Answer stores an answer. The first answer to a plan stands: if there is one, Answer returns that instead.
func (c *Client) Answer(ctx context.Context, answer *v1alpha1.Approval) (earlier *v1alpha1.Approval, _ error) {
	err := c.api.Create(ctx, answer)
	if apierrors.IsAlreadyExists(err) {
		if earlier, readErr := c.AnswerNamed(ctx, answer.Name); earlier != nil || readErr != nil {
			return earlier, readErr
		}
	}
	return nil, classify(err, "create", object.Ref{Kind: "Approval", Name: answer.Name})
}
