package git

import (
	"context"

	"pawl.dev/pawl/internal/core/step"
)

// The values of Claim.Visibility.
const (
	visibilityPrivate = "private"
	visibilityPublic  = "public"
)

// visibility returns what to note for the repo. Only a repo that is public when it is adopted may stay so.
func (m ManagedRepo) visibility(claim Claim, repo *Repo) string {
	adopts := m.adopts() && !markPattern.MatchString(repo.Description)
	noted := claim.repoID() == repo.outsideID() && claim.Visibility != ""
	switch {
	case repo.Public && adopts && (!noted || claim.Retired):
		return visibilityPublic
	case noted:
		return claim.Visibility
	}
	return visibilityPrivate
}

// keepPrivate undoes it when someone has made a private repo public.
func (m ManagedRepo) keepPrivate(ctx context.Context, claim Claim, repo *Repo) (step.Result, error) {
	if !repo.Public || claim.Visibility != visibilityPrivate {
		return step.Result{}, nil
	}
	if err := m.write(ctx, func() error { return m.Host.MakePrivate(ctx, repo) }); err != nil {
		return step.Result{}, m.explain(repo, err)
	}
	result := step.Changed(step.Update, describe(repo.Location), "private again")
	result.Warn("RepoWasPublic", "Someone made repo %s public, and Pawl has made it private again. "+
		"Others may have read it meanwhile", repo.Location)
	return result, nil
}
