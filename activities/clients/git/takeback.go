package git

import (
	"context"

	"pawl.dev/pawl/internal/core/step"
)

// inherit is findClaimed for Ensure. It gives up a claim on a repo that another object has adopted since a teardown,
// and returns no repo for a claim that was torn down if the spec names another.
func (m ManagedRepo) inherit(ctx context.Context) (Claim, *Repo, error) {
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

// takeBack undoes what a namesake's teardown did to the repo. A repo that a person archived stays archived.
func (m ManagedRepo) takeBack(ctx context.Context, claim Claim, repo *Repo) (step.Result, error) {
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
