package automations

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/onboarding/tenants"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// readMatched returns the run's object with what it inherits, or nil, and watches some of its fields.
func (j *job) readMatched(
	ctx context.Context, r kube.Resource, fields automations.Fields,
) (*unstructured.Unstructured, error) {
	matched := j.run.Spec.Object
	if !automations.Inherits(r.Kind.GroupKind(), j.Settings.Groups) {
		return j.read(ctx, "", r, matched.Namespace, matched.Name, fields)
	}
	written, err := j.read(ctx, "", r, "", matched.Name, nil)
	if err != nil {
		return nil, err
	}
	watched := automations.Watch(r.Kind, "", matched.Name, fields, nil)
	watched.State = automations.StateInherits
	if written == nil {
		j.watched = append(j.watched, watched)
		return nil, nil
	}
	templates, err := j.templatesOf(ctx, written)
	if err != nil {
		return nil, err
	}
	watched.Digest = templates.Digest(written, watched.Fields)
	j.watched = append(j.watched, watched)
	filled, err := templates.Fill(written)
	if err != nil && !object.Deleting(written) { // No step runs for an object that is being deleted.
		return nil, err
	}
	return filled, nil
}

// awaitTenant turns the error for a missing Tenant into a wait, which the Tenant's creation ends.
func awaitTenant(err error) (step.Result, error) {
	if failure, ok := errors.AsType[*step.Failure](err); ok && failure.Reason == automations.ReasonAwaitsTenant {
		return waiting(failure.Reason, "%s", failure.Message), nil
	}
	return step.Result{}, err
}

func (y *Systems) templatesOf(ctx context.Context, obj *unstructured.Unstructured) (automations.Templates, error) {
	defaults, err := tenants.Template(ctx, y.Kube)
	templates := automations.Templates{Defaults: defaults}
	if err != nil || obj.GetKind() != object.Cluster.Name {
		return templates, err
	}
	tenant, err := y.Kube.GetObject(ctx, object.Tenant.Ref("", object.TenantOf(obj)))
	templates.Tenant, _ = tenant.(*v1alpha1.Tenant)
	return templates, err
}

// matchFunc is Matcher.Mismatch for an object as it was written.
type matchFunc func(name string, obj *unstructured.Unstructured, namespaceLabels map[string]string) (string, error)

// matchFuncOf reads the templates once, for a visit to all objects of a kind.
func (y *Systems) matchFuncOf(ctx context.Context, m *automations.Matcher) (matchFunc, error) {
	if !m.DependsOnTemplates(y.Settings.Groups) {
		return m.Mismatch, nil
	}
	defaults, err := tenants.Template(ctx, y.Kube)
	if err != nil {
		return nil, err
	}
	listed, err := y.Kube.ListObjects(ctx, object.Tenant, "")
	byName := map[string]*v1alpha1.Tenant{}
	for _, tenant := range listed {
		byName[tenant.GetName()] = tenant.(*v1alpha1.Tenant)
	}
	return func(name string, obj *unstructured.Unstructured, namespaceLabels map[string]string) (string, error) {
		filled, err := automations.Templates{Defaults: defaults, Tenant: byName[object.TenantOf(obj)]}.Fill(obj)
		if err != nil {
			return "", err
		}
		return m.Mismatch(name, filled, namespaceLabels)
	}, err
}
