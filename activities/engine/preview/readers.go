package preview

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/kinds"
)

// readers does the trigger's work for a plan: it finds the objects whose inputs have changed.
type readers struct {
	graph kind.Graph
	// inputs has those of every object, as they were when it was first seen or last woken.
	inputs map[object.Ref]kind.Inputs
	woken  sets.Set[object.Ref]
}

// wakeUp is an object that a change concerns.
type wakeUp struct {
	ref     object.Ref
	because string
	// inherited shows how the fields from its templates change.
	inherited step.Result
}

// find returns the objects to wake. The causes are the objects that the user or the latest walks have changed.
func (r *readers) find(live, planned *store, causes []object.Ref) (found []wakeUp) {
	all := r.index(planned)
	concerned := sets.New(r.graph.Dependants(touched(live, planned)...)...)
	versions := make([][2]metav1.Object, len(causes))
	for i, cause := range causes {
		versions[i] = [2]metav1.Object{asStored(live.before[cause]), asStored(planned.changes[cause])}
	}
	for _, ref := range all {
		w := wakeUp{ref: ref}
		for i, indirect := 0, r.inputs[ref].Indirect; indirect != nil && w.because == "" && i < len(causes); i++ {
			w.because = indirect(causes[i], versions[i][0], versions[i][1])
		}
		if concerned.Has(ref) {
			r.compare(&w, live, planned, causes)
		}
		if w.because != "" {
			found = append(found, w)
		}
	}
	return found
}

// index returns every object that has runs, in a fixed order, and adds the new ones to the graph.
func (r *readers) index(planned *store) (all []object.Ref) {
	if r.inputs == nil {
		r.inputs, r.woken = map[object.Ref]kind.Inputs{}, sets.New[object.Ref]()
	}
	for _, k := range kinds.Served(planned.Settings) {
		if k.Inputs == nil || k.PlannedByExtension {
			continue
		}
		first := len(all)
		for _, obj := range planned.List(k.Name, "") {
			ref := k.RefTo(obj)
			if _, known := r.inputs[ref]; !known {
				view := kind.NewView(planned, planned.Settings)
				r.inputs[ref] = inputsOf(ref, obj.(v1alpha1.Object), view)
				r.graph.Set(ref, view.Reads())
			}
			all = append(all, ref)
		}
		slices.SortFunc(all[first:], compareRefs)
	}
	return all
}

// inputsOf returns no inputs for an object on which its kind panics. The trigger stalls that object.
func inputsOf(ref object.Ref, obj v1alpha1.Object, view *kind.View) (in kind.Inputs) {
	_ = recoverPanic(func() error {
		in = kinds.Named(ref.Kind).Inputs(obj, view)
		return nil
	})
	return in
}

func compareRefs(a, b object.Ref) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// touched returns the dependencies that the plan's changes touch.
func touched(live, planned *store) (dependencies []object.Ref) {
	for ref := range planned.changes {
		dependencies = append(dependencies, kind.Changed(ref)...)
		if k := kinds.Named(ref.Kind); len(k.Indexes) > 0 {
			dependencies = append(dependencies, k.ChangedInIndexes(live.Get(ref), planned.Get(ref))...)
		}
		for _, k := range kinds.All {
			if k.Records != nil && ref.Kind == kind.ConfigMaps.Kind && ref.Namespace == live.Settings.SystemNamespace {
				dependencies = append(dependencies, k.Records.Dependency())
			}
		}
	}
	return dependencies
}

// compare gives w a reason if the object's inputs differ from those in the cluster, or those that last woke it.
func (r *readers) compare(w *wakeUp, live, planned *store, causes []object.Ref) {
	obj := planned.Get(w.ref).(v1alpha1.Object)
	view := kind.NewView(planned, planned.Settings)
	before, after := r.inputs[w.ref], inputsOf(w.ref, obj, view)
	r.graph.Set(w.ref, view.Reads())
	if !r.woken.Has(w.ref) {
		before = inputsOf(w.ref, obj, kind.Untracked(live, live.Settings))
	}
	switch part, differs := differingPart(before.Parts, after.Parts); {
	case !reflect.DeepEqual(before.Inherited, after.Inherited):
		w.because = "it inherits from " + blame(view, planned, causes, true).String()
		if before.Inherited != nil && after.Inherited != nil {
			w.inherited = inherited(w.ref, before.Inherited, after.Inherited)
		}
	case differs:
		w.because = cmp.Or(w.because, part.Because, "it reads "+blame(view, planned, causes, false).String())
	default:
		return
	}
	r.inputs[w.ref] = after
	r.woken.Insert(w.ref)
}

// blame picks the changed object to name in a reason, among those that a view has read. A template is always one of
// Pawl's own objects. Any other input is more likely a Secret or the like, which a step may have written.
func blame(view *kind.View, planned *store, causes []object.Ref, isTemplate bool) (fallback object.Ref) {
	for _, ref := range slices.Concat(causes, planned.sorted) {
		if !view.Reads().HasAny(kind.Changed(ref)...) {
			continue
		}
		if isOwn(ref.Kind) == isTemplate {
			return ref
		}
		fallback = cmp.Or(fallback, ref)
	}
	return cmp.Or(fallback, planned.sorted[0])
}

// differingPart returns a part that only one of the two lists has.
func differingPart(before, after []kind.Part) (kind.Part, bool) {
	for _, lists := range [][2][]kind.Part{{after, before}, {before, after}} {
		for _, part := range lists[0] {
			if !slices.ContainsFunc(lists[1], func(other kind.Part) bool { return other.Hash == part.Hash }) {
				return part, true
			}
		}
	}
	return kind.Part{}, false
}

func inherited(ref object.Ref, before, after map[string]any) step.Result {
	var plain [2]map[string]any
	encoded, _ := json.Marshal([]any{before, after}) // A spec was decoded from JSON.
	_ = json.Unmarshal(encoded, &plain)
	change := step.Change{Action: step.Update, What: "what " + ref.String() + " inherits"}
	change.Before, change.After = plan.Objects(plain[0], plain[1])
	if change.Before == change.After {
		return step.Result{}
	}
	return step.Result{Changes: []step.Change{change}}
}
