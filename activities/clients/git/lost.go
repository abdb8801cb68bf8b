package git

import (
	"context"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const reasonDataLost = "DataLost"

// holdLost keeps an empty repo from taking the place of one that the host no longer shows, until the user confirms it.
func (m ManagedRepo) holdLost(ctx context.Context, claim Claim) (step.Result, error) {
	// A mark beside the id is from a creation that was confirmed.
	if claim.ID == 0 || claim.Mark != "" || (claim.Retired && !m.asksFor(claim, nil)) {
		return step.Result{}, nil
	}
	owner, id := m.Step.Target.Ref, text.Hash("repo", claim.repoID())
	switch err := m.CheckGone(ctx, claim.Location); {
	case step.HasReason(err, "GitHostDenied"):
		return step.Hold(m.object(), owner, "GitHostDenied", id, "%v. If it was deleted, Pawl can make an empty one", err)
	case err != nil:
		return step.Result{}, err
	}
	return step.Hold(m.object(), owner, reasonDataLost, id, "repo %s (id %d) was deleted on its host, or moved to "+
		"where %s cannot see it. Restore it there and run `pawl replay %s`, or have Pawl make an empty one in its place",
		claim.Location, claim.ID, m.Credentials.signIn(), owner.Arguments())
}
