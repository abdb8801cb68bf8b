package validate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/deploy"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/crd"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// TestKind is the kind of the cases of `pawl test`. It has no CRD.
var TestKind = v1alpha1.GroupVersion.WithKind("AutomationTest")

// Checker knows Pawl's kinds, those of Kubernetes, and those of the CRDs that it was given.
// It is not safe for concurrent use.
type Checker struct {
	custom  map[schema.GroupVersionKind]*knownKind
	schemas map[schema.GroupVersion]*automations.Schemas
}

// NewChecker takes the CRDs among some documents. Of two for one kind the later counts, but Pawl's own always do.
func NewChecker(documents ...*Document) (*Checker, error) {
	own, err := deploy.Manifests(group.All())
	if err != nil {
		return nil, err
	}
	var given []*unstructured.Unstructured
	for _, d := range documents {
		given = append(given, d.Object)
	}
	c := &Checker{
		custom: map[schema.GroupVersionKind]*knownKind{}, schemas: map[schema.GroupVersion]*automations.Schemas{},
	}
	for _, obj := range append(given, own...) {
		if obj.GroupVersionKind() == crdKind {
			kinds, _ := define(obj) // Admit reports the faults.
			maps.Copy(c.custom, kinds)
		}
	}
	return c, nil
}

// Admit checks an object as the API server would, and returns a copy with the defaults of its CRD. An object of an
// unknown kind comes back as it is. Each cause begins with its field, which Document.Locate can find.
func (c *Checker) Admit(obj *unstructured.Unstructured) (admitted *unstructured.Unstructured, causes []string) {
	admitted = obj.DeepCopy()
	if why := c.whyNotServed(obj.GroupVersionKind()); why != "" {
		return admitted, []string{"kind: " + why}
	}
	if known := c.kindOf(obj.GroupVersionKind()); known != nil {
		for _, fault := range known.admit(admitted) {
			causes = append(causes, strings.TrimPrefix(fault.Field+": "+fault.Cause, ": "))
		}
	}
	slices.Sort(causes)
	return admitted, slices.Compact(causes)
}

// IsClusterScoped is false for a kind that is not known.
func (c *Checker) IsClusterScoped(kind schema.GroupVersionKind) bool {
	known := c.kindOf(kind)
	return known != nil && !known.namespaced
}

// Check is Admit for a document, followed by Pawl's own checks that need no other object.
func (c *Checker) Check(d *Document) (*unstructured.Unstructured, []Problem) {
	r := c.newRun()
	s := r.admit(d)
	r.checkAsPawl(s)
	return s.admitted, r.Problems
}

// Report is the outcome of a check of all documents.
type Report struct {
	Problems []Problem `json:"problems"`
	// Checked counts the objects by their kind, where it has a CRD. Partly counts those of built-in kinds, of which
	// only the names and types of the fields and the metadata are checked. Unchecked counts the rest.
	Checked   map[string]int `json:"checked"`
	Partly    map[string]int `json:"partlyChecked"`
	Unchecked map[string]int `json:"unchecked"`
	// Notes name the files and fields that are not checked.
	Notes []Note `json:"notes"`
}

// run is one check of some documents.
type run struct {
	*Checker
	Report
	// byName has the documents that others can refer to.
	byName map[object.Ref][]*subject
}

// subject is a document, and what the API server would store of it.
type subject struct {
	*Document
	admitted *unstructured.Unstructured
	// isSound is set if Pawl's checks can rely on the schema: only labels, annotations or unknown fields are wrong.
	isSound, isRefused bool
}

func (c *Checker) newRun() *run {
	report := Report{Checked: map[string]int{}, Partly: map[string]int{}, Unchecked: map[string]int{}}
	return &run{Checker: c, Report: report, byName: map[object.Ref][]*subject{}}
}

// CheckAll checks every document. An object that names another, as a Cluster does its Tenant, is checked with it.
func (c *Checker) CheckAll(files Files) Report {
	r := c.newRun()
	r.Problems, r.Notes = append([]Problem{}, files.Problems...), append([]Note{}, files.Notes...)
	var subjects []*subject
	for _, d := range files.Documents {
		if _, isEncrypted, _ := unstructured.NestedFieldNoCopy(d.Object.Object, "sops", "mac"); isEncrypted {
			r.Notes = append(r.Notes, d.note("", "SOPS has encrypted it: pipe `sops decrypt` into `-f -`"))
		} else if d.Object.GroupVersionKind() != TestKind {
			subjects = append(subjects, r.admit(d))
		}
	}
	for _, s := range subjects {
		r.checkAsPawl(s)
	}
	slices.SortFunc(r.Problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Cause, b.Cause))
	})
	slices.SortFunc(r.Notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Text, b.Text))
	})
	r.Problems, r.Notes = slices.Compact(r.Problems), slices.Compact(r.Notes)
	return r.Report
}

var isInLabels = regexp.MustCompile(`^metadata\.(labels|annotations)`)

func (r *run) admit(d *Document) *subject {
	kind := d.Object.GroupVersionKind()
	isOthers := !d.named && kind.Group != v1alpha1.GroupVersion.Group
	name, known := text.Line(kind.GroupKind().String(), 200), r.kindOf(kind)
	// Some tools' settings have a kind and the apiVersion v1, as a kubeconfig does.
	if known == nil && (r.whyNotServed(kind) == "" || isOthers && d.Object.Object["metadata"] == nil) {
		r.Unchecked[name]++
		return &subject{Document: d, admitted: d.Object.DeepCopy()}
	}
	if known != nil && known.schema == nil {
		r.Partly[name]++
	} else {
		r.Checked[name]++
	}
	admitted, causes := r.Admit(d.Object)
	s := &subject{Document: d, admitted: admitted, isSound: true, isRefused: len(causes) > 0}
	for _, cause := range causes {
		s.isSound = s.isSound && (strings.HasSuffix(cause, crd.UnknownField) || isInLabels.MatchString(cause))
		value, _ := valueAt(d.Object.Object, follow(d.Object.Object, cause)).(string)
		if isOthers && templateMarks.MatchString(value) {
			r.Notes = append(r.Notes, d.note(cause, "the value seems to be for another tool to fill in"))
		} else {
			r.Problems = append(r.Problems, d.problemAt(cause, cause))
		}
	}
	if ref := (object.Ref{Kind: name, Namespace: admitted.GetNamespace(), Name: admitted.GetName()}); s.isSound {
		r.byName[ref] = append(r.byName[ref], s)
	}
	return s
}

// lookUp returns the object that another names: the one in the same file or kustomization, or else the only one.
// The kind of the ref has its group.
func (r *run) lookUp(from *subject, ref object.Ref) *subject {
	all := r.byName[ref]
	if i := slices.IndexFunc(all, func(s *subject) bool { return s.File == from.File }); i >= 0 {
		return all[i]
	}
	if len(all) == 1 {
		return all[0]
	}
	return nil
}
