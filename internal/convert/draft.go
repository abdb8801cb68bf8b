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

// fields is a JSON object that is being written.
type fields = map[string]any

// draft is a Pawl object that is being built from an old one.
type draft struct {
	*source
	kind          string
	metadata, out fields
	// origins has the ID of each old object that it stands for.
	origins []string
	// claims are further names, such as its ServiceAccount's, that no other draft may use.
	claims []string
}

// newDraft starts an object with the old one's name, labels and annotations.
func (s *source) newDraft() *draft {
	metadata := s.root.get("metadata")
	d := &draft{source: s, kind: s.gives, origins: []string{s.id}, out: fields{}}
	d.metadata = fields{"name": metadata.get("name").take()}
	for _, name := range []string{"labels", "annotations"} {
		entries := metadata.get(name)
		for _, key := range entries.names() {
			switch entry := entries.get(key); {
			case isAboutOldObject(key):
				entry.drop("it belongs to the old object")
			case entry.is(entry.peek()):
				set(d.metadata, entry.take(), name, key)
			default:
				entry.lose("it is no string: put it in quotes")
			}
		}
	}
	s.drafts = append(s.drafts, d)
	return d
}

// newLocalDraft is newDraft for a kind that keeps its namespace.
func (s *source) newLocalDraft() *draft {
	d := s.newDraft()
	set(d.metadata, s.takeNamespace(), "namespace")
	return d
}

// takeNamespace returns the object's namespace, or nil if it has none.
func (s *source) takeNamespace() any {
	s.root.get("metadata", "namespace").takeIf(s.namespace)
	if s.namespace == "" {
		return nil
	}
	return s.namespace
}

// sibling starts a further object from the same old one, with the fields that are set so far.
func (d *draft) sibling(name string) *draft {
	next := *d
	next.metadata, next.out = runtime.DeepCopyJSON(d.metadata), runtime.DeepCopyJSON(d.out)
	next.metadata["name"] = name
	d.drafts = append(d.drafts, &next)
	return &next
}

// These annotations hold a copy of the whole object, including its secrets.
var lastAppliedPrefixes = []string{
	corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/", "objectset.rio.cattle.io/", "kopf.zalando.org/",
}

var oldOperatorPrefixes = []string{
	"lieutenant.syn.tools/tenant-template", "reconcile.projectcapsule.dev/",
	"operators.coreos.com/", "operatorframework.io/", "olm.",
}

func repeatsObject(key string) bool { return hasAnyPrefix(key, lastAppliedPrefixes) }

func isAboutOldObject(key string) bool {
	tracks := key != v1alpha1.AnnotationProtectedDelete && replication.IsTracking(key)
	return tracks || repeatsObject(key) || hasAnyPrefix(key, oldOperatorPrefixes)
}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// set writes a value at a path. It ignores nil, and a path through a value of the wrong type, which finish refuses.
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
func (d *draft) carry(from *field, names ...string) { d.carryTo(nil, from, names...) }

// carryTo is carry to a place within the spec.
func (d *draft) carryTo(to []string, from *field, names ...string) {
	for _, name := range names {
		d.put(from.get(name), below(to, name)...)
	}
}

// put takes over one field, to a place in the spec.
func (d *draft) put(from *field, path ...string) {
	if from.is("") {
		from.drop("it is empty")
	}
	set(d.out, fit(from, d.schemaOf(path...)), path...)
}

// appendEntry takes over one item, to a list in the spec.
func (d *draft) appendEntry(item *field, path ...string) {
	appendTo(d.out, fitEntry(item, d.schemaOf(path...).Items.Schema), path...)
}

// fit takes as much of a field as the schema knows, or returns nil if that is nothing. It also takes a value of the
// wrong type, so that finish refuses it. A selector without that value would select more.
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
	obj := &unstructured.Unstructured{Object: fields{"metadata": d.metadata, "spec": d.out}}
	obj.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(d.kind))
	for _, fault := range d.Schemas.Check(obj) {
		d.refuse(fault.Field, "Pawl's %s would be refused: %s", d.kind, fault.Cause)
	}
	return obj
}
