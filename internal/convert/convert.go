// Package convert turns the objects of the operators that Pawl replaces into Pawl's own. Every field that is not
// carried over is named in a finding. Nothing that the package returns contains a secret.
package convert

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/core/text"
)

// Weight says how much a finding matters.
type Weight int

// The weights.
const (
	// Unneeded is for bookkeeping, and for what Pawl works out for itself.
	Unneeded Weight = iota
	// Advice is something to do or to know before the new object is created.
	Advice
	// Lost is for a field that mattered, and is not carried over.
	Lost
	// Refused is for a problem that fails the whole import.
	Refused
)

// Finding is a remark about one old object.
type Finding struct {
	Weight Weight
	// Object is the ID of the old object. Field is empty for a finding about the whole object.
	Object, Field string
	Text          string
}

// Options say how to convert.
type Options struct {
	Schemas *crd.Schemas
	// SystemNamespace is Pawl's system namespace. Namespace is the default for objects that name none.
	SystemNamespace, Namespace string
	// MergeTenants makes one Tenant of Lieutenant's and Capsule's of the same name.
	MergeTenants bool
	// Except has the IDs of objects to leave out, as in cluster.syn.tools/lieutenant/c-prod.
	Except []string
	// ShowValues carries over the values of CI and environment variables, unless they are marked as secrets.
	ShowValues bool
	// Now tells which bootstrap tokens have expired.
	Now time.Time
	// Files has the file or kustomization that each object comes from, if it has one.
	Files map[*unstructured.Unstructured]string
}

// Result is the outcome of Convert. It does not depend on the order of the input.
type Result struct {
	// Objects are in an order in which to create them. There are none if anything is refused.
	Objects  []*unstructured.Unstructured
	Findings []Finding
}

// Count returns the number of findings with that weight.
func (r Result) Count(weight Weight) (count int) {
	for _, finding := range r.Findings {
		if finding.Weight == weight {
			count++
		}
	}
	return count
}

func idOf(kind schema.GroupKind, namespace, name string) string {
	const longest = 600
	return text.Line(strings.ToLower(kind.String())+strings.TrimSuffix("/"+namespace, "/")+"/"+name, longest)
}

// conversion is the state of one call of Convert.
type conversion struct {
	Options
	// sources holds every object, by its ID.
	sources map[string]*source
	// byKind holds the old operators' objects.
	byKind map[schema.GroupKind][]*source
	drafts []*draft
	notes  []Finding
}

// source is an old object.
type source struct {
	*conversion
	obj                 *unstructured.Unstructured
	id, name, namespace string
	root, spec, status  *field
	// rank is the index of its kind in kinds, or len(kinds). gives is the Pawl kind that it becomes.
	rank  int
	gives string
}

// Convert converts the old operators' objects, and modifies no input. Of the other objects it reads only Pawl's own,
// whose names are taken, and the Deployments of synapse-operator.
func Convert(objects []*unstructured.Unstructured, options Options) (Result, error) {
	c := &conversion{Options: options, sources: map[string]*source{}, byKind: map[schema.GroupKind][]*source{}}
	for _, obj := range objects {
		c.add(obj)
	}
	for _, id := range c.Except {
		if c.sources[id] == nil {
			return Result{}, fmt.Errorf("--except names %q, which is not among the objects: "+
				"write it as the report does", id)
		}
	}
	maps.DeleteFunc(c.sources, func(id string, _ *source) bool { return slices.Contains(c.Except, id) })
	isOther := func(s *source) bool { return OriginOf(s.obj.GroupVersionKind().Group) == "" }
	old := slices.DeleteFunc(slices.Collect(maps.Values(c.sources)), isOther)
	slices.SortFunc(old, func(a, b *source) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.id, b.id)) })
	for _, s := range old {
		kind := s.obj.GroupVersionKind().GroupKind()
		c.byKind[kind] = append(c.byKind[kind], s)
	}
	for _, s := range old {
		s.convert()
	}
	if c.MergeTenants {
		c.mergeTenants()
	}
	var result Result
	for _, d := range c.drafts {
		result.Objects = append(result.Objects, d.finish())
	}
	c.refuseCollisions()
	result.Findings = c.notes
	for _, s := range old {
		s.dropBookkeeping()
		for _, finding := range s.root.report(false) {
			finding.Object = s.id
			result.Findings = append(result.Findings, finding)
		}
	}
	slices.SortFunc(result.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(b.Weight, a.Weight),
			cmp.Compare(a.Field, b.Field), cmp.Compare(a.Text, b.Text))
	})
	result.Findings = slices.Compact(result.Findings)
	if result.Count(Refused) > 0 {
		result.Objects = nil
	}
	return result, nil
}

