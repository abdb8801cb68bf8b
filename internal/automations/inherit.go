package automations

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/onboarding"
)

// StateInherits marks an entry of status.watched whose digest includes what the object inherits.
const StateInherits = "with what it inherits"

// ReasonAwaitsTenant is the reason of a run for a Cluster whose Tenant is missing.
const ReasonAwaitsTenant = "WaitingForTenant"

// Inherits reports whether templates fill in the objects of a kind.
func Inherits(kind schema.GroupKind, groups group.Set) bool {
	hasTemplate := kind.Kind == object.Cluster.Name || kind.Kind == object.Tenant.Name
	return kind.Group == v1alpha1.GroupVersion.Group && hasTemplate && object.IsServed(kind.Kind, groups)
}

// DependsOnTemplates reports whether a template can decide which objects match.
func (m *Matcher) DependsOnTemplates(groups group.Set) bool {
	return Inherits(m.Kind.GroupKind(), groups) && m.Reads.Below("spec") != nil
}

// Templates are what a Cluster or a Tenant inherits from. A field is nil if that object does not exist.
type Templates struct {
	Defaults *v1alpha1.TenantTemplate
	// Tenant is set only for a Cluster.
	Tenant *v1alpha1.Tenant
}

// Version changes with everything in the templates that Fill reads.
func (t Templates) Version() string {
	var defaults, tenant string
	if t.Defaults != nil {
		defaults = fmt.Sprint(t.Defaults.UID, t.Defaults.Generation)
	}
	if t.Tenant != nil {
		tenant = fmt.Sprint(t.Tenant.UID, t.Tenant.Generation, t.Tenant.Labels, t.Tenant.Annotations)
	}
	return text.Hash(defaults, tenant)
}

// Digest is DigestOf for an object with its templates applied. If they fail, the digest covers the error instead.
func (t Templates) Digest(written *unstructured.Unstructured, fields string) string {
	filled, err := t.Fill(written)
	if err != nil {
		return text.Hash(DigestOf(written, fields), err.Error())
	}
	return DigestOf(filled, fields)
}

// Fill returns a Cluster or a Tenant whose spec has what it inherits. With an error it returns written.
func (t Templates) Fill(written *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	specs := t.tenantSpecs
	if written.GetKind() == object.Cluster.Name {
		specs = t.clusterSpecs
	}
	own, inherited, err := specs(written)
	if err != nil || reflect.DeepEqual(own, inherited) {
		return written, err
	}
	filled := written.DeepCopy()
	object.Overlay(filled.Object, map[string]any{"spec": Decoded(inherited)})
	withholdSecrets(filled.Object, written.Object)
	return filled, nil
}

func (t Templates) tenantSpecs(written *unstructured.Unstructured) (own, inherited any, _ error) {
	var tenant v1alpha1.Tenant
	err := object.Decode(written.Object, &tenant)
	return tenant.Spec, onboarding.WithTenantTemplate(&tenant, t.Defaults).Spec, err
}

func (t Templates) clusterSpecs(written *unstructured.Unstructured) (own, inherited any, _ error) {
	if t.Tenant == nil {
		return nil, nil, step.Transient(ReasonAwaitsTenant, "Tenant %s does not exist, so what Cluster %s inherits "+
			"is unknown. No step runs and nothing is undone until you create it",
			object.TenantOf(written), written.GetName())
	}
	var cluster v1alpha1.Cluster
	if err := object.Decode(written.Object, &cluster); err != nil {
		return nil, nil, err
	}
	tenant := onboarding.WithTenantTemplate(t.Tenant, t.Defaults)
	filled, err := onboarding.WithClusterTemplate(&cluster, tenant)
	spec, effective := filled.Spec, onboarding.EffectiveCluster(filled, tenant)
	spec.TenantGitRepoRevision = effective.TenantGitRepoRevision
	spec.GlobalGitRepoRevision = effective.GlobalGitRepoRevision
	return cluster.Spec, spec, err
}

// A template can hold secrets in these fields, which the readers of the inheriting object may not be allowed to see.
var (
	variableFields = Fields{
		{"spec", "gitRepoTemplate", "ciVariables"}, {"spec", "clusterTemplate", "gitRepoTemplate", "ciVariables"},
	}
	contentFields = Fields{
		{"spec", "gitRepoTemplate", "templateFiles"}, {"spec", "clusterTemplate", "gitRepoTemplate", "templateFiles"},
		{"spec", "compilePipeline", "pipelineFiles"},
		{"spec", "additionalResources", "items"}, {"spec", "additionalResources", "templates"},
	}
)

// withholdSecrets takes the inherited files, items and values of CI variables out of filled.
func withholdSecrets(filled, written map[string]any) {
	for _, path := range contentFields {
		unstructured.RemoveNestedField(filled, path...)
		if own, found, _ := unstructured.NestedFieldNoCopy(written, path...); found {
			_ = unstructured.SetNestedField(filled, own, path...) // filled has every map that written has.
		}
	}
	for _, path := range variableFields {
		if len(listAt(written, path)) > 0 {
			continue // A list is inherited whole or not at all.
		}
		for _, variable := range listAt(filled, path) {
			delete(variable.(map[string]any), "value")
		}
	}
}

func listAt(obj map[string]any, path []string) []any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj, path...)
	list, _ := value.([]any)
	return list
}
