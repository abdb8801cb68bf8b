package replication

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

// actorIn returns whose rights count in a namespace. The API server cannot judge by role bindings that a plan has yet to make.
func (s *trip) actorIn(ctx context.Context, namespace string) *kube.Actor {
	if overlay := kube.OverlayIn(ctx); s.owner.Account != "" && (overlay.Grants(namespace) || overlay.CreatesNamespace(namespace)) {
		plan.Note(ctx, "the rights of "+s.owner.Account+" are not checked in the namespaces that this plan creates, or whose role bindings it changes")
		return s.pawl
	}
	return s.actor
}

// tryApply is apply for a dry run. It has the API server judge the copy, where that can.
func (v *visit) tryApply(ctx context.Context, placed replication.Placed, body []byte, action step.Action, detail string) error {
	overlay, resource := kube.OverlayIn(ctx), v.resource(placed.Content)
	before, after := &unstructured.Unstructured{}, &unstructured.Unstructured{}
	if err := after.UnmarshalJSON(body); err != nil {
		return err
	}
	if action == step.Update {
		live, err := v.pawl.Read(ctx, resource, v.name, placed.Name)
		if err != nil {
			return err
		}
		before = cmp.Or(live, before)
	}
	switch {
	case overlay.CreatesNamespace(v.name):
		plan.Note(ctx, "the API server cannot check the copies in a namespace that does not exist yet")
	case detail != recreated:
		tried, err := v.try(ctx, placed, body, before)
		if err != nil || reflect.DeepEqual(tried, before) {
			return err
		}
		if action == step.Update {
			after = tried
		}
	}
	if placed.IsBinding() && v.owner.Account == "" {
		overlay.Grant(v.name)
	}
	v.found[placed.Key] = &found{intact: true}
	show := plan.Objects
	if placed.FromSource {
		show = plan.Copies
	}
	was, is := show(before.Object, after.Object)
	v.tally.foretell(action, placed.In(v.name), detail, was, is)
	return nil
}

// try returns a copy as apply would leave it. Live is empty if there is none yet.
func (v *visit) try(
	ctx context.Context, placed replication.Placed, body []byte, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	tried, err := v.dryApply(ctx, placed, body)
	if err != nil || !placed.HasWholeSpec() || live.GetUID() == "" {
		return tried, err
	}
	replaced, err := v.replaceSpec(ctx, placed, live.GetResourceVersion())
	if err != nil {
		return nil, err
	}
	tried.Object["spec"] = replaced.Object["spec"]
	return tried, nil
}

func (v *visit) dryApply(ctx context.Context, placed replication.Placed, body []byte) (*unstructured.Unstructured, error) {
	actor := v.actorIn(ctx, v.name)
	return actor.ApplyWhole(ctx, v.resource(placed.Content), v.name, placed.Name, placed.FieldManager(), body, metav1.DryRunAll)
}

// foretell is addChange for a plan, which names every copy.
func (t *tally) foretell(action step.Action, ref object.Ref, detail, was, is string) {
	change := foretold{action: action, ref: ref, detail: detail, before: unique.Make(was), after: unique.Make(is)}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.foretold = append(t.foretold, change)
}

// foretold shares its texts with the same copy in other namespaces.
type foretold struct {
	action        step.Action
	ref           object.Ref
	detail        string
	before, after unique.Handle[string]
}

// foretoldChanges puts those side by side that a plan can show as one.
func (t *tally) foretoldChanges() (changes []step.Change) {
	slices.SortFunc(t.foretold, func(a, b foretold) int {
		return cmp.Or(cmp.Compare(a.ref.Kind, b.ref.Kind), cmp.Compare(a.ref.Name, b.ref.Name), cmp.Compare(a.action, b.action),
			cmp.Compare(a.before.Value(), b.before.Value()), cmp.Compare(a.after.Value(), b.after.Value()), cmp.Compare(a.ref.Namespace, b.ref.Namespace))
	})
	for _, f := range t.foretold {
		changes = append(changes, step.Change{Action: f.action, What: f.ref.String(), Detail: f.detail, Before: f.before.Value(), After: f.after.Value()})
	}
	return changes
}