func (c *conversion) add(obj *unstructured.Unstructured) {
	kind := obj.GroupVersionKind().GroupKind()
	s := &source{conversion: c, obj: obj, name: obj.GetName(), namespace: obj.GetNamespace(), rank: rankOf(kind)}
	s.root = newField("", obj.Object)
	if s.rank < len(kinds) {
		s.gives, s.namespace = kinds[s.rank].gives, cmp.Or(s.namespace, c.Namespace)
		if !kinds[s.rank].namespaced {
			s.namespace = ""
		}
	}
	s.id, s.spec, s.status = idOf(kind, s.namespace, s.name), s.root.get("spec"), s.root.get("status")
	if earlier := c.sources[s.id]; earlier == nil {
		c.sources[s.id] = s
	} else if OriginOf(kind.Group) != "" && !slices.Contains(c.Except, s.id) && !reflect.DeepEqual(earlier.obj, obj) {
		s.refuse("", "it is given twice, with a difference%s", c.placesOf(earlier.obj, obj))
	}
}

func (c *conversion) placesOf(a, b *unstructured.Unstructured) string {
	if c.Files[a] == c.Files[b] {
		return ": keep one of the two"
	}
	return fmt.Sprintf(", in %s and in %s: name only one of them with -f", c.Files[a], c.Files[b])
}

// all returns the objects of a kind, by ID.
func (c *conversion) all(group, kind string) []*source {
	return c.byKind[schema.GroupKind{Group: group, Kind: kind}]
}

// find returns another object, or nil.
func (c *conversion) find(group, kind, namespace, name string) *source {
	return c.sources[idOf(schema.GroupKind{Group: group, Kind: kind}, namespace, name)]
}

func (s *source) convert() {
	switch i := s.rank; {
	case i == len(kinds):
		s.root.lose("Pawl has no such kind")
	case kinds[i].convert == nil:
		s.root.drop("it is the old operator's own bookkeeping")
	case s.isDeleted():
		s.root.lose("it is being deleted: let the old operator finish that")
	default:
		kinds[i].convert(s)
	}
}

func (s *source) isDeleted() bool { return s.root.get("metadata", "deletionTimestamp") != nil }

func (s *source) dropBookkeeping() {
	if s.root.verdict != nil {
		return
	}
	s.root.get("apiVersion").take()
	s.root.get("kind").take()
	s.status.drop("Pawl works out its own")
	for _, name := range []string{
		"namespace", "uid", "resourceVersion", "generation", "generateName", "creationTimestamp", "selfLink",
		"managedFields", "ownerReferences", "finalizers",
	} {
		s.root.get("metadata", name).drop("it belongs to the old object")
	}
}

func (s *source) note(weight Weight, field, format string, args ...any) {
	s.notes = append(s.notes, Finding{Weight: weight, Object: s.id, Field: field, Text: fmt.Sprintf(format, args...)})
}

func (s *source) advise(format string, args ...any) { s.note(Advice, "", format, args...) }

func (s *source) refuse(field, format string, args ...any) { s.note(Refused, field, format, args...) }

// adopt is the creationPolicy of all that is imported.
const adopt = string(v1alpha1.CreationPolicyAdopt)
