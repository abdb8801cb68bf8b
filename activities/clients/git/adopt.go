package git

import (
	"context"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// adopt takes over a repo that Pawl did not make for this object, if the spec allows it and no other object has it.
func (m ManagedRepo) adopt(ctx context.Context, claim Claim, repo *Repo) (*Repo, step.Result, error) {
	id := m.claimOn(repo).OutsideID()
	holder, err := m.Ledger.Holder(ctx, id)
	switch {
	case err != nil:
	case holder != "":
		err = step.Permanent("Conflict", "repo %s exists and belongs to %s: choose another repoName",
			repo.Location, holder)
	case markPattern.MatchString(repo.Description):
		err = step.Permanent("Conflict", "repo %s is being created for another object, as the mark in its "+
			"description shows: choose another repoName", repo.Location)
	case !m.adopts():
		state := "exists"
		if repo.Archived {
			state = "exists, archived,"
		}
		err = step.Permanent("Conflict", "repo %s %s and is not ours. Set spec.creationPolicy to Adopt to "+
			"take it over, or choose another repoName", repo.Location, state)
	default:
		err = m.reserve(ctx, claim, id)
	}
	if err == nil && repo.Archived {
		err = m.setArchived(ctx, repo, false)
	}
	if err != nil {
		return nil, step.Result{}, err
	}
	return repo, step.Changed(step.Update, describe(repo.Location), "adopted"), nil
}

// reserve records the intent to adopt, and then looks for a rival's. Of two that race, at least one sees the other.
func (m ManagedRepo) reserve(ctx context.Context, claim Claim, id string) error {
	intent := claim
	intent.Adopting, claim.Adopting = id, ""
	return step.WithIntent(ctx, m.Ledger, claim, intent, func() error {
		rival, err := m.Ledger.Holder(ctx, id)
		if rival == "" {
			return err
		}
		return step.Raced("%s is adopting repo %s at the same time", rival, m.location()).AsRefused()
	})
}

const reasonDataLost = "DataLost"

// holdLost waits for the user's confirmation before an empty repo replaces a repo that the host no longer shows.
func (m ManagedRepo) holdLost(ctx context.Context, claim Claim) (step.Result, error) {
	// A mark beside the id means that the user has already confirmed.
	if claim.ID == 0 || claim.Mark != "" || (claim.Retired && !m.asksFor(claim, nil)) {
		return step.Result{}, nil
	}
	owner, id := m.Step.Target.Ref, text.Hash("repo", claim.repoID())
	switch err := m.CheckGone(ctx, claim.Location); {
	case step.HasReason(err, "GitHostDenied"):
		return step.Hold(m.object(), owner, "GitHostDenied", id,
			"%v. If it was deleted, Pawl can make an empty one", err)
	case err != nil:
		return step.Result{}, err
	}
	return step.Hold(m.object(), owner, reasonDataLost, id, "repo %s (id %d) was deleted on its host, or moved to "+
		"where %s cannot see it. Restore it there and run `pawl replay %s`, or have Pawl make an empty one in its "+
		"place", claim.Location, claim.ID, m.Credentials.signIn(), owner.Arguments())
}

// findForEnsure is findClaimed for Ensure. It drops the claim if another object has adopted the repo since a teardown.
// It returns no repo if the claim is retired and the spec names another repo.
func (m ManagedRepo) findForEnsure(ctx context.Context) (Claim, *Repo, error) {
	claim, repo, err := m.findClaimed(ctx)
	if err != nil || (claim.Retired && !m.asksFor(claim, repo)) {
		return claim, nil, err
	}
	taken, err := m.wasTaken(ctx, claim)
	switch {
	case taken:
		// Without the claim, no later teardown of this object can reach the other's repo.
		return Claim{}, nil, m.Ledger.Save(ctx, Claim{})
	case err == nil && repo == nil && claim.ID != 0 && !claim.Retired && claim.Endpoint != m.Credentials.Endpoint:
		err = m.elsewhere(claim)
	}
	return claim, repo, err
}

// restore undoes what a predecessor's teardown did to the repo. A repo that a person archived stays archived.
func (m ManagedRepo) restore(ctx context.Context, claim Claim, repo *Repo) (step.Result, error) {
	if err := m.archiveReopened(ctx, &claim, repo); err != nil || !claim.Retired {
		return step.Result{}, err
	}
	if err := m.reserve(ctx, claim, repo.outsideID()); err != nil || !claim.Archived || !repo.Archived {
		return step.Result{}, err
	}
	if err := m.setArchived(ctx, repo, false); err != nil {
		return step.Result{}, err
	}
	return step.Changed(step.Update, describe(repo.Location), "unarchived"), nil
}
