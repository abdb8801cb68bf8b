package convert

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/replication"
)

// fields are those of an object that is being written.
type fields = map[string]any

// draft is one of Pawl's objects in the making.
type draft struct {
	*source
	kind          string
	metadata, out fields
	// origins has the ID of each old object that it stands for.
	origins []string
	// claims are names beside its own that no other object may have.
	claims []string
}

// newDraft starts an object with the old one's name, labels and annotations.
func (s *source) newDraft() *draft {
	metadata := s.root.get("metadata")
	d := &draft{source: s, kind: s.gives, origins: []string{s.id}, out: fields{}, metadata: fields{"name": metadata.get("name").take()}}
	for _, name := range []string{"labels", "annotations"} {
		marks := metadata.get(name)
		for _, key := range marks.names() {
			switch mark := marks.get(key); {
			case isAboutOldObject(key):
				mark.drop("it belongs to the old object")
			case mark.is(mark.peek()):
				set(d.metadata, mark.take(), name, key)
			default:
				mark.lose("it is no string: put it in quotes")
			}
		}
	}
	s.drafts = append(s.drafts, d)
	return d
}

// newLocalDraft is newDraft for a kind that keeps its namespace.
func (s *source) newLocalDraft() *draft {
	d := s.newDraft()
	if s.root.get("metadata", "namespace").takeIf(s.namespace); s.namespace != "" {
		d.metadata["namespace"] = s.namespace
	}
	return d
}

// sibling starts a further object from the same old one, with the fields that are set so far.
func (d *draft) sibling(name string) *draft {
	next := *d
	next.metadata, next.out = runtime.DeepCopyJSON(d.metadata), runtime.DeepCopyJSON(d.out)
	next.metadata["name"] = name
	d.drafts = append(d.drafts, &next)
	return &next
}

// These hold a copy of the whole object, secrets and all.
var repeatingMarks = []string{
	corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/", "objectset.rio.cattle.io/", "kopf.zalando.org/",
}

var oldMarks = []string{
	"lieutenant.syn.tools/tenant-template", "reconcile.projectcapsule.dev/", "operators.coreos.com/", "operatorframework.io/", "olm.",
}

func repeatsObject(key string) bool { return hasAnyPrefix(key, repeatingMarks) }

func isAboutOldObject(key string) bool {
	tracks := key != v1alpha1.AnnotationProtectedDelete && replication.IsTracking(key)
	return tracks || repeatsObject(key) || hasAnyPrefix(key, oldMarks)
}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// set passes over nil, and over a path through what has the wrong type, which is refused later.
func set(into fields, value any, path ...string) {
	switch {
	case value == nil:
	case len(path) == 1:
		into[path[0]] = value
	case into[path[0]] == nil:
		into[path[0]] = fields{}
		fallthrough
	default:
		if within, isMap := into[path[0]].(fields); isMap {
			set(within, value, path[1:]...)
		}
	}
}

func appendTo(into fields, value any, path ...string) {
	list, _, _ := unstructured.NestedFieldNoCopy(into, path...)
	items, _ := list.([]any)
	set(into, append(items, value), path...)
}

func (d *draft) schemaOf(path ...string) *spec.Schema {
	return d.Schemas.At(d.kind, append([]string{"spec"}, path...)...)
}

// carry takes over the fields of from that Pawl's spec spells the same.
func (d *draft) carry(from *field, names ...string) {
	for _, name := range names {
		d.put(from.get(name), name)
	}
}

// put takes over one field, to a place in the spec.
func (d *draft) put(from *field, path ...string) {
	if from.is("") {
		from.drop("it is empty")
	}
	set(d.out, fit(from, d.schemaOf(path...)), path...)
}

// fit takes as much of a field as the schema knows, or returns nil if that is nothing.
// It also takes what has the wrong type, to be refused: without it, a selector would select more.
func fit(f *field, schema *spec.Schema) any {
	switch {
	case f.settled():
		return nil
	case len(f.items) > 0 && schema.Items != nil:
		items := []any{}
		for _, item := range f.items {
			if !item.settled() {
				items = append(items, fitEntry(item, schema.Items.Schema))
			}
		}
		return items
	case f.keys == nil || len(schema.Properties) == 0 && schema.AdditionalProperties == nil:
		return f.take()
	}
	out := fields{}
	for name, child := range f.keys {
		switch below := crd.Below(schema, name); {
		case below == nil, child.settled():
		case schema.AdditionalProperties != nil:
			out[name] = fitEntry(child, below)
		case child.is(""):
			child.drop("it is empty") // Go programs write those too.
		default:
			set(out, fit(child, below), name)
		}
	}
	if _, isSelector := schema.Properties["matchLabels"]; isSelector && len(f.keys) == 0 {
		return f.take()
	} else if len(out) == 0 && !isSelector {
		return nil
	}
	return out
}

// fitEntry is fit for an entry of a list or a map, which counts even if it is empty.
func fitEntry(f *field, schema *spec.Schema) any {
	if fitted := fit(f, schema); fitted != nil {
		return fitted
	}
	if len(f.keys) == 0 {
		f.take()
	}
	return fields{}
}

// suspend keeps Pawl from acting on an object that needs an edit first.
func (d *draft) suspend() {
	if crd.Below(d.schemaOf(), "suspend") != nil {
		d.out["suspend"] = true
	}
}

// finish returns the object, and refuses it if the API server would.
func (d *draft) finish() *unstructured.Unstructured {
	if newField("", d.out).mentions(withheld) {
		d.suspend()
	}
	set(d.metadata, strings.Join(d.origins, ","), "annotations", v1alpha1.AnnotationImportedFrom)
	obj := &unstructured.Unstructured{Object: fields{"apiVersion": v1alpha1.GroupVersion.String(), "kind": d.kind, "metadata": d.metadata, "spec": d.out}}
	for _, fault := range d.Schemas.Check(obj) {
		d.refuse(fault.Field, "Pawl's %s would be refused: %s", d.kind, fault.Cause)
	}
	return obj
}
