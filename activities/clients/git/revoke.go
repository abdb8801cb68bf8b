package git

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// maxLeft is how many leftovers a warning names before it only counts them.
const maxLeft = 20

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

// revokeInMarked is for a repo that someone else has deleted. Until its host purges it, its keys and tokens still work.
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

// revokeOrWarn is for a repo in which Pawl cannot count on its rights, so that a refusal must not hold the teardown.
func (m ManagedRepo) revokeOrWarn(ctx context.Context, claim Claim, repo *Repo) (step.Result, error) {
	result, err := m.revoke(ctx, &claim, repo)
	if isPermanent(err) {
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

// archiveReopened puts a repo that revoke has unarchived back as it was.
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

// removeListed goes on after a refusal, so that a right which the token lacks leaves no more behind than it must.
func (m ManagedRepo) removeListed(ctx context.Context, repo *Repo) (total step.Result, failed error) {
	for _, remove := range []func() (step.Result, error){
		func() (step.Result, error) { return m.RevokeAccessTokens(ctx, repo, m.Access.Tokens) },
		func() (step.Result, error) { return m.SyncDeployKeys(ctx, repo, m.Access.Keys, nil) },
		func() (step.Result, error) { return m.SyncVariables(ctx, repo, m.Access.Variables, nil) },
	} {
		result, err := remove()
		total.Add(result)
		total.Waiting = cmp.Or(total.Waiting, result.Waiting)
		if err != nil && !isPermanent(err) {
			return total, err
		}
		failed = cmp.Or(failed, m.explain(repo, err))
	}
	return total, failed
}

// WarnLeft returns the warning for all that the record still lists, after err has ended its removal.
func (a Access) WarnLeft(ctx context.Context, repo Location, err error) (result step.Result) {
	var left []string
	for _, ledger := range []step.Ledger{a.Tokens, a.Keys, a.Variables} {
		var held holdings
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
			repo, text.Some(left, maxLeft), err)
	}
	return result
}
