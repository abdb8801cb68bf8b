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

// A copy that one owner no longer wants and another does changes hands in place. The write is always the new owner's,
// with its content and its rights, whichever of the two runs comes first.

// handover is a copy that its former owner has let go.
type handover struct {
	former replication.Owner
	live   metav1.Object
}

// handOver has another owner take a copy that is about to be pruned, and returns that owner's ID, or "" for none.
func (v *visit) handOver(ctx context.Context, key replication.Key) (string, error) {
	if key.IsGrant() || v.revokes {
		return "", nil
	}
	candidates, err := v.candidates(ctx, key)
	if isWorthRetry(key, err) {
		return "", err
	}
	for _, run := range candidates {
		if taken, err := v.offer(ctx, run, key); taken || isWorthRetry(key, err) {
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

func (v *visit) offer(ctx context.Context, run object.Ref, key replication.Key) (taken bool, _ error) {
	heir, err := v.visitAs(ctx, run)
	if heir == nil {
		return false, err
	}
	content := heir.wanted.Find(key)
	if content == nil {
		return false, nil
	}
	// A copy of a kind that the record lacks would never be pruned.
	if !v.in.DryRun && !slices.Contains(heir.kinds, key.Kind.String()) {
		return false, step.Raced("%s is to be handed over to %s, whose run has yet to begin", key.In(v.name), run.Parent())
	}
	if err = heir.look(ctx, content); err == nil {
		err = heir.ensure(ctx, content)
	}
	return err == nil, err
}

// claim prepares to take another owner's copy, or fails if that owner still keeps it.
func (v *visit) claim(ctx context.Context, content *replication.Content, live metav1.Object, f *found) error {
	conflict := step.Permanent("Conflict", "%s exists and belongs to %s: give one of the two another name",
		content.In(v.name), object.OwnerOf(live))
	owner, err := object.ParseID(replication.CopiedFor(live))
	if err != nil || f.handsOff {
		return conflict
	}
	former, err := v.visitAs(ctx, replication.RunFor(owner))
	if err != nil && !step.IsPermanent(err) {
		return err
	}
	if former == nil || former.wanted.Keeps(content.Key) {
		return conflict
	}
	if f.adopted = former.owner.Adopted(live); f.adopted && !v.owner.Adopt {
		return conflict
	}
	f.handover = &handover{former: former.owner, live: live}
	return nil
}

// takeOver writes a copy that was claimed. Only a role binding is recreated for it: any other is the former owner's
// to delete, under that owner's deletion policy.
func (v *visit) takeOver(ctx context.Context, content *replication.Content, f *found) error {
	placed := replication.Placed{Content: content, Owner: v.owner, Namespace: v.name, Adopted: f.adopted}
	former := f.handover.former
	body, err := placed.Body(f.version)
	if err == nil {
		_, err = v.dryApply(ctx, placed, body)
	}
	switch refused := step.HasReason(err, kube.ReasonRefused); {
	case refused && content.IsBinding():
		return v.recreate(ctx, content, err)
	case refused:
		v.tally.addBlocked(replication.BlockedAt(content.Key, v.name))
		return step.Permanent("Conflict", "%v. It stays with %s until that prunes it", err, former.Ref.ID())
	case err != nil:
		return err
	}
	operations, err := placed.HandoverPatch(f.handover.live, former)
	if err != nil {
		return err
	}
	patched, err := v.patch(ctx, placed, operations)
	if err != nil {
		return err
	}
	f.version = patched.GetResourceVersion()
	return v.apply(ctx, content, f, step.Update, "taken over from "+former.Ref.ID())
}
