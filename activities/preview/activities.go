package preview

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/plan"
	"pawl.dev/pawl/internal/settings"
	"pawl.dev/pawl/internal/step"
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	Kube     *kube.Client
	Settings settings.Settings

	// Walk is workflows.Walk, whose package names this one.
	Walk func(target step.Target, teardown bool, visitor Visitor) (sum step.Result, done bool, err error)
	// Steps points to a struct whose fields have the steps as their methods.
	Steps any

	Extensions []Extension
	// Unwalked names the kinds whose workflows are not walked, because an extension speaks for them.
	Unwalked []string
}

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

// Key reads the one that seals plans. The right to read it is the right to plan.
func Key(ctx context.Context, client *kube.Client, systemNamespace string) (plan.Key, error) {
	var secret corev1.Secret
	ref := object.Ref{Kind: "Secret", Namespace: systemNamespace, Name: plan.KeySecret}
	found, err := client.Get(ctx, ref, &secret)
	if err != nil {
		return plan.Key{}, err
	}
	if !found {
		return plan.Key{}, step.Permanent("NotInstalled", "%s does not exist: run `pawl install`, or set --system-namespace", ref)
	}
	key, err := plan.ParseKey(secret.Data[plan.KeyField])
	if err != nil {
		return key, step.Permanent("NotInstalled", "%s %v", ref, err)
	}
	return key, nil
}

// method finds an activity by its name, as Temporal does.
func (a *Activities) method(name string) (reflect.Value, bool) {
	for field, receiver := range reflect.ValueOf(a.Steps).Elem().Fields() {
		if _, has := field.Type.MethodByName(name); has && field.IsExported() {
			return receiver.MethodByName(name), true
		}
	}
	return reflect.Value{}, false
}
