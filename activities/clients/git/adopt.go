package git

import (
	"context"

	"pawl.dev/pawl/internal/core/step"
)

// adopt takes over a repo that Pawl did not make for this object, if the spec allows it and no other object has it.
func (m ManagedRepo) adopt(ctx context.Context, claim Claim, repo *Repo) (*Repo, step.Result, error) {
	id := m.claimOn(repo).OutsideID()
	holder, err := m.Ledger.Holder(ctx, id)
	switch {
	case err != nil:
	case holder != "":
		err = step.Permanent("Conflict", "repo %s exists and belongs to %s: choose another repoName", repo.Location, holder)
	case markPattern.MatchString(repo.Description):
		err = step.Permanent("Conflict", "repo %s is being created for another object, as the mark in its description shows: choose another repoName", repo.Location)
	case !m.adopts():
		state := "exists"
		if repo.Archived {
			state = "exists, archived,"
		}
		err = step.Permanent("Conflict", "repo %s %s and is not ours. Set spec.creationPolicy to Adopt to take it over, or choose another repoName", repo.Location, state)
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

// reserve announces an adoption and then looks for a rival's. Of two that race, at least one sees the other.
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
