package automations

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/expr"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// Matcher is spec.for.
type Matcher struct {
	Kind schema.GroupVersionKind
	// Reads are the fields of an object that decide whether it matches, or is protected.
	Reads Fields
	// NamespaceReads are the labels that namespaceSelector reads.
	NamespaceReads Fields

	objects, namespaces labels.Selector
	when                *compiledField
	// itself is set for an Automation without spec.for, which is its own only object.
	itself bool
}

// KindFor returns the kind of the objects that spec.for picks.
func KindFor(spec v1alpha1.AutomationSubjects) schema.GroupVersionKind {
	if spec.Kind == "" {
		return v1alpha1.GroupVersion.WithKind(object.Automation.Name)
	}
	return schema.FromAPIVersionAndKind(spec.APIVersion, spec.Kind)
}

// NewMatcher checks spec.for.
func NewMatcher(spec v1alpha1.AutomationSubjects) (*Matcher, error) {
	m := &Matcher{Kind: KindFor(spec), itself: spec.Kind == ""}
	isRun := m.Kind.Group == v1alpha1.GroupVersion.Group && m.Kind.Kind == object.AutomationRun.Name
	if isRun || m.Kind.Kind == "Event" && !object.IsCustom(m.Kind.GroupKind()) {
		return nil, invalid("spec.for.kind", "every run brings a new %s, so this would never end", m.Kind.Kind)
	}
	var err error
	if m.objects, m.Reads, err = selectorOf("spec.for.selector", spec.Selector); err != nil {
		return nil, err
	}
	m.namespaces, m.NamespaceReads, err = selectorOf("spec.for.namespaceSelector", spec.NamespaceSelector)
	if err != nil {
		return nil, err
	}
	m.Reads = append(m.Reads, GuardReads()...)
	if spec.When != "" {
		if m.when, err = compileField("spec.for.when", spec.When, asExpression, []string{VarObject}); err != nil {
			return nil, err
		}
		for _, use := range m.when.uses {
			m.Reads = append(m.Reads, use.Path[1:])
		}
	}
	return m, nil
}

func selectorOf(place string, spec *metav1.LabelSelector) (selector labels.Selector, reads Fields, err error) {
	if spec == nil {
		return labels.Everything(), nil, nil
	}
	if selector, err = metav1.LabelSelectorAsSelector(spec); err != nil {
		return nil, nil, invalid(place, "%v", err)
	}
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		reads = append(reads, expr.Path{"metadata", "labels", requirement.Key()})
	}
	return selector, reads, nil
}

// Selector returns spec.for.selector as a list takes it.
func (m *Matcher) Selector() string { return m.objects.String() }

// Mismatch returns why an object does not match, or "" if it does. ns holds the labels of its namespace. An error means
// that the answer is unknown.
func (m *Matcher) Mismatch(automation string, obj *unstructured.Unstructured, ns map[string]string) (string, error) {
	if !m.MatchesNamespace(ns) {
		return "does not match spec.for.namespaceSelector", nil
	}
	return m.OwnMismatch(automation, obj)
}

// MatchesNamespace reports whether objects in a namespace with these labels can match.
func (m *Matcher) MatchesNamespace(namespaceLabels map[string]string) bool {
	return m.namespaces.Matches(labels.Set(namespaceLabels))
}

// OwnMismatch is Mismatch without namespaceSelector.
func (m *Matcher) OwnMismatch(automation string, obj *unstructured.Unstructured) (string, error) {
	chain := MadeThrough(obj)
	switch {
	case IsUnmanaged(obj):
		return "has " + Unmanaged, nil
	case m.itself && obj.GetName() != automation:
		return "is another Automation", nil
	case slices.Contains(chain, automation), len(chain) == 0 && isBookkeeping(obj):
		return "comes from Pawl's own work for Automations", nil
	case !m.objects.Matches(labels.Set(obj.GetLabels())):
		return "does not match spec.for.selector", nil
	}
	if holds, err := m.when.isTrue(Variables{VarObject: Visible(obj)}); holds || err != nil {
		return "", err
	}
	return "does not meet spec.for.when", nil
}

// Unmanaged is how messages name the annotation that IsUnmanaged reads.
const Unmanaged = "the annotation " + v1alpha1.AnnotationManaged + "=false"

// IsUnmanaged reports whether an object has opted out: it gets no new run, and its runs neither act nor undo.
func IsUnmanaged(obj metav1.Object) bool {
	return strings.EqualFold(text.Trim(obj.GetAnnotations()[v1alpha1.AnnotationManaged]), "false")
}

// GuardReads returns the fields of an object that can hold the undo of its runs.
func GuardReads() Fields {
	return Fields{
		{"metadata", "annotations", v1alpha1.AnnotationManaged},
		{"metadata", "annotations", v1alpha1.AnnotationProtectedDelete},
		{"metadata", "annotations", v1alpha1.AnnotationLieutenantProtectedDelete},
	}
}

// MadeThrough returns the chain of Automations that created an object.
func MadeThrough(obj metav1.Object) []string {
	return strings.Fields(obj.GetAnnotations()[v1alpha1.AnnotationMadeThrough])
}

func isBookkeeping(obj metav1.Object) bool {
	kind, _, _ := strings.Cut(object.OwnerOf(obj), "/")
	managedAs := obj.GetLabels()[v1alpha1.LabelManaged]
	isOurs := strings.EqualFold(kind, object.Automation.Name) || strings.EqualFold(kind, object.AutomationRun.Name)
	return managedAs == object.ManagedAsRecord || managedAs != object.ManagedAsApplied && isOurs
}
