package replication

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

// A copy that one owner no longer wants, and another does, changes owner in place. Whichever of their runs comes
// first does the write, always with the new owner's content and rights.

// handover is a copy that its former owner has let go.
type handover struct {
	former replication.Owner
	live   metav1.Object
}

// handOver has another owner take a copy that is about to be pruned, and returns that owner's ID, or "" for none.
func (n *namespaceSync) handOver(ctx context.Context, key replication.Key) (string, error) {
	if key.IsGrant() || n.revokes {
		return "", nil
	}
	candidates, err := n.candidates(ctx, key)
	if isWorthRetry(key, err) {
		return "", err
	}
	for _, run := range candidates {
		if taken, err := n.offer(ctx, run, key); taken || isWorthRetry(key, err) {
			return run.Parent().ID(), err
		}
	}
	return "", nil
}

// isWorthRetry tells whether a handover that has failed should hold up the pruning. An owner that cannot write a copy
// must not keep it alive, and no outage may keep a role binding.
func isWorthRetry(key replication.Key, err error) bool {
	if err == nil || step.IsPermanent(err) || step.HasReason(err, kube.ReasonDenied) {
		return false
	}
	return step.WasRaced(err) || !key.IsBinding()
}

func (n *namespaceSync) offer(ctx context.Context, run object.Ref, key replication.Key) (taken bool, _ error) {
	successor, err := n.syncAs(ctx, run)
	if successor == nil {
		return false, err
	}
	content := successor.wanted.Find(key)
	if content == nil {
		return false, nil
	}
	// A copy would never be pruned if the successor's record lacked its kind.
	if !n.in.DryRun && !slices.Contains(successor.kinds, key.Kind.String()) {
		return false, step.Raced("%s is to be handed over to %s, whose run has yet to begin",
			key.In(n.name), run.Parent())
	}
	if err = successor.observe(ctx, content); err == nil {
		err = successor.ensure(ctx, content)
	}
	return err == nil, err
}

// claim prepares to take another owner's copy, or fails if that owner still keeps it.
func (n *namespaceSync) claim(ctx context.Context, key replication.Key, live metav1.Object, cp *liveCopy) error {
	conflict := step.Permanent("Conflict", "%s exists and belongs to %s: give one of the two another name",
		key.In(n.name), object.OwnerOf(live))
	owner, err := object.ParseID(replication.CopiedFor(live))
	if err != nil || cp.handsOff {
		return conflict
	}
	former, err := n.syncAs(ctx, replication.RunFor(owner))
	if err != nil && !step.IsPermanent(err) {
		return err
	}
	if former == nil || former.wanted.Keeps(key) {
		return conflict
	}
	cp.adopted = former.owner.Adopted(live)
	if cp.adopted && !n.owner.Adopt {
		return conflict
	}
	cp.handover, cp.detail = &handover{former: former.owner, live: live}, "taken over from "+former.owner.Ref.ID()
	return nil
}

// takeOver writes a claimed copy. If the update is refused, only a role binding is recreated. Any other copy is left
// for the former owner to delete, under that owner's deletion policy.
func (n *namespaceSync) takeOver(ctx context.Context, content *replication.Content, cp *liveCopy) error {
	placed, former := n.place(content, cp), cp.handover.former
	_, err := n.newWrite(ctx, content, cp).Try(ctx)
	switch refused := step.HasReason(err, kube.ReasonRefused); {
	case refused && content.IsBinding():
		return n.recreate(ctx, content, err)
	case refused:
		n.tally.addBlocked(replication.BlockedAt(content.Key, n.name))
		return step.Permanent("Conflict", "%v. It stays with %s until that prunes it", err, former.Ref.ID())
	case err != nil:
		return err
	}
	operations, err := placed.HandoverPatch(cp.handover.live, former)
	if err != nil {
		return err
	}
	patched, err := n.patch(ctx, placed, operations)
	if err != nil {
		return err
	}
	cp.version = patched.GetResourceVersion()
	return n.apply(ctx, content, n.newWrite(ctx, content, cp))
}
