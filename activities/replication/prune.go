package replication

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/replication"
)

// prune deletes a copy, unless another owner wants it. An adopted object only loses Pawl's marks.
func (n *namespaceSync) prune(ctx context.Context, key replication.Key) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	successor, err := n.handOver(ctx, key)
	if err != nil {
		return err
	}
	action, detail := step.Update, "handed over to "+successor
	if successor == "" {
		if action, detail, err = n.discard(ctx, key); err != nil {
			return err
		}
	}
	delete(n.existing, key)
	n.tally.addChange(key.In(n.name), step.Change{Action: action, Detail: detail})
	return nil
}

func (n *namespaceSync) discard(ctx context.Context, key replication.Key) (_ step.Action, detail string, err error) {
	ctx, cancel := step.Uninterruptible(ctx, kube.WriteTimeout)
	defer cancel()
	cp, action := n.existing[key], step.Delete
	if cp.adopted {
		action, detail = step.Update, "released"
	} else if err := n.checkDeletion(key, cp); err != nil {
		return "", "", err
	}
	err = n.remove(ctx, n.actorIn(ctx, n.name), key, cp)
	// If the account has lost its rights, Pawl uses its own on a copy that it provably wrote. A role binding must
	// not go on giving access, and a namespace that has left must not carry the copy to its next tenant.
	if step.HasReason(err, kube.ReasonDenied) && cp.proven && (key.IsBinding() || !n.matched && !n.tearsDown) {
		err = n.remove(ctx, n.pawl, key, cp)
	}
	return action, detail, err
}

func (n *namespaceSync) remove(ctx context.Context, actor *kube.Actor, key replication.Key, cp *liveCopy) error {
	if !cp.adopted {
		return actor.Delete(ctx, *cp.resource, n.name, key.Name, cp.uid)
	}
	live, err := actor.ReadMetadata(ctx, *cp.resource, n.name, key.Name)
	if live == nil || live.UID != cp.uid || n.in.DryRun {
		return err
	}
	return actor.PatchMetadata(ctx, *cp.resource, n.name, key.Name, n.owner.Release(live))
}

const maxNamedHolds = 5

// errHeld ends the work on one copy. The rollout reports all held deletions as one problem.
var errHeld = errors.New("the deletion is held")

// checkDeletion returns errHeld for a copy whose deletion can destroy data, unless the user has asked for that.
func (n *namespaceSync) checkDeletion(key replication.Key, cp *liveCopy) error {
	_, confirmed := n.confirmed[cp.uid]
	if !object.HoldsData(key.Kind) || confirmed || n.owner.Delete && n.protection() == "" {
		return nil
	}
	n.tally.addHeld(cp.uid, key.In(n.name))
	return errHeld
}

// protection returns what protects the owner, or "".
func (r *rollout) protection() string {
	cause, _ := object.Protection(r.object, r.settings.ProtectByDefault)
	return cause
}

// hold asks the user to confirm the held deletions. It returns no error once exactly this set is confirmed.
func (r *rollout) hold(held map[types.UID]object.Ref) (step.Result, error) {
	var uids, names []string
	for _, uid := range slices.Sorted(maps.Keys(held)) {
		uids, names = append(uids, string(uid)), append(names, held[uid].String())
	}
	slices.Sort(names)
	why := "spec.deletionPolicy is not Delete"
	if r.owner.Delete {
		why = "it is protected by " + r.protection()
	}
	return step.Hold(r.object, r.in.Target.Ref, step.ReasonDeletionHeld, text.Hash(uids...),
		"deleting %s can destroy data, and is held because %s. To keep a copy, undo the change or annotate the copy "+
			"with pawl.dev/managed=false", text.Some(names, maxNamedHolds), why)
}
