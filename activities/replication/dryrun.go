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

// actorIn returns whose rights count in a namespace. The API server cannot authorize by role bindings that exist
// only in a plan, so there Pawl's own rights stand in.
func (r *rollout) actorIn(ctx context.Context, namespace string) *kube.Actor {
	overlay := kube.OverlayIn(ctx)
	if r.owner.Account != "" && (overlay.Grants(namespace) || overlay.CreatesNamespace(namespace)) {
		plan.Note(ctx, "the rights of "+r.owner.Account+
			" are not checked in the namespaces that this plan creates, or whose role bindings it changes")
		return r.pawl
	}
	return r.actor
}

// planApply is apply for a dry run. The API server validates the copy wherever it can.
func (n *namespaceSync) planApply(
	ctx context.Context, placed replication.Placed, body []byte, action step.Action, detail string,
) error {
	overlay, resource := kube.OverlayIn(ctx), n.resource(placed.Content)
	before, after := &unstructured.Unstructured{}, &unstructured.Unstructured{}
	if err := after.UnmarshalJSON(body); err != nil {
		return err
	}
	if action == step.Update {
		live, err := n.pawl.Read(ctx, resource, n.name, placed.Name)
		if err != nil {
			return err
		}
		before = cmp.Or(live, before)
	}
	switch {
	case overlay.CreatesNamespace(n.name):
		plan.Note(ctx, "the API server cannot check the copies in a namespace that does not exist yet")
	case detail != recreated:
		tried, err := n.predict(ctx, placed, body, before)
		if err != nil || reflect.DeepEqual(tried, before) {
			return err
		}
		if action == step.Update {
			after = tried
		}
	}
	if placed.IsBinding() && n.owner.Account == "" {
		overlay.Grant(n.name)
	}
	n.existing[placed.Key] = &liveCopy{intact: true}
	show := plan.Objects
	if placed.FromSource {
		show = plan.Copies
	}
	was, is := show(before.Object, after.Object)
	n.tally.addPlanned(action, placed.In(n.name), detail, was, is)
	return nil
}

// predict returns a copy as apply would leave it. Live is empty if the copy does not exist yet.
func (n *namespaceSync) predict(
	ctx context.Context, placed replication.Placed, body []byte, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	tried, err := n.dryApply(ctx, placed, body)
	if err != nil || !placed.HasWholeSpec() || live.GetUID() == "" {
		return tried, err
	}
	replaced, err := n.replaceSpec(ctx, placed, live.GetResourceVersion())
	if err != nil {
		return nil, err
	}
	tried.Object["spec"] = replaced.Object["spec"]
	return tried, nil
}

func (n *namespaceSync) dryApply(
	ctx context.Context, placed replication.Placed, body []byte,
) (*unstructured.Unstructured, error) {
	actor, resource := n.actorIn(ctx, n.name), n.resource(placed.Content)
	return actor.ApplyWhole(ctx, resource, n.name, placed.Name, placed.FieldManager(), body, metav1.DryRunAll)
}

// addPlanned is addChange for a dry run, which names every copy.
func (t *tally) addPlanned(action step.Action, ref object.Ref, detail, was, is string) {
	change := plannedChange{action: action, ref: ref, detail: detail, before: unique.Make(was), after: unique.Make(is)}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.planned = append(t.planned, change)
}

// plannedChange interns its texts, which the same copy in other namespaces shares.
type plannedChange struct {
	action        step.Action
	ref           object.Ref
	detail        string
	before, after unique.Handle[string]
}

// plannedChanges sorts equal changes side by side, so that a plan can show them as one.
func (t *tally) plannedChanges() (changes []step.Change) {
	slices.SortFunc(t.planned, func(a, b plannedChange) int {
		return cmp.Or(cmp.Compare(a.ref.Kind, b.ref.Kind), cmp.Compare(a.ref.Name, b.ref.Name),
			cmp.Compare(a.action, b.action), cmp.Compare(a.before.Value(), b.before.Value()),
			cmp.Compare(a.after.Value(), b.after.Value()), cmp.Compare(a.ref.Namespace, b.ref.Namespace))
	})
	for _, c := range t.planned {
		changes = append(changes, step.Change{
			Action: c.action, What: c.ref.String(), Detail: c.detail, Before: c.before.Value(), After: c.after.Value(),
		})
	}
	return changes
}
