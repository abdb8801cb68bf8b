package lifecycle

import (
	"context"
	"time"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/brake"
	"pawl.dev/pawl/internal/object"
)

// admitTeardown marks an object with whether its teardown may start. One that is held stays so when the rate has dropped,
// or a bad prune would only take longer. A run also goes ahead once its Automation is confirmed.
func (a *Activities) admitTeardown(ctx context.Context, ref object.Ref, obj v1alpha1.Object) error {
	limit, held := a.Settings.TeardownLimit, object.IsTeardownHeld(obj)
	if !held && object.MayTearDown(obj, limit) {
		return nil
	}
	next := brake.Teardown{Counter: ref.Whole().Kind, UID: obj.GetUID(), At: time.Now().UTC()}
	admitted := false
	var err error
	if run, isRun := obj.(*v1alpha1.AutomationRun); isRun {
		next.Counter += "/" + run.Spec.Automation
		var automation v1alpha1.Object
		automation, err = a.Kube.GetObject(ctx, object.Automation.Ref("", run.Spec.Automation))
		admitted = automation != nil && object.IsTeardownConfirmed(automation)
	}
	if err == nil && !admitted && !held {
		// The teardowns of one burst would otherwise all race for the one ConfigMap.
		a.counting.Lock()
		admitted, err = kube.Brakes{Client: a.Kube, Namespace: a.Settings.SystemNamespace}.Admit(ctx, next, limit, a.Settings.TeardownWindow)
		a.counting.Unlock()
	}
	if err != nil || held && !admitted {
		return err
	}
	return a.Kube.EditMetadata(ctx, ref, obj, func() { object.MarkTeardown(obj, admitted) })
}
