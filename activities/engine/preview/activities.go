// Package preview works out a plan. It walks the steps of the real workflows as a dry run, on an overlay of Kubernetes.
package preview

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	Kube     *kube.Client
	Settings settings.Settings

	// Walk is workflows.Activities.Walk, which cannot be imported because workflows imports this package.
	Walk func(target step.Target, teardown bool, visitor Visitor) (sum step.Result, done bool)

	Extensions []Extension
}

// Extension supplies further sections of a plan. After all walks, it is asked about every object that was named or
// woken. Through ctx, a kube.Client reads the cluster as the plan leaves it, and cannot write.
//
// A section or an error for the subject itself joins the subject's section. Of several sections for another object,
// the first is shown. Another project's object is listed as skipped unless an extension has a section for it.
type Extension func(ctx context.Context, subject plan.Subject) ([]plan.Section, error)

// MakePlan returns the sealed plan for a sealed plan.Request as its output.
func (a *Activities) MakePlan(ctx context.Context, sealed []byte) (step.Result, error) {
	key, err := Key(ctx, a.Kube, a.Settings.SystemNamespace)
	if err != nil {
		return step.Result{}, err
	}
	request, err := key.OpenRequest(sealed)
	if err != nil {
		return step.Result{}, step.Permanent("InvalidRequest", "the worker cannot read the request: %v", err)
	}
	planned, err := a.newPlanner().plan(ctx, request)
	if err != nil {
		return step.Result{}, err
	}
	answer, err := key.SealAnswer(planned, sealed)
	if err != nil {
		return step.Result{}, step.Permanent("TooLarge", "the plan cannot be sent: %v", err)
	}
	return step.Result{Output: answer}, nil
}

// Key reads the key that seals plans. The right to read the key is the right to plan.
func Key(ctx context.Context, client *kube.Client, systemNamespace string) (plan.Key, error) {
	var secret corev1.Secret
	ref := object.Ref{Kind: "Secret", Namespace: systemNamespace, Name: plan.KeySecret}
	found, err := client.Get(ctx, ref, &secret)
	if err != nil {
		return plan.Key{}, err
	}
	if !found {
		return plan.Key{}, step.Permanent("NotInstalled",
			"%s does not exist: run `pawl install`, or set --system-namespace", ref)
	}
	key, err := plan.ParseKey(secret.Data[plan.KeyField])
	if err != nil {
		return key, step.Permanent("NotInstalled", "%s %v", ref, err)
	}
	return key, nil
}
