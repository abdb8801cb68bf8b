package replicate

import (
	"context"

	"pawl.dev/pawl/activities/kube"
	"pawl.dev/pawl/internal/replica"
	"pawl.dev/pawl/internal/step"
)

// prune deletes a copy. One that was adopted only loses Pawl's marks.
func (v *visit) prune(ctx context.Context, key replica.Key) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel := step.Uninterruptible(ctx, writeTimeout)
	defer cancel()
	f, action, detail := v.found[key], step.Delete, ""
	if f.adopted {
		action, detail = step.Update, "released"
	}
	err = v.remove(ctx, v.actorIn(ctx, v.name), key, f)
	if step.HasReason(err, kube.ReasonDenied) && !v.matched && !v.tearsDown {
		// The account lost its rights when the namespace left. What Pawl provably wrote must not stay with the next tenant.
		err = v.remove(ctx, v.pawl, key, f)
	}
	if err != nil {
		return err
	}
	if delete(v.found, key); v.in.DryRun {
		v.tally.foretell(action, key.In(v.name), detail, "", "")
	} else {
		v.tally.addChange(action, key.In(v.name), detail)
	}
	return nil
}

func (v *visit) delete(ctx context.Context, actor *kube.Actor, resource kube.Resource, name string, f *found) error {
	if v.in.DryRun {
		return actor.TryDelete(ctx, resource, v.name, name)
	}
	return actor.Delete(ctx, resource, v.name, name, f.uid)
}

func (v *visit) remove(ctx context.Context, actor *kube.Actor, key replica.Key, f *found) error {
	if !f.adopted {
		return v.delete(ctx, actor, *f.resource, key.Name, f)
	}
	live, err := actor.Look(ctx, *f.resource, v.name, key.Name)
	if live == nil || live.UID != f.uid || v.in.DryRun {
		return err
	}
	return actor.PatchMetadata(ctx, *f.resource, v.name, key.Name, v.owner.Release(live))
}
