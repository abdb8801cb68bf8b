package git

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Retire ends Pawl's access to the repo, and archives or deletes it, if it is Pawl's.
// The claim stays for a recreated object, unless the repo is gone.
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

// leaveMoved is for a repo that now has another owner. It only revokes Pawl's access, as far as that owner allows.
func (m ManagedRepo) leaveMoved(ctx context.Context, claim Claim, repo *Repo) (step.Result, error) {
	result, err := m.revokeOrWarn(ctx, claim, repo)
	if result.Waiting != nil || err != nil {
		return result, err
	}
	result.Warn("RepoMoved", "Repo %s was moved to %s, which is another owner's, so it was neither archived nor "+
		"deleted", claim.Location, repo.Location)
	return result, Release(ctx, m.Ledger)
}

func (m ManagedRepo) setArchived(ctx context.Context, repo *Repo, archived bool) error {
	err := m.write(ctx, func() error { return m.Host.SetArchived(ctx, repo, archived) })
	if err == nil {
		repo.Archived = archived
	}
	return err
}

// Access holds the entries of a record that list Pawl's deploy keys, variables and access tokens in a repo.
type Access struct{ Keys, Variables, Tokens step.Ledger }

// RevokeAccess removes all that Access lists from the repo, and leaves the repo as it is otherwise.
func (m ManagedRepo) RevokeAccess(ctx context.Context) (step.Result, error) {
	claim, repo, err := m.findOwn(ctx)
	switch {
	case err != nil:
		return step.Result{}, err
	case repo == nil:
		return m.revokeInMarked(ctx, claim)
	}
	return m.revoke(ctx, &claim, repo)
}

// revokeInMarked is for a repo that someone else has deleted. Its keys and tokens work until the host purges it.
func (m ManagedRepo) revokeInMarked(ctx context.Context, claim Claim) (step.Result, error) {
	if claim.ID == 0 {
		return step.Result{}, nil
	}
	repo, err := m.findByID(ctx, claim)
	if repo == nil {
		return step.Result{}, err
	}
	return m.revokeOrWarn(ctx, claim, repo)
}

// revokeOrWarn turns a refusal into a warning. Pawl may have lost its rights, and that must not block the teardown.
func (m ManagedRepo) revokeOrWarn(ctx context.Context, claim Claim, repo *Repo) (step.Result, error) {
	result, err := m.revoke(ctx, &claim, repo)
	if step.IsPermanent(err) {
		result.Add(m.Access.WarnLeft(ctx, repo.Location, err))
		return result, nil
	}
	return result, err
}

// revoke unarchives the repo for a moment if its host refuses changes to an archive.
func (m ManagedRepo) revoke(ctx context.Context, claim *Claim, repo *Repo) (step.Result, error) {
	if m.Access == nil {
		return step.Result{}, nil
	}
	total, err := m.removeListed(ctx, repo)
	if step.HasReason(err, "RepoArchived") {
		intent := *claim
		intent.Reopened = true
		err = step.WithIntent(ctx, m.Ledger, *claim, intent, func() error { return m.setArchived(ctx, repo, false) })
		if err != nil {
			return total, err
		}
		var rest step.Result
		rest, err = m.removeListed(ctx, repo)
		total.Add(rest)
		*claim, total.Waiting = intent, rest.Waiting
	}
	return total, step.FirstToRetry(err, m.archiveReopened(ctx, claim, repo))
}

// archiveReopened archives the repo again if revoke has unarchived it.
func (m ManagedRepo) archiveReopened(ctx context.Context, claim *Claim, repo *Repo) error {
	if !claim.Reopened {
		return nil
	}
	if !repo.Archived {
		if err := m.setArchived(ctx, repo, true); err != nil {
			return err
		}
	}
	claim.Reopened = false
	return m.Ledger.Save(ctx, *claim)
}

// removeListed goes on after a refusal, so that one missing right leaves as little behind as possible.
func (m ManagedRepo) removeListed(ctx context.Context, repo *Repo) (total step.Result, failed error) {
	for _, remove := range []func() (step.Result, error){
		func() (step.Result, error) { return m.RevokeAccessTokens(ctx, repo, m.Access.Tokens) },
		func() (step.Result, error) { return m.SyncDeployKeys(ctx, repo, m.Access.Keys, nil) },
		func() (step.Result, error) { return m.SyncVariables(ctx, repo, m.Access.Variables, nil) },
	} {
		result, err := remove()
		total.Add(result)
		total.Waiting = cmp.Or(total.Waiting, result.Waiting)
		if err != nil && !step.IsPermanent(err) {
			return total, err
		}
		failed = cmp.Or(failed, m.explain(repo, err))
	}
	return total, failed
}

// WarnLeft returns the warning that names what the record still lists, because err stopped the removal.
func (a Access) WarnLeft(ctx context.Context, repo Location, err error) (result step.Result) {
	var left []string
	for _, ledger := range []step.Ledger{a.Tokens, a.Keys, a.Variables} {
		var held inventory
		if ledger.Load(ctx, &held) != nil {
			left = append(left, "what an unreadable entry of the record lists")
		}
		for _, id := range held.Tokens {
			left = append(left, fmt.Sprintf("access token %d", id))
		}
		for _, order := range held.Orders {
			left = append(left, "any access token with the description "+order.Mark)
		}
		for _, name := range slices.Sorted(maps.Keys(held.Names)) {
			if ledger == a.Keys {
				left = append(left, DeployKey{Title: name}.Name())
			} else {
				name, secret := strings.CutPrefix(name, secretSlot)
				left = append(left, Variable{Name: name, Secret: secret}.String())
			}
		}
	}
	if len(left) > 0 {
		result.Warn("AccessLeft", "Remove these from repo %s by hand: %s. Pawl could not: %v",
			repo, text.Some(left, 20), err)
	}
	return result
}
