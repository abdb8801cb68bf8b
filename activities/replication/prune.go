package replication

import (
	"context"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

// prune deletes a copy, unless another owner wants it. One that was adopted only loses Pawl's marks.
func (v *visit) prune(ctx context.Context, key replication.Key) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	heir, err := v.handOver(ctx, key)
	if err != nil {
		return err
	}
	action, detail := step.Update, "handed over to "+heir
	if heir == "" {
		if action, detail, err = v.discard(ctx, key); err != nil {
			return err
		}
	}
	if delete(v.found, key); v.in.DryRun {
		v.tally.foretell(action, key.In(v.name), detail, "", "")
	} else {
		v.tally.addChange(action, key.In(v.name), detail)
	}
	return nil
}

func (v *visit) discard(ctx context.Context, key replication.Key) (action step.Action, detail string, err error) {
	ctx, cancel := step.Uninterruptible(ctx, writeTimeout)
	defer cancel()
	f, action := v.found[key], step.Delete
	if f.adopted {
		action, detail = step.Update, "released"
	} else if err := v.checkDeletion(key, f); err != nil {
		return "", "", err
	}
	err = v.remove(ctx, v.actorIn(ctx, v.name), key, f)
	// The account has lost its rights. What Pawl provably wrote must neither go on giving access,
	// nor stay with the next tenant of a namespace that has left.
	if step.HasReason(err, kube.ReasonDenied) && f.proven && (key.IsBinding() || !v.matched && !v.tearsDown) {
		err = v.remove(ctx, v.pawl, key, f)
	}
	return action, detail, err
}

func (v *visit) remove(ctx context.Context, actor *kube.Actor, key replication.Key, f *found) error {
	if !f.adopted {
		return actor.Delete(ctx, *f.resource, v.name, key.Name, f.uid)
	}
	live, err := actor.ReadMetadata(ctx, *f.resource, v.name, key.Name)
	if live == nil || live.UID != f.uid || v.in.DryRun {
		return err
	}
	return actor.PatchMetadata(ctx, *f.resource, v.name, key.Name, v.owner.Release(live))
}
