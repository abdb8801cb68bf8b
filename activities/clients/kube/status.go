package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Report writes the status that follows from a report, and the event that tells of it.
// It writes nothing if the status already says so, and keeps the fields that others own.
func (c *Client) Report(ctx context.Context, report status.Report) error {
	// The write is conditional, so it may start from the version that the pass has last seen.
	seen := lastSeen[*unstructured.Unstructured](ctx, c, rawKey(report.Target.Ref))
	if seen != nil && report.Target.Is(seen) && len(report.Warnings) == 0 {
		if needed, err := c.writeStatus(ctx, seen, report); needed && !step.WasRaced(err) {
			return err
		}
	}
	return RetryRaces(func() error { return c.report(ctx, report) })
}

func (c *Client) report(ctx context.Context, report status.Report) error {
	target := report.Target
	obj := rawObject(target.Ref)
	found, err := c.Get(ctx, target.Ref, obj)
	if err != nil || !found && target.UID == "" {
		return err
	}
	if target.UID == "" {
		// The pass failed before it knew which version it was for.
		report.Target.UID, report.Target.Generation = obj.GetUID(), obj.GetGeneration()
	}
	if !found || !report.Target.Is(obj) && !report.Target.Outlasts(obj) {
		return step.Superseded()
	}
	c.Warn(ctx, obj, report.Warnings)
	_, err = c.writeStatus(ctx, obj, report)
	return err
}

// writeStatus reports whether the status of obj needed a change.
func (c *Client) writeStatus(ctx context.Context, obj *unstructured.Unstructured, report status.Report) (bool, error) {
	target := report.Target
	stored, _ := obj.Object["status"].(map[string]any)
	own, isPart := stored, target.Ref != target.Parent()
	if isPart {
		own, _ = stored[object.PartField].(map[string]any)
	}
	var before v1alpha1.RunStatus
	if err := object.Decode(own, &before); err != nil {
		return false, err
	}
	after := status.Apply(before, report, time.Now())
	var replaced, replacement any = before, after
	if isPart {
		replaced, replacement = nil, map[string]any{object.PartField: after}
	}
	next, err := mergeStatus(stored, replaced, replacement, report.Fields)
	if err != nil || equality.Semantic.DeepEqual(stored, next) {
		return false, err
	}
	obj.Object["status"] = next
	c.Forget(rawKey(target.Ref))
	began := time.Now()
	if err := c.api.Status().Update(ctx, obj); apierrors.IsInvalid(err) {
		// A rule of the CRD protects what another writer has stored since the steps ran. The next pass sees that.
		return true, step.Transient("StatusRefused", "cannot write the status of %s: %v", target.Ref, err)
	} else if isTooLarge(err) {
		return true, c.reportTooLarge(ctx, obj, report)
	} else if err != nil {
		return true, classify(err, "write the status of", target.Ref)
	}
	c.remember(ctx, rawKey(target.Ref), sighting{obj: obj, at: began})
	// A part's events tell only of its changes, because the parent's run repeats its outcome.
	tells := !isPart || !equality.Semantic.DeepEqual(before.LastRun, after.LastRun)
	if event, ok := status.EventFor(before, after, report.Outcome); ok && tells {
		c.Emit(ctx, obj, event)
	}
	return true, nil
}

// mergeStatus returns stored with after in place of before, and with the steps' fields set or removed.
func mergeStatus(stored map[string]any, before, after any, fields step.Status) (map[string]any, error) {
	var layers [3]map[string]any
	for i, value := range []any{before, after, fields} {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		// This decoder gives numbers the types that they have in stored.
		if err := utiljson.Unmarshal(encoded, &layers[i]); err != nil {
			return nil, err
		}
	}
	next := map[string]any{}
	maps.Copy(next, stored)
	for field := range layers[0] {
		delete(next, field)
	}
	maps.Copy(next, layers[1])
	maps.Copy(next, layers[2])
	maps.DeleteFunc(next, func(_ string, value any) bool { return value == nil || value == "" })
	return next, nil
}

// PatchStatus merges fields into the status of one of Pawl's objects. It is for what must not pass through a history.
func (c *Client) PatchStatus(ctx context.Context, target step.Target, fields map[string]any) error {
	return c.patchStatus(ctx, target.Ref, map[string]any{"uid": target.UID}, fields)
}

// PatchStatusOf is PatchStatus that fails as a race if the object has changed since it was read.
func (c *Client) PatchStatusOf(ctx context.Context, ref object.Ref, read metav1.Object, fields map[string]any) error {
	return c.patchStatus(ctx, ref, map[string]any{"resourceVersion": read.GetResourceVersion()}, fields)
}

func (c *Client) patchStatus(ctx context.Context, ref object.Ref, precondition, fields map[string]any) error {
	patch, err := json.Marshal(map[string]any{"metadata": precondition, "status": fields})
	if err != nil {
		return err
	}
	defer c.Forget(rawKey(ref))
	err = c.api.Status().Patch(ctx, rawObject(ref), client.RawPatch(types.MergePatchType, patch))
	return classify(err, "write the status of", ref)
}

// maxEventMessage is the limit of the events API.
const maxEventMessage = 1024

// Emit records an event about obj, once for each version of it. An event that cannot be written is only
// logged, because the status says the same.
func (c *Client) Emit(ctx context.Context, obj client.Object, event status.Event) {
	kind, err := c.api.GroupVersionKindFor(obj)
	if err == nil {
		now, occasion := metav1.Now(), text.Hash(obj.GetResourceVersion(), event.Reason, event.Message)
		err = c.api.Create(ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{
				Name:      "pawl." + text.Hash(string(obj.GetUID())) + "." + occasion,
				Namespace: cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault),
			},
			InvolvedObject: corev1.ObjectReference{
				APIVersion: kind.GroupVersion().String(), Kind: kind.Kind,
				Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
			},
			Type: event.Type, Reason: event.Reason, Message: text.Line(event.Message, maxEventMessage),
			Source: corev1.EventSource{Component: fieldManager}, Count: 1, FirstTimestamp: now, LastTimestamp: now,
		})
	}
	if client.IgnoreAlreadyExists(err) != nil {
		slog.WarnContext(ctx, "Cannot record an event", "name", obj.GetName(), "reason", event.Reason, "error", err)
	}
}

// Warn records an event for each warning.
func (c *Client) Warn(ctx context.Context, obj client.Object, warnings []step.Warning) {
	for _, warning := range warnings {
		c.Emit(ctx, obj, status.Event{Type: corev1.EventTypeWarning, Reason: warning.Reason, Message: warning.Message})
	}
}
