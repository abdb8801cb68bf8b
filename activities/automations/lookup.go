package automations

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

const allNamespaces = "*"

// lookup reads one object, which may be missing, or a list. A change of what later steps read of that starts a run.
func (t *task) lookup(ctx context.Context) (step.Result, error) {
	names, err := t.names("lookup.namespace", "lookup.name")
	if err != nil {
		return step.Result{}, err
	}
	d, err := t.destination(ctx)
	if err != nil {
		return t.awaitKubeConfig(step.Result{}, err)
	}
	if t.step.Lists() {
		return step.Result{}, t.lookupList(ctx, d, names[0])
	}
	resource, namespace, err := t.locate(ctx, d, names[0], names[1])
	if err != nil {
		return step.Result{}, err
	}
	live, err := t.readIn(ctx, d, resource, namespace, names[1])
	if err != nil {
		return step.Result{}, err
	}
	if live != nil {
		t.setOutput(live)
	}
	fields := append(fieldsBehind(t.lookupReads()), []string{"metadata", "uid"})
	t.watched = append(t.watched, d.watch(resource, namespace, names[1], fields, live))
	return step.Result{}, nil
}

// lookupReads returns the outputs that later steps and failWhen read.
func (t *task) lookupReads() automations.Fields {
	return append(t.program.OutputReads(t.step.Name), t.step.Reads().Below(automations.VarSelf)...)
}

// listedFields returns what is kept of each object of a list. With the name, a change of the order shows.
func (t *task) listedFields() automations.Fields {
	return append(t.lookupReads().Below(automations.OutObjects), []string{"metadata", "name"})
}

func (t *task) lookupList(ctx context.Context, d destination, namespace string) error {
	selector, err := t.selector()
	if err != nil {
		return err
	}
	query := kube.Query{Selector: selector.String(), Whole: true}
	if namespace == allNamespaces || namespace == "" && t.object.GetNamespace() == "" {
		query.Resource, err = t.resolveIn(ctx, d, t.step.Kind)
	} else {
		query.Resource, query.Namespace, err = t.locate(ctx, d, namespace, "any")
	}
	if err != nil {
		return err
	}
	fields := t.listedFields()
	watched := d.watch(query.Resource, query.Namespace, "", fields, nil)
	objects, digests := []any{}, []string{}
	_, err = d.actor.Visit(ctx, query, func(listed metav1.Object) {
		if live := listed.(*unstructured.Unstructured); len(digests) <= automations.MaxItems {
			objects = append(objects, fields.Pick(automations.Visible(live)))
			digests = append(digests, automations.DigestOf(live, watched.Fields))
		}
	})
	if err != nil {
		return d.explain(err)
	}
	if len(objects) > automations.MaxItems {
		return step.Permanent(automations.ReasonTooLarge, "%s: it finds more than the limit of %d objects: "+
			"narrow it with a selector or a namespace", t.step.Place("lookup"), automations.MaxItems)
	}
	watched.Selector, watched.Digest = query.Selector, automations.DigestOfList(digests)
	t.outputs[automations.OutObjects], t.watched = objects, append(t.watched, watched)
	return nil
}

func (t *task) selector() (labels.Selector, error) {
	filled, err := t.step.Fill("lookup.selector", t.variables)
	if err != nil || filled == nil {
		return labels.Everything(), err
	}
	if t.isUnknown(filled) {
		return nil, errUnknown
	}
	var written metav1.LabelSelector
	if err := object.Decode(filled.(map[string]any), &written); err != nil {
		return nil, err
	}
	selector, err := metav1.LabelSelectorAsSelector(&written)
	if err != nil {
		return nil, step.Permanent(automations.ReasonExpression, "%s: %v", t.step.Place("lookup.selector"), err)
	}
	return selector, nil
}
