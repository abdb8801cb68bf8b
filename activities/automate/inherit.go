package automate

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

// readMatched returns the run's object with what it inherits, or nil, and watches some of its fields.
func (j *job) readMatched(
	ctx context.Context, r kube.Resource, fields automation.Fields,
) (*unstructured.Unstructured, error) {
	matched := j.run.Spec.Object
	if !automation.Inherits(r.Kind.GroupKind(), j.Settings.Groups) {
		return j.read(ctx, "", r, matched.Namespace, matched.Name, fields)
	}
	written, err := j.read(ctx, "", r, "", matched.Name, nil)
	if err != nil {
		return nil, err
	}
	watched := automation.Watch(r.Kind, "", matched.Name, fields, nil)
	watched.State = automation.StateInherits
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
	if failure, ok := errors.AsType[*step.Failure](err); ok && failure.Reason == automation.ReasonAwaitsTenant {
		return waiting(failure.Reason, "%s", failure.Message), nil
	}
	return step.Result{}, err
}

func (y *Systems) templatesOf(ctx context.Context, obj *unstructured.Unstructured) (automation.Templates, error) {
	defaults, err := y.Kube.TenantTemplate(ctx)
	templates := automation.Templates{Defaults: defaults}
	if err != nil || obj.GetKind() != object.Cluster.Name {
		return templates, err
	}
	tenant, err := y.Kube.GetObject(ctx, object.Tenant.Ref("", automation.TenantOf(obj)))
	templates.Tenant, _ = tenant.(*v1alpha1.Tenant)
	return templates, err
}

// matchFunc is Matcher.Mismatch for an object as it was written.
type matchFunc func(name string, obj *unstructured.Unstructured, namespaceLabels map[string]string) (string, error)

// matchFuncOf reads the templates once, for a visit to all objects of a kind.
func (y *Systems) matchFuncOf(ctx context.Context, m *automation.Matcher) (matchFunc, error) {
	if !m.DependsOnTemplates(y.Settings.Groups) {
		return m.Mismatch, nil
	}
	defaults, err := y.Kube.TenantTemplate(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := y.Kube.ListObjects(ctx, object.Tenant, "")
	tenants := map[string]*v1alpha1.Tenant{}
	for _, tenant := range listed {
		tenants[tenant.GetName()] = tenant.(*v1alpha1.Tenant)
	}
	return func(name string, obj *unstructured.Unstructured, namespaceLabels map[string]string) (string, error) {
		filled, err := automation.Templates{Defaults: defaults, Tenant: tenants[automation.TenantOf(obj)]}.Fill(obj)
		if err != nil {
			return "", err
		}
		return m.Mismatch(name, filled, namespaceLabels)
	}, err
}
