package automations

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

var (
	jobKind = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}
	// jobFields tell that a Job has ended, or that a pod of it runs.
	jobFields = automations.Fields{{"status", "conditions"}, {"status", "ready"}}
)

func isJob(obj *unstructured.Unstructured) bool {
	return obj != nil && obj.GroupVersionKind().GroupKind() == jobKind
}

// endOf returns the condition with which a Job has ended, or nil.
func endOf(job *unstructured.Unstructured) *batchv1.JobCondition {
	var status batchv1.JobStatus
	fields, _ := job.Object["status"].(map[string]any)
	_ = object.Decode(fields, &status) // A plan's status may hold placeholders.
	for _, c := range status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			return &c
		}
	}
	return nil
}

// failureOfJob returns nil for any object but a Job that has given up.
func failureOfJob(live *unstructured.Unstructured) error {
	if !isJob(live) {
		return nil
	}
	if end := endOf(live); end != nil && end.Type == batchv1.JobFailed {
		return step.Permanent("JobFailed", "%s has failed (%s: %s): see its pods' logs, and delete it to try again",
			object.RefOf(live), end.Reason, end.Message)
	}
	return nil
}

// waitOn is within for a step that waits on an object. A Job that runs is not stuck, however long it takes. Without
// a timeout, its wait counts only from when it has had no ready pod, as when its image cannot be pulled.
func (t *task) waitOn(live *unstructured.Unstructured, result step.Result) (step.Result, error) {
	if !isJob(live) || endOf(live) != nil || t.step.Limit() > 0 || t.in.DryRun {
		return t.within(result)
	}
	if ready, _, _ := unstructured.NestedInt64(live.Object, "status", "ready"); ready > 0 {
		t.saved.Since, result.Waiting.Until = noTime, step.Never
		return result, nil
	}
	t.waitedFor()
	result.Waiting.Until = t.saved.Since
	return result, nil
}

// markOnce makes a Job differ for each value of `once`, so that each value runs it again.
func (t *task) markOnce(desired *unstructured.Unstructured) {
	if annotations := desired.GetAnnotations(); t.once != "" && isJob(desired) {
		annotations[v1alpha1.AnnotationOnce] = t.once
		desired.SetAnnotations(annotations)
	}
}

func (t *task) isForOnce(job *unstructured.Unstructured) bool {
	return t.once != "" && job.GetAnnotations()[v1alpha1.AnnotationOnce] == t.once
}

// mustStay reports whether a Job is the one for this value of `once`. Only a failed one gives way to an edit.
func (t *task) mustStay(live *unstructured.Unstructured) bool {
	return isJob(live) && t.isForOnce(live) && failureOfJob(live) == nil
}

// jobStart notes that the Job for a value of `once` is about to be created. It is stored, so its JSON may only grow.
type jobStart struct {
	Once string    `json:"once"`
	At   time.Time `json:"at"`
	// Replay is the latest replay request while the Job existed.
	Replay  string `json:"replay,omitempty"`
	WasSeen bool   `json:"wasSeen,omitempty"`
}

// shortestJob is the least time in which a Job that Pawl has never seen is taken to have come and gone.
const shortestJob = 10 * time.Second

// noteStart comes before the write of a Job.
func (t *task) noteStart(made *entry, desired *unstructured.Unstructured) {
	if t.once != "" && isJob(desired) && (t.item == nil || !t.item.isClaimed) {
		made.Started = jobStart{Once: t.once, At: time.Now().UTC(), Replay: object.RetryRequest(t.run)}
	}
}

// takeBackStart follows a write that has failed, unless it may have landed or has its turn still to come.
func (t *task) takeBackStart(ctx context.Context, made entry, err error) error {
	mayLand := []string{reasonUnclaimed, "KubernetesUnavailable", kubeconfig.ReasonUnreachable}
	failure, _ := errors.AsType[*step.Failure](err)
	stored, exists := t.state.entry(made.key)
	if !exists || stored.Started == (jobStart{}) || stored.Started.WasSeen ||
		failure == nil || slices.Contains(mayLand, failure.Reason) {
		return err
	}
	stored.Started = jobStart{}
	return cmp.Or(t.state.putEntry(ctx, stored), err)
}

// checkVanished fails if its TTL may have deleted the Job for this value of `once`, which was not seen to complete.
func (t *task) checkVanished(live, desired *unstructured.Unstructured, made entry) error {
	seconds, hasTTL, _ := unstructured.NestedInt64(desired.Object, "spec", "ttlSecondsAfterFinished")
	started, age := made.Started, time.Since(made.Started.At)
	isDue := t.once == "" || started.Once != t.once || started.Replay != object.RetryRequest(t.run)
	if live != nil || !hasTTL || isDue || age < time.Duration(seconds)*time.Second ||
		!started.WasSeen && (age < shortestJob || t.item != nil && t.item.isClaimed) {
		return nil
	}
	return step.Permanent("JobVanished", "%s has gone with its TTL, and was not seen to complete. "+
		"`pawl replay %s` runs it again", made.What, t.in.Target.Arguments())
}

// applyOrReplace is Apply, but replaces a Job that cannot be changed in place, once it has ended.
func (t *task) applyOrReplace(ctx context.Context, w kube.Write, made entry) (kube.Applied, error) {
	if !isJob(w.Live) || made.Adopted {
		return t.Kube.Apply(ctx, w)
	}
	if t.once == "" || t.isForOnce(w.Live) {
		applied, err := t.Kube.Apply(ctx, w)
		if !step.HasReason(err, kube.ReasonRefused) || !strings.Contains(err.Error(), "immutable") {
			return applied, err
		}
	}
	if endOf(w.Live) == nil && !t.in.DryRun {
		const message = "%s is to run again, and is replaced once it has ended"
		return kube.Applied{Result: waiting(automations.ReasonNotReady, message, made.What)}, nil
	}
	w.Replace, w.Detail = true, "replaced"
	return t.Kube.Apply(ctx, w)
}
