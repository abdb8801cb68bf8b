package automations

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

var (
	noTime  time.Time
	jobKind = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}
)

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
	switch {
	case err != nil:
	case name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/%"):
		err = step.Permanent(automations.ReasonExpression, "%s: %.100q cannot be the name of a %s", place, name, kind)
	case resource.Namespaced && namespace == "":
		err = step.Permanent(automations.ReasonInvalid,
			"%s: a %s needs a namespace, and the matched object has none to lend", place, kind)
	case resource.Namespaced && object.CheckNamespace(namespace) != nil:
		err = step.Permanent(automations.ReasonExpression, "%s: %v", place, object.CheckNamespace(namespace))
	}
	return resource, namespace, err
}

// setOutput makes an object the step's output.
func (t *task) setOutput(live *unstructured.Unstructured) {
	t.outputs[automations.OutObject], t.outputs[automations.OutSecrets] = automations.Visible(live), storedSecrets(live)
	if automations.IsSecret(t.step.Kind) && t.step.KubeConfig == nil {
		secret := map[string]any{"namespace": live.GetNamespace(), "name": live.GetName()}
		t.saved.Store = map[string]any{"secret": secret}
	}
}

// awaitReady watches the fields that readyWhen and the later steps read. In a dry run, live may differ from stored.
func (t *task) awaitReady(
	result step.Result, d destination, r kube.Resource, live, stored *unstructured.Unstructured,
) (step.Result, error) {
	t.setOutput(live)
	reads := t.program.OutputReads(t.step.Name)
	fields := append(reads.Below(automations.OutObject), t.step.Reads().Below(automations.VarSelf)...)
	for _, key := range reads.Below(automations.OutSecrets) {
		fields = append(fields, append([]string{"data"}, key...))
	}
	// A status that is about an earlier spec says nothing of this one.
	observed, observes, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	behind := t.step.ReadyWhen != "" && observes && observed < live.GetGeneration()
	if behind {
		fields = append(fields, []string{"status", "observedGeneration"})
	}
	if r.Kind.GroupKind() == jobKind {
		fields = append(fields, []string{"status", "conditions"})
	}
	if fields != nil || t.step.Type == automations.Wait {
		fields = append(fields, []string{"metadata", "uid"})
		t.watched = append(t.watched, d.watch(r, live.GetNamespace(), live.GetName(), fields, stored))
	}
	variables := maps.Clone(t.variables)
	variables[automations.VarSelf] = t.outputs[automations.OutObject]
	ready, err := t.step.IsReady(variables)
	// Only a readyWhen that is met says that a failure is welcome. A plan goes on, as the failure may be what it fixes.
	if failure := failureOfJob(live); failure != nil && !t.in.DryRun && (!ready || t.step.ReadyWhen == "") {
		t.saved.Since = noTime
		return result, d.explain(failure)
	}
	if err != nil || ready && !behind {
		t.saved.Since = noTime
		return result, err
	}
	what := d.describe(object.RefOf(live))
	result.Waiting = waiting(automations.ReasonNotReady, "%s does not meet readyWhen", what).Waiting
	return t.within(result)
}

// failureOfJob returns nil for any object but a Job that has given up.
func failureOfJob(live *unstructured.Unstructured) error {
	if live.GroupVersionKind().GroupKind() != jobKind {
		return nil
	}
	var job batchv1.Job
	_ = object.Decode(live.Object, &job) // A plan's Job may hold placeholders.
	for _, c := range job.Status.Conditions {
		if c.Type == batchv1.JobFailed && c.Status == corev1.ConditionTrue {
			return step.Permanent("JobFailed", "%s has failed (%s: %s): see its pods' logs, and delete it to try again",
				object.RefOf(live), c.Reason, c.Message)
		}
	}
	return nil
}
