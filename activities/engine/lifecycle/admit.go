package lifecycle

import (
	"context"
	"time"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/kinds"
)

// admitTeardown marks an object with whether its teardown may start. A held teardown stays held when the rate has
// dropped, or a bad prune would only take longer. It goes ahead once the object or its controller is confirmed.
func (a *Activities) admitTeardown(ctx context.Context, ref object.Ref, obj v1alpha1.Object) error {
	limit, held := a.Settings.TeardownLimit, object.IsTeardownHeld(obj)
	if !held && object.MayTearDown(obj, limit) {
		return nil
	}
	next := brake.Teardown{Counter: ref.Parent().Kind, UID: obj.GetUID(), At: time.Now().UTC()}
	admitted := false
	var err error
	if controllerOf := kinds.Named(ref.Kind).Controller; controllerOf != nil {
		next.Counter += "/" + controllerOf(obj).Name
		var controller v1alpha1.Object
		controller, err = a.Kube.GetObject(ctx, controllerOf(obj))
		admitted = controller != nil && object.IsTeardownConfirmed(controller)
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
