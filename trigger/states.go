package trigger

import (
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automation"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/status"
)

// watchStates builds the cache of the Secrets in which AutomationRuns keep what their steps have made.
func (c *caches) watchStates() error {
	c.states = c.metadataOnly(watched{
		resource: secrets, namespace: c.settings.SystemNamespace, selector: managedAs(object.ManagedAsRecord),
	})
	return handle(c.states, keepVersion, func(before, after metav1.Object, _ bool) {
		if before == nil || after == nil {
			c.ownerChanged(latest(before, after).(*stub).owner)
		}
	})
}

// lostState returns a need if a run that has made something has lost that Secret. A pass rebuilds it.
func (t *Trigger) lostState(ctx context.Context, obj v1alpha1.Object) (need, error) {
	r, isRun := obj.(*v1alpha1.AutomationRun)
	if !isRun || len(r.Status.Made) == 0 || status.Ready(r.Status.RunStatus).Reason == string(object.RecordLost) {
		return need{}, nil
	}
	ref := automation.StateRef(t.settings.SystemNamespace, r.Name)
	// A teardown deletes the Secret itself, and a run that is on hold does nothing.
	hold, _ := object.HoldOn(r, object.AutomationRun.Ref("", r.Name), t.settings.ProtectByDefault)
	if object.Deleting(r) || hold != "" || lookUp(t.caches.states, ref) != nil {
		return need{}, nil
	}
	return t.needIfMissing(ctx, secrets, ref, ref.String()+" was deleted", r.ResourceVersion)
}

// reportUnclaimedState tells of a run that has left its things for the next one, which has not come.
func (t *Trigger) reportUnclaimedState(ctx context.Context, ref object.Ref) {
	left, exists := lookUp(t.caches.states, automation.StateRef(t.settings.SystemNamespace, ref.Name)).(*stub)
	if !exists || left.owner != ref.ID() || t.caches.recordOf(ref) != nil {
		return
	}
	message := ref.String() + " handed over what it made, and no run has followed it. The next run for its object " +
		"takes that over. Otherwise clean up by hand what Secret " + left.Namespace + "/" + left.Name + " lists"
	slog.WarnContext(ctx, message, "object", ref.ID())
	event := status.Event{Type: corev1.EventTypeWarning, Reason: "Orphaned", Message: message}
	t.events.Emit(ctx, &corev1.Secret{ObjectMeta: left.ObjectMeta}, event)
}
