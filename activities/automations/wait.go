package automations

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

var noTime time.Time

// wait is for an object that someone else makes, or for a time.
func (t *task) wait(ctx context.Context) (step.Result, error) {
	if duration := automations.Duration(t.step.Wait.Duration); duration > 0 {
		return t.sleep(duration), nil
	}
	names, err := t.names("wait.namespace", "wait.name")
	if err != nil {
		return step.Result{}, err
	}
	d, err := t.destination(ctx)
	if err != nil {
		return t.awaitKubeConfig(step.Result{}, err)
	}
	resource, namespace, err := t.locate(ctx, d, names[0], names[1])
	if err != nil {
		return step.Result{}, err
	}
	live, err := t.readIn(ctx, d, resource, namespace, names[1])
	if err != nil {
		return step.Result{}, err
	}
	if live == nil {
		uid := automations.Fields{{"metadata", "uid"}}
		t.watched = append(t.watched, d.watch(resource, namespace, names[1], uid, nil))
		ref := object.Ref{Kind: resource.Kind.Kind, Namespace: namespace, Name: names[1]}
		return t.within(waiting(automations.ReasonNotReady, "%s does not exist", d.describe(ref)))
	}
	return t.awaitReady(step.Result{}, d, resource, live, live)
}

// sleep waits only once: a replay does not start it again.
func (t *task) sleep(duration time.Duration) (result step.Result) {
	t.saved.Since = cmp.Or(t.saved.Since, time.Now().UTC())
	if until := t.saved.Since.Add(duration); time.Now().Before(until) && t.in.DryRun {
		result = waiting(automations.ReasonAwaitsTime, "%s are not over", t.step.Wait.Duration)
	} else if time.Now().Before(until) {
		result = waiting(automations.ReasonAwaitsTime, "until %s", until.Format(time.RFC3339))
		result.Waiting.EndAt(until)
	}
	return result
}

// locate checks the name of the step's object, and returns its namespace.
func (t *task) locate(ctx context.Context, d destination, namespace, name string) (kube.Resource, string, error) {
	resource, err := t.resolveIn(ctx, d, t.step.Kind)
	namespace = cmp.Or(namespace, t.object.GetNamespace())
	if !resource.Namespaced {
		namespace = ""
	}
	place, kind := t.step.Place(string(t.step.Type)), resource.Kind.Kind
	switch err = cmp.Or(err, t.checkName(name)); {
	case err != nil:
	case resource.Namespaced && namespace == "":
		err = step.Permanent(automations.ReasonInvalid,
			"%s: a %s needs a namespace, and the matched object has none to lend", place, kind)
	case resource.Namespaced && object.CheckNamespace(namespace) != nil:
		err = step.Permanent(automations.ReasonExpression, "%s: %v", place, object.CheckNamespace(namespace))
	}
	return resource, namespace, err
}

func (t *task) checkName(name string) error {
	if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/%") {
		return step.Permanent(automations.ReasonExpression, "%s: %.100q cannot be the name of a %s",
			t.step.Place(string(t.step.Type)), name, t.step.Kind.Kind)
	}
	return nil
}

// setOutput makes an object the step's output.
func (t *task) setOutput(live *unstructured.Unstructured) {
	t.outputs[automations.OutObject], t.outputs[automations.OutSecrets] = automations.Visible(live), storedSecrets(live)
	if store := t.storeOf(live.GetNamespace(), live.GetName()); store != nil {
		t.saved.Store = store
	}
}

// storeOf returns stepState.Store for the step's object, or nil unless that is a Secret in Pawl's own cluster.
func (t *task) storeOf(namespace, name string) map[string]any {
	if !automations.IsSecret(t.step.Kind) || t.step.KubeConfig != nil {
		return nil
	}
	return map[string]any{"secret": map[string]any{"namespace": namespace, "name": name}}
}

// fieldsBehind returns the fields of an object that some of its step's outputs come from.
func fieldsBehind(outputs automations.Fields) automations.Fields {
	fields := outputs.Below(automations.OutObject)
	for _, key := range outputs.Below(automations.OutSecrets) {
		fields = append(fields, append([]string{"data"}, key...))
	}
	return fields
}

// awaitReady watches the fields that the step's conditions and the later steps read.
// In a dry run, live may differ from stored.
func (t *task) awaitReady(
	result step.Result, d destination, r kube.Resource, live, stored *unstructured.Unstructured,
) (step.Result, error) {
	t.setOutput(live)
	fields := append(fieldsBehind(t.program.OutputReads(t.step.Name)), t.step.Reads().Below(automations.VarSelf)...)
	if t.isBehind(live) {
		fields = append(fields, []string{"status", "observedGeneration"})
	}
	if isJob(live) {
		fields = append(fields, jobFields...)
	}
	if fields != nil || t.step.Type == automations.Wait {
		fields = append(fields, []string{"metadata", "uid"})
		t.watched = append(t.watched, d.watch(r, live.GetNamespace(), live.GetName(), fields, stored))
	}
	lacks, err := t.readiness(live)
	if err != nil || lacks == "" {
		t.saved.Since = noTime
		return result, d.explain(err)
	}
	result.Waiting = waiting(automations.ReasonNotReady, "%s %s", d.describe(object.RefOf(live)), lacks).Waiting
	return t.waitOn(live, result)
}

// isBehind reports whether the step's conditions would read a status that is about an earlier spec.
func (t *task) isBehind(live *unstructured.Unstructured) bool {
	observed, observes, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	return (t.step.ReadyWhen != "" || t.step.FailWhen != "") && observes && observed < live.GetGeneration()
}

// readiness returns what an object lacks, or "" if the step is done.
// A plan goes on past a failure, which may be what it fixes.
func (t *task) readiness(live *unstructured.Unstructured) (lacks string, _ error) {
	s, variables := t.step, maps.Clone(t.variables)
	variables[automations.VarSelf] = t.outputs[automations.OutObject]
	ready, err := s.IsMet("readyWhen", variables)
	if err == nil && !t.in.DryRun && !t.isBehind(live) {
		err = s.CheckFailWhen(variables, object.RefOf(live).String())
	}
	// Only a readyWhen that is met says that a Job's failure is welcome.
	if err == nil && !t.in.DryRun && (!ready || s.ReadyWhen == "") {
		err = failureOfJob(live)
	}
	switch {
	case err != nil:
		return "", err
	case s.ReadyWhen != "" && (!ready || t.isBehind(live)):
		return "does not meet readyWhen", nil
	case t.isBehind(live):
		return "has a status from before its last change", nil
	case s.ReadyWhen == "" && isJob(live) && endOf(live) == nil:
		return "has not completed", nil
	}
	return "", nil
}
