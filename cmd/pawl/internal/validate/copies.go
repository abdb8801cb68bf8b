package validate

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/manifest"
	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/replication"
)

func (r *run) checkCopies(s *subject, owner v1alpha1.Replicator) {
	plan, err := replication.Parse(owner, settings.Default().SystemNamespace)
	if err != nil {
		r.stall(s, err)
		return
	}
	for _, kind := range plan.Kinds() {
		if why := r.whyNotCopied(kind); why != "" {
			plan.Withhold(kind, func(field string) error { return fmt.Errorf("%s: %s", field, why) })
		}
	}
	for _, err := range plan.Problems {
		r.addStall(s.problemAt(intoItem(err.Error()), err.Error()))
	}
	for _, list := range []string{"items", "templates"} {
		entries, _, _ := unstructured.NestedSlice(s.admitted.Object, "spec", "additionalResources", list)
		for i, entry := range entries {
			r.checkItem(s, fmt.Sprintf("spec.additionalResources.%s[%d]", list, i), entry)
		}
	}
}

// intoItem joins the field of an item with the field within it, which a cause names next.
func intoItem(cause string) string { return strings.Replace(cause, "]: ", "].", 1) }

func (r *run) whyNotCopied(kind schema.GroupVersionKind) string {
	if known := r.kindOf(kind); known != nil && !known.namespaced {
		return "a " + kind.Kind + " is cluster-scoped, and only what lives in a namespace can be copied"
	}
	return r.whyNotServed(kind)
}

// checkItem takes an object, or a string of objects in YAML. Pawl's own parser has reported what cannot be read.
func (r *run) checkItem(s *subject, field string, entry any) {
	if draft, isObject := entry.(map[string]any); isObject {
		r.checkDraft(s, field, draft)
		return
	}
	written, _ := entry.(string)
	inner := reader{Source: manifest.Source{Content: []byte(written)}}
	inner.read()
	for _, d := range inner.Documents {
		for _, fault := range r.faultsOfDraft(s, field, d.Object.Object) {
			_, line := d.Locate(fault.Field)
			r.stall(s, fmt.Errorf("%s: line %d: %s: %s", field, line, fault.Field, fault.Cause))
		}
	}
}

// checkDraft checks an object within a spec, which Pawl fills in and applies.
func (r *run) checkDraft(s *subject, field string, draft map[string]any) {
	for _, fault := range r.faultsOfDraft(s, field, draft) {
		r.stall(s, fmt.Errorf("%s.%s: %s", field, fault.Field, fault.Cause))
	}
}

func (r *run) faultsOfDraft(s *subject, field string, draft map[string]any) []crd.Fault {
	kind := kindIn(draft)
	if known := r.kindOf(kind); known != nil {
		return known.checkDraft(draft)
	}
	r.noteUnknown(s, field, kind)
	return nil
}

// noteUnknown names a kind within a spec whose CRD was not given.
func (r *run) noteUnknown(s *subject, field string, kind schema.GroupVersionKind) {
	if kind.Kind != "" && kind.Version != "" && r.kindOf(kind) == nil && r.whyNotServed(kind) == "" {
		r.Notes = append(r.Notes, s.note(field, "the fields of %s, whose CRD is not given", kind.GroupKind()))
	}
}

func kindIn(fields map[string]any) schema.GroupVersionKind {
	return (&unstructured.Unstructured{Object: fields}).GroupVersionKind()
}
