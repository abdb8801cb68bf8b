package replication

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/step"
)

const resourcesField = "spec.additionalResources"

var (
	adminsEnv  = sync.OnceValues(func() (*expr.Env, error) { return expr.NewEnv("tenant", "ns") })
	tenantsEnv = sync.OnceValues(func() (*expr.Env, error) { return expr.NewPlainEnv("tenant", "ns") })
)

// Plan is what an owner asks for.
type Plan struct {
	Owner
	Reach   Reach
	Sources []Source
	// Problems are the errors that do not depend on the namespace. Their items are neither written nor pruned.
	Problems []error

	resources, clusterRoles    labels.Selector
	recreate, hasTemplates     bool
	items                      []item
	budget                     budget
	sourceBytes, sourceObjects int
}

// item is one object of the spec. With neither content nor template, it only keeps the copies that it may stand for.
type item struct {
	field    string
	applies  func(*Plan, Namespace) bool
	kind     schema.GroupVersionKind
	content  *Content
	template expr.Template
	// name is set where it is known without the content.
	name string
	// sourceNamespace is the namespace of the live object that it is read from.
	sourceNamespace string
	// misspelt is set if the kind may be a typo, so that copies of any kind with this name are kept.
	misspelt bool
}

// EmptyPlan returns a plan that asks for nothing, for an owner whose teardown is under way.
func EmptyPlan(owner Owner) *Plan {
	return &Plan{Owner: owner, resources: labels.Nothing(), clusterRoles: labels.Nothing()}
}

// Parse reads an owner's spec. It fails only if that is too large, or there is no telling which namespaces are meant.
func Parse(obj v1alpha1.Replicator, systemNamespace string) (_ *Plan, err error) {
	p := &Plan{Owner: OwnerOf(obj)}
	resources := cmp.Or(p.spec.AdditionalResources, &v1alpha1.AdditionalResources{})
	roles := cmp.Or(p.spec.ClusterRoles, &v1alpha1.ClusterRoles{})
	var reachErr, resourcesErr, rolesErr, sourcesErr error
	p.Reach, reachErr = reachOf(obj)
	p.resources, resourcesErr = selectorOf(resourcesField+".namespaceSelector", resources.NamespaceSelector)
	p.clusterRoles, rolesErr = selectorOf("spec.clusterRoles.namespaceSelector", roles.NamespaceSelector)
	p.Sources, sourcesErr = p.Owner.Sources(systemNamespace)
	if err := cmp.Or(reachErr, resourcesErr, rolesErr, sourcesErr); err != nil {
		return nil, err
	}
	p.recreate = resources.OnImmutableChange == v1alpha1.ImmutableChangeRecreate
	if tenant, ok := obj.(*v1alpha1.Tenant); ok {
		p.addTenantBindings(tenant.Spec)
	}
	for i, grant := range roles.Items {
		it := item{field: fmt.Sprintf("spec.clusterRoles.items[%d]", i), applies: (*Plan).inClusterRoles}
		p.addBinding(it, grant.Name, grant.Subjects, v1alpha1.ExtraMetadata{})
	}
	p.addItems("items", resources.Items, p.addObject)
	p.addItems("templates", resources.Templates, p.addTemplate)
	if err = p.budget.check(); err == nil && len(p.Kinds()) > maxKinds {
		err = fmt.Errorf("it is over the limit of %d kinds", maxKinds)
	}
	if err != nil {
		return nil, step.Permanent("InvalidSpec", "%s: %v", resourcesField, err)
	}
	return p, nil
}

func everywhere(*Plan, Namespace) bool { return true }

func (p *Plan) inResources(ns Namespace) bool { return p.resources.Matches(labels.Set(ns.Labels)) }

func (p *Plan) inClusterRoles(ns Namespace) bool {
	return p.clusterRoles.Matches(labels.Set(ns.Labels))
}

func (p *Plan) addTenantBindings(spec v1alpha1.TenantSpec) {
	for i, owner := range spec.Owners {
		if owner.ClusterRoles == nil {
			owner.ClusterRoles = []v1alpha1.RoleName{"admin"}
		}
		it := item{field: fmt.Sprintf("spec.owners[%d]", i), applies: everywhere}
		for _, role := range owner.ClusterRoles {
			p.addBinding(it, role, []rbacv1.Subject{subjectOf(owner)}, owner.ExtraMetadata)
		}
	}
	for i, b := range spec.AdditionalRoleBindings {
		it := item{field: fmt.Sprintf("spec.additionalRoleBindings[%d]", i), applies: everywhere}
		p.addBinding(it, b.ClusterRoleName, b.Subjects, b.ExtraMetadata)
	}
}

func (p *Plan) addBinding(it item, role v1alpha1.RoleName, subjects []rbacv1.Subject, extra v1alpha1.ExtraMetadata) {
	content, err := p.binding(role, subjects, extra)
	if err != nil {
		p.Problems = append(p.Problems, invalidItem(it.field, err))
		return
	}
	p.add(it, content)
}

