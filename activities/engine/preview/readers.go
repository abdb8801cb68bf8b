package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/kinds"
)

// readers knows what every object's inputs read, and what those inputs were when the object was last woken.
type readers struct {
	*cluster
	graph kind.Graph
	known sets.Set[object.Ref]
	woken map[object.Ref]inputs
}

// inputs are an object's inputs, with the indirect one worked out.
type inputs struct {
	kind.Inputs
	indirect string
	reads    sets.Set[object.Ref]
}

func inputsOf(k kind.Kind, obj v1alpha1.Object, s *store) inputs {
	view := kind.NewView(s, s.Settings)
	in := inputs{Inputs: k.Inputs(obj, view), reads: view.Reads()}
	if in.Indirect != nil {
		in.indirect = in.Indirect.Digest()
	}
	return in
}

// wakeReaders does as the trigger would after some objects have changed or run: it wakes each object whose inputs differ.
func (p *planner) wakeReaders(ctx context.Context, causes []*job) error {
	if len(causes) == 0 {
		return nil
	}
	r := &p.readers
	if r.cluster == nil {
		r.cluster, r.known, r.woken = newCluster(ctx, p.Activities, p.sketch), sets.New[object.Ref](), map[object.Ref]inputs{}
	}
	changes := p.sketch.Changes()
	live, planned := r.store(changes, false), r.store(changes, true)
	var touched []object.Ref
	for ref := range changes {
		touched = append(touched, dependenciesOn(ref, live, planned)...)
	}
	concerned := sets.New(r.graph.Dependants(touched...)...)

	for _, k := range kinds.Served(p.Settings) {
		if k.Inputs == nil || slices.Contains(p.Unwalked, k.Name) {
			continue
		}
		objects := planned.List(k.Name, "")
		slices.SortFunc(objects, func(a, b metav1.Object) int { return strings.Compare(k.RefTo(a).ID(), k.RefTo(b).ID()) })
		for _, obj := range objects {
			ref := k.RefTo(obj)
			if r.known.Has(ref) && !concerned.Has(ref) {
				continue
			}
			after := inputsOf(k, obj.(v1alpha1.Object), planned)
			r.known.Insert(ref)
			r.graph.Set(ref, after.reads)
			if !after.reads.HasAny(touched...) {
				continue
			}
			before, wasWoken := r.woken[ref]
			if !wasWoken {
				before = inputsOf(k, obj.(v1alpha1.Object), live)
			}
			if err := p.wakeIfChanged(ctx, ref, before, after, causes); err != nil {
				return err
			}
		}
	}
	return r.err
}

// dependenciesOn returns the dependencies that the plan's change to an object touches.
func dependenciesOn(ref object.Ref, live, planned *store) []object.Ref {
	touched := kind.Changed(ref)
	if isOwn(ref.Kind) {
		return append(touched, kinds.Named(ref.Kind).ChangedInIndexes(live.Get(ref), planned.Get(ref))...)
	}
	for _, k := range kinds.All {
		if k.Records != nil && ref.Kind == kind.ConfigMaps.Kind && ref.Namespace == live.Settings.SystemNamespace {
			touched = append(touched, k.Records.Dependency())
		}
	}
	return touched
}

func (p *planner) wakeIfChanged(ctx context.Context, ref object.Ref, before, after inputs, causes []*job) error {
	// The cause is the first object that was read by name. For a list there is no telling, and the first will do.
	cause := causes[max(0, slices.IndexFunc(causes, func(j *job) bool { return after.reads.Has(j.Ref()) }))].Ref()
	inherits := !reflect.DeepEqual(before.Inherited, after.Inherited)
	part, differs := differingPart(before.Parts, after.Parts)
	var because string
	switch {
	case inherits:
		because = "it inherits from " + cause.String()
	case after.Indirect != nil && before.indirect != after.indirect:
		because = after.Indirect.Because(cause)
	case differs:
		because = cmp.Or(part.Because, "it reads "+cause.String())
	default:
		return nil
	}
	p.readers.woken[ref] = after
	j, err := p.wake(ctx, ref.Parent(), because)
	if j != nil && j.Live != nil && !j.Deleting && inherits && before.Inherited != nil && after.Inherited != nil {
		j.record("Inherit", inherited(j.Ref(), before.Inherited, after.Inherited), nil, nil)
	}
	return err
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

// wake has an object walked, or walked again. It returns nil if there is no such object.
func (p *planner) wake(ctx context.Context, ref object.Ref, because string) (*job, error) {
	if j := p.byRef[ref]; j != nil {
		j.settled = false
		return j, nil
	}
	var versions [2]*unstructured.Unstructured
	for i, sketch := range []*kube.Sketch{nil, p.sketch} {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(ref.Kind))
		if found, err := p.Kube.Get(kube.WithSketch(ctx, sketch), ref, obj); err != nil {
			return nil, err
		} else if found {
			versions[i] = obj
		}
	}
	if versions[1] == nil {
		return nil, nil
	}
	// It stays this version for the whole plan.
	p.sketch.Put(versions[1], versions[0] == nil)
	return p.add(plan.Subject{Live: versions[0], Object: versions[1]}, because), nil
}

// wakeWritten wakes Pawl's own objects that a step has created, edited or deleted.
func (p *planner) wakeWritten(ctx context.Context) error {
	for _, obj := range p.sketch.Objects(v1alpha1.GroupVersion.Group) {
		j := p.byRef[object.RefOf(obj)]
		if j != nil && (j.Deleting || !object.Deleting(obj)) || kinds.Named(obj.GetKind()).Inputs == nil {
			continue
		}
		because := "a step writes it"
		if object.Deleting(obj) {
			because = "a step deletes it"
		}
		if _, err := p.wake(ctx, object.RefOf(obj), because); err != nil {
			return err
		}
	}
	return nil
}
