package kube

import (
	"cmp"
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// The limit of the events API.
const maxEventMessage = 1024

// Emit records an event about obj, once for each version of it. An event that is lost is only logged:
// the status says the same, and is what counts.
func (c *Client) Emit(ctx context.Context, obj client.Object, event status.Event) {
	kind, err := c.api.GroupVersionKindFor(obj)
	if err == nil {
		now := metav1.Now()
		err = c.api.Create(ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{
				Name:      "pawl." + text.Hash(string(obj.GetUID())) + "." + text.Hash(obj.GetResourceVersion(), event.Reason, event.Message),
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