func (p *Plan) addItems(list string, entries []apiextensionsv1.JSON, add func(item, map[string]any) error) {
	for i, entry := range entries {
		base := item{field: fmt.Sprintf("%s.%s[%d]", resourcesField, list, i), applies: (*Plan).inResources}
		objects, err := p.budget.decodeItem(entry.Raw)
		p.budget.objects += len(objects)
		if p.budget.check() != nil {
			return
		}
		if err != nil {
			p.addProblem(base, invalidItem(base.field, err))
		}
		for n, obj := range objects {
			it := base
			if len(objects) > 1 {
				it.field += fmt.Sprintf(", object %d", n+1)
			}
			if err := add(it, obj); err != nil {
				p.addProblem(it, invalidItem(it.field, err))
			}
		}
	}
}

func invalidItem(field string, err error) error {
	return step.Permanent("InvalidItem", "%s: %v", field, err)
}

func (p *Plan) addProblem(it item, problem error) {
	p.items, p.Problems = append(p.items, it), append(p.Problems, problem)
}

func (p *Plan) add(it item, content *Content) {
	content.Recreate = p.recreate || content.IsBinding()
	it.kind, it.name, it.content = content.Kind.WithVersion(content.Version), content.Name, content
	p.items = append(p.items, it)
}

func (p *Plan) addObject(it item, obj map[string]any) error {
	content, err := newContent(obj, p.Ref.Name, "")
	if err == nil {
		p.add(it, content)
	}
	return err
}

func (p *Plan) addTemplate(it item, obj map[string]any) error {
	newEnv := adminsEnv
	if p.Account != "" {
		newEnv = tenantsEnv
	}
	env, err := newEnv()
	if err = cmp.Or(err, p.budget.takeExpressions(obj)); err != nil {
		return err
	}
	if it.kind, err = kindOf(obj["apiVersion"], obj["kind"]); err != nil {
		return err
	}
	if it.template, err = env.Compile(obj); err != nil {
		return it.redact(err)
	}
	if name, _, _ := unstructured.NestedString(obj, "metadata", "name"); !strings.Contains(name, "${") {
		it.name = cmp.Or(name, p.Ref.Name)
	}
	p.items, p.hasTemplates = append(p.items, it), true
	return nil
}

// redact leaves out the cause of a Secret's error, which may repeat a word of the expression.
func (it item) redact(err error) error {
	if failed, ok := errors.AsType[*expr.Error](err); ok && it.kind.Kind == "Secret" {
		return fmt.Errorf("%s: an expression fails. The cause is not shown for a Secret: "+
			"try it in a ConfigMap. For a literal ${ write $${", failed.Place)
	}
	return err
}

// AddSource adds a live object that a source names. It fails once there are too many to hold in memory.
func (p *Plan) AddSource(s Source, live *unstructured.Unstructured) error {
	p.sourceObjects++
	if p.sourceBytes > maxSourceBytes || p.sourceObjects > maxObjects {
		return invalidItem(s.Field, fmt.Errorf("copyFrom is over the limit of %d objects or %d MiB: narrow it",
			maxObjects, maxSourceBytes>>20))
	}
	var salt string
	if s.Kind.Kind == "Secret" {
		salt = string(live.GetUID())
	}
	content, err := newContent(detach(live), "", salt)
	if err != nil {
		return invalidItem(s.Field, err)
	}
	content.FromSource = true
	p.sourceBytes += len(content.Encoded) + len(fmt.Sprint(content.metadata))
	p.add(item{field: s.Field, applies: (*Plan).inResources, sourceNamespace: s.Namespace}, content)
	return nil
}

// AddUnread keeps the copies of a source that cannot be read.
func (p *Plan) AddUnread(s Source, why error) {
	p.addProblem(item{field: s.Field, applies: (*Plan).inResources, kind: s.Kind, name: s.Name}, why)
}

// AddTargets adds what a Bundle's prototype holds.
func (p *Plan) AddTargets(targets []*unstructured.Unstructured) error {
	p.recreate = true // Only someone else can have made a target immutable.
	for _, target := range targets {
		if err := p.addObject(item{field: "spec.target", applies: everywhere}, target.Object); err != nil {
			return err
		}
	}
	return nil
}

// Kinds returns the kinds of the items and the sources.
func (p *Plan) Kinds() (kinds []schema.GroupVersionKind) {
	for _, it := range p.items {
		if !it.kind.Empty() {
			kinds = append(kinds, it.kind)
		}
	}
	for _, s := range p.Sources {
		kinds = append(kinds, s.Kind)
	}
	slices.SortFunc(kinds, func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(kinds)
}

// Withhold keeps a kind from being read or written, and reports why for each field that names it. The kind may be a
// typo, so the copies that its items could stand for are not pruned.
func (p *Plan) Withhold(kind schema.GroupVersionKind, why func(field string) error) {
	for i, it := range p.items {
		if it.kind == kind {
			p.items[i] = item{field: it.field, applies: it.applies, kind: kind, name: it.name, misspelt: true}
			p.Problems = append(p.Problems, why(it.field))
		}
	}
	p.Sources = slices.DeleteFunc(p.Sources, func(s Source) bool {
		if s.Kind == kind {
			it := item{field: s.Field, applies: (*Plan).inResources, kind: kind, name: s.Name, misspelt: true}
			p.addProblem(it, why(s.Field))
		}
		return s.Kind == kind
	})
}
