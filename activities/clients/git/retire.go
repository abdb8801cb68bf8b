package git

import (
	"context"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// Retire ends Pawl's access to the repo, and archives or deletes it, if it is Pawl's.
// The claim stays for a namesake unless the repo is gone.
func (m ManagedRepo) Retire(ctx context.Context) (step.Result, error) {
	claim, repo, err := m.findOwn(ctx)
	switch {
	case err != nil || !claim.Exists() || m.Template.DeletionPolicy == v1alpha1.DeletionPolicyRetain:
		return step.Result{}, err
	case repo == nil:
		return step.Sequence(
			func() (step.Result, error) { return m.revokeInMarked(ctx, claim) },
			func() (step.Result, error) { return m.forget(ctx, claim) },
		)
	case !strings.EqualFold(repo.Path, claim.Path) && !strings.EqualFold(repo.Path, m.Template.Path):
		return m.leaveMoved(ctx, claim, repo)
	}
	return step.Sequence(
		func() (step.Result, error) { return m.revoke(ctx, &claim, repo) },
		func() (step.Result, error) {
			if m.Template.DeletionPolicy == v1alpha1.DeletionPolicyDelete {
				return m.delete(ctx, repo)
			}
			return m.archive(ctx, claim, repo)
		},
	)
}

// Release notes on a claim that its object was torn down, and calls no host.
func Release(ctx context.Context, ledger step.Ledger) error {
	var claim Claim
	if err := ledger.Load(ctx, &claim); err != nil || !claim.Exists() || claim.Retired {
		return err
	}
	claim.Retired = true
	return ledger.Save(ctx, claim)
}

func (m ManagedRepo) archive(ctx context.Context, claim Claim, repo *Repo) (step.Result, error) {
	if repo.Archived {
		return step.Result{}, Release(ctx, m.Ledger)
	}
	intent := claim
	intent.Retired, intent.Archived = true, true
	err := step.WithIntent(ctx, m.Ledger, claim, intent, func() error { return m.setArchived(ctx, repo, true) })
	if err != nil {
		return step.Result{}, err
	}
	return step.Changed(step.Update, describe(repo.Location), "archived"), nil
}

func (m ManagedRepo) delete(ctx context.Context, repo *Repo) (step.Result, error) {
	if err := m.write(ctx, func() error { return m.Host.Delete(ctx, repo) }); err != nil {
		return step.Result{}, err
	}
	return step.Changed(step.Delete, describe(repo.Location), ""), m.Ledger.Save(context.WithoutCancel(ctx), Claim{})
}

// forget clears the claim on a repo that the host does not have, once no call can still create it.
func (m ManagedRepo) forget(ctx context.Context, claim Claim) (result step.Result, err error) {
	switch {
	case claim.Endpoint != m.Credentials.Endpoint:
		return result, m.elsewhere(claim)
	case time.Now().Before(claim.LandsBy):
		return step.AwaitLanding(describe(claim.Location), claim.LandsBy), nil
	case claim.ID != 0 && m.Template.DeletionPolicy != v1alpha1.DeletionPolicyDelete:
		result.Warn(reasonDataLost, "Repo %s was not archived: it was deleted on its host, or moved to where %s "+
			"cannot see it", claim.Location, m.Credentials.signIn())
	}
	return result, m.Ledger.Save(ctx, Claim{})
}

// leaveMoved only takes Pawl's access out of a repo that has another owner now, as far as that owner lets it.
func (m ManagedRepo) leaveMoved(ctx context.Context, claim Claim, repo *Repo) (step.Result, error) {
	result, err := m.revokeOrWarn(ctx, claim, repo)
	if result.Waiting != nil || err != nil {
		return result, err
	}
	result.Warn("RepoMoved", "Repo %s was moved to %s, which is another owner's, so it was neither archived nor deleted",
		claim.Location, repo.Location)
	return result, Release(ctx, m.Ledger)
}

func (m ManagedRepo) setArchived(ctx context.Context, repo *Repo, archived bool) error {
	err := m.write(ctx, func() error { return m.Host.SetArchived(ctx, repo, archived) })
	if err == nil {
		repo.Archived = archived
	}
	return err
}
