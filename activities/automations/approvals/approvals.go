// Package approvals finds the AutomationRuns that ask for an approval, and stores the answers. It runs in the CLI.
package approvals

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// Runs returns the AutomationRuns with a label.
func Runs(ctx context.Context, c *kube.Client, label, value string) ([]v1alpha1.AutomationRun, error) {
	var runs v1alpha1.AutomationRunList
	kind := object.Ref{Kind: object.AutomationRun.Name}
	err := c.ListInto(ctx, &runs, "list the kind", kind, client.MatchingLabels{label: value})
	return runs.Items, err
}

// Find returns the answer of that name, or nil.
func Find(ctx context.Context, c *kube.Client, name string) (*v1alpha1.Approval, error) {
	var answers v1alpha1.ApprovalList
	err := c.ListInto(ctx, &answers, "read", refOf(name), client.MatchingFields{"metadata.name": name})
	if len(answers.Items) == 0 {
		return nil, err
	}
	return &answers.Items[0], nil
}

// Answer stores an answer. The first answer to a plan stands: if there is one, Answer returns that instead.
func Answer(ctx context.Context, c *kube.Client, answer *v1alpha1.Approval) (earlier *v1alpha1.Approval, _ error) {
	err := c.Create(ctx, refOf(answer.Name), answer)
	if step.WasRaced(err) {
		if earlier, readErr := Find(ctx, c, answer.Name); earlier != nil || readErr != nil {
			return earlier, readErr
		}
	}
	return nil, err
}

func refOf(name string) object.Ref { return object.Ref{Kind: "Approval", Name: name} }
