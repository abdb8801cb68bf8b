package notify

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

const defaultAfter = 5 * time.Minute

// Traits are what a Notifier selects by.
type Traits struct {
	Labels map[string]string
	// Tenant is empty for an object that has its Tenant through a namespace or another object.
	Tenant string
}

// TraitsOf returns the zero value for anything but a namespace, or an object that has runs.
func TraitsOf(ref object.Ref, obj metav1.Object, s settings.Settings) Traits {
	if obj != nil && ref.Kind == object.Namespace.Name {
		namespace := replication.Metadata{Name: ref.Name, Labels: obj.GetLabels()}
		return Traits{Tenant: replication.TenantNameOf(namespace, s)}
	}
	if _, isOwn := obj.(v1alpha1.Object); !isOwn {
		return Traits{}
	}
	traits := Traits{Labels: obj.GetLabels()}
	switch obj := obj.(type) {
	case *v1alpha1.Tenant:
		traits.Tenant = obj.Name
	case *v1alpha1.Cluster:
		traits.Tenant = obj.Spec.TenantRef.Name
	case *v1alpha1.GitRepo:
		traits.Tenant = cmp.Or(obj.Spec.TenantRef, &v1alpha1.TenantReference{}).Name
	}
	return traits
}

// Lookup returns the zero value for an object that it does not know.
type Lookup func(object.Ref) Traits

// Policy is a Notifier's spec, ready for use.
type Policy struct {
	name     string
	spec     v1alpha1.NotifierSpec
	after    time.Duration
	selector labels.Selector
}

// PolicyOf fails for a selector that is not valid.
func PolicyOf(n *v1alpha1.Notifier) (Policy, error) {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(n.Spec.Selector, &metav1.LabelSelector{}))
	if err != nil {
		return Policy{}, step.Permanent("InvalidSpec", "spec.selector is not valid: %v", err)
	}
	after := cmp.Or(n.Spec.After, &metav1.Duration{Duration: defaultAfter}).Duration
	return Policy{name: n.Name, spec: n.Spec, after: after, selector: selector}, nil
}

// SelectsKind reports whether objects of a kind can be selected. An Automation's trouble is in its runs.
func (p Policy) SelectsKind(kind string) bool {
	return allows(p.spec.Kinds, kind) ||
		kind == object.AutomationRun.Name && allows(p.spec.Kinds, object.Automation.Name)
}

// NeedsKind reports whether Select must know the objects of a kind.
func (p Policy) NeedsKind(kind string) bool {
	if kind == object.Namespace.Name {
		return len(p.spec.Tenants) > 0
	}
	// A run has the labels and the Tenant of its object.
	usesTraits := len(p.spec.Tenants) > 0 || !p.selector.Empty()
	return p.SelectsKind(kind) || usesTraits && p.SelectsKind(object.AutomationRun.Name)
}

func allows[T comparable](list []T, value T) bool {
	return len(list) == 0 || slices.Contains(list, value)
}

// waitsForObject are the reasons with which a run may be waiting for the object that it is for.
var waitsForObject = []string{automations.ReasonNotReady, automations.ReasonObjectDeleting}

// Select returns the troubles that the Notifier reports. It leaves out a run that waits while its own object is among
// them, since that is no second cause.
func (p Policy) Select(troubles []Trouble, lookUp Lookup) (selected []Trouble) {
	objects := sets.New[object.Ref]()
	for _, t := range troubles {
		if p.selects(t, lookUp) {
			selected = append(selected, t)
			objects.Insert(t.Object)
		}
	}
	return slices.DeleteFunc(selected, func(t Trouble) bool {
		return objects.Has(t.For) && slices.Contains(waitsForObject, t.Reason)
	})
}

func (p Policy) selects(t Trouble, lookUp Lookup) bool {
	if t.Object == object.Notifier.Ref("", p.name) || !p.SelectsKind(t.Object.Kind) || !allows(p.spec.Events, t.Event) {
		return false
	}
	own := lookUp(t.Object)
	if t.For.Kind != "" {
		matched := lookUp(t.For)
		own = Traits{Labels: labels.Merge(matched.Labels, own.Labels), Tenant: matched.Tenant}
	}
	if t.Automation != "" {
		own.Labels = labels.Merge(lookUp(object.Automation.Ref("", t.Automation)).Labels, own.Labels)
	}
	if namespace := t.Object.Namespace + t.For.Namespace; namespace != "" {
		own.Tenant = lookUp(object.Namespace.Ref("", namespace)).Tenant
	}
	return p.selector.Matches(labels.Set(own.Labels)) && allows(p.spec.Tenants, own.Tenant)
}
