package automations

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// ReasonNoFixture is for a step of a rehearsal that reads something which the Scene does not give.
const ReasonNoFixture = "MissingFixture"

// Rehearsal is a run that reaches nothing, for `pawl test`. Only the last act of each step is a stand-in: conditions,
// loops, `once`, outputs and the inventory are those of a real run.
type Rehearsal struct {
	job   *job
	kinds Kinds
	scene Scene
	made  map[string][]any
	// applied has the objects that the steps have applied, by the keys of their entries.
	applied map[string]*unstructured.Unstructured
}

// Kinds stands in for what the API server knows of kinds.
type Kinds interface {
	IsClusterScoped(schema.GroupVersionKind) bool
	// Check returns an objection to an object, as far as its kind is known.
	Check(*unstructured.Unstructured) error
}

// Scene is the world of one pass.
type Scene struct {
	Object          *unstructured.Unstructured
	NamespaceLabels map[string]string
	Now             time.Time
	// Found has what each step finds, by the step's name.
	Found map[string]any
}

// Performance is what a pass or an undo has done.
type Performance struct {
	// Mismatch says why the object has no run.
	Mismatch string
	// Made has what each step has written.
	Made                    map[string][]any
	Deleted, Retained, Held []string
	Waits                   []string
	Failures                []error
}

// NewRehearsal returns a rehearsal that has made nothing yet.
func NewRehearsal(automation string, program *automations.Program, kinds Kinds) *Rehearsal {
	r := &Rehearsal{kinds: kinds, applied: map[string]*unstructured.Unstructured{}}
	run := automations.NewRun(automation, program.Revision, v1alpha1.MatchedObject{})
	ref := object.AutomationRun.Ref("", run.Name)
	store := kube.NewStore[*corev1.Secret](nil, automations.StateRef("", run.Name), ref, object.ManagedAsRecord)
	store.InMemory = true
	r.job = &job{
		Systems: &Systems{Settings: settings.Default()}, rehearsal: r,
		in: step.Input{Target: step.Target{Ref: ref}}, run: run, program: program,
		state: &state{Store: *store, staged: map[string]kube.Edit{}},
	}
	return r
}

// Pass does the steps in turn, and undoes what they no longer want.
func (r *Rehearsal) Pass(ctx context.Context, scene Scene) (p Performance, err error) {
	j := r.job
	r.scene, r.made, j.object = scene, map[string][]any{}, scene.Object.DeepCopy()
	j.run.Spec.Object = automations.Matched(j.object)
	j.object.SetUID("rehearsed")
	if own := r.applied[(destination{}).entryKey(j.run.Spec.Object)]; own != nil {
		object.Overlay(j.object.Object, own.Object)
		setMadeThrough(j.object, automations.MadeThrough(scene.Object))
	}
	if p.Mismatch, err = j.program.Mismatch(j.run.Spec.Automation, j.object, scene.NamespaceLabels); err != nil {
		return Performance{Failures: []error{err}}, nil //nolint:nilerr // A case may expect this failure.
	} else if p.Mismatch != "" {
		return r.undo(ctx, p, j.state.inventory())
	}
	h := j.state.header()
	h.Clock = j.program.ClockAt(scene.Now, h.Clock)
	if err := j.state.putHeader(ctx, h); err != nil {
		return p, err
	}
	var unfinished []string
	for _, s := range j.program.Steps {
		if needsAny(s, unfinished) {
			unfinished = append(unfinished, s.Name)
		} else if result, err := j.do(ctx, s); err != nil {
			p.Failures, unfinished = append(p.Failures, err), append(unfinished, s.Name)
		} else if result.Waiting != nil {
			p.Waits, unfinished = append(p.Waits, s.Name+": "+result.Waiting.Message), append(unfinished, s.Name)
		}
	}
	p.Made = r.made
	return r.undo(ctx, p, j.unwanted(unfinished))
}

// Undo is what follows the deletion of the object.
func (r *Rehearsal) Undo(ctx context.Context) (Performance, error) {
	r.job.clusterDeleted = r.job.matchesCluster()
	return r.undo(ctx, Performance{}, r.job.state.inventory())
}

func (r *Rehearsal) undo(ctx context.Context, p Performance, entries []entry) (_ Performance, err error) {
	j := r.job
	first, last := putLast(entries, j.mayNeedConfirmation)
	for _, made := range first {
		if j.policyFor(made) == v1alpha1.UndoRetain {
			p.Retained, err = append(p.Retained, made.What), cmp.Or(err, j.markRetained(ctx, made))
		} else {
			p.Deleted, err = append(p.Deleted, made.What), cmp.Or(err, j.state.dropEntry(ctx, made.key))
			delete(r.applied, made.key)
		}
	}
	for _, made := range last {
		p.Held = append(p.Held, made.What)
	}
	for _, list := range [][]string{p.Deleted, p.Retained, p.Held} {
		slices.Sort(list)
	}
	return p, err
}

// fixture returns what the scene says that the step finds. A list has an element for each item of a loop.
func (t *task) fixture() (_ any, isGiven bool) {
	found, isGiven := t.rehearsal.scene.Found[t.step.Name]
	if each, isList := found.([]any); isList && t.item != nil {
		if t.item.position >= len(each) {
			return nil, false
		}
		found = each[t.item.position]
	}
	return automations.Decoded(found), isGiven
}

func (t *task) noFixture(what string) error {
	return step.Permanent(ReasonNoFixture, "found.%s must give %s", t.step.Name, what)
}

// pretend stands for a step's write, unless the step has already written the same.
func (t *task) pretend(ctx context.Context, made entry, state, written any) (result step.Result, _ error) {
	digest := t.digest(state)
	isNew := made.Digest != digest
	made.Digest = digest
	if err := t.claim(ctx, &made); err != nil || !isNew {
		return result, err
	}
	t.rehearsal.made[t.step.Name] = append(t.rehearsal.made[t.step.Name], written)
	return step.Changed(step.Update, made.What, ""), nil
}
