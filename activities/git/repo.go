package git

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/plan"
	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/text"
)

var markPattern = regexp.MustCompile(`^\[pawl:[0-9a-f]+\] ?`)

// ManagedRepo is the repo that one object asks for.
type ManagedRepo struct {
	Host        Host
	Credentials Credentials
	// Template has its defaults filled in.
	Template *v1alpha1.GitRepoTemplate
	Ledger   step.Ledger
	Step     step.Input
}

// Ensure makes the repo exist, and returns it. In a dry run a repo that would be created is nil.
func (m ManagedRepo) Ensure(ctx context.Context) (*Repo, step.Result, error) {
	claim, repo, err := m.findClaimed(ctx)
	var result step.Result
	switch {
	case err != nil:
		return nil, result, err
	case repo == nil:
		if repo, result, err = m.acquire(ctx, claim); repo == nil {
			return nil, result, err
		}
	case !claim.Is(m.location()) && !repo.Is(m.location()) && claim.ID == 0 && !m.Step.DryRun:
		// A call whose answer was lost made it. With its id on record, the next pass knows that its place is pinned.
		held := m.claimOn(repo)
		held.Location, held.Owner = claim.Location, claim.Owner
		return nil, result, cmp.Or[error](m.Ledger.Save(context.WithoutCancel(ctx), held), step.Superseded())
	case !claim.Is(m.location()) && !repo.Is(m.location()):
		return nil, result, step.Permanent("RepoPinned", "path and repoName name %s, but the repo is %s, and Pawl neither moves nor abandons a repo: "+
			"change the spec back, or move the repo on the host and run `pawl replay %s`", m.location(), repo.Location, m.Step.Target.Arguments())
	case claim.Mark != "":
		result = step.Changed(step.Create, describe(repo.Location), "") // An attempt whose answer was lost made it.
	}
	if held := m.claimOn(repo); held != claim {
		// Without its id on record, the mark is all that proves the repo Pawl's, so this is not interrupted.
		if err := m.Ledger.Save(context.WithoutCancel(ctx), held); err != nil {
			return nil, result, err
		}
	}
	description := cmp.Or(m.description(), markPattern.ReplaceAllString(repo.Description, ""))
	if description == repo.Description || repo.Archived {
		return repo, result, nil
	}
	if err := m.write(ctx, func() error { return m.Host.SetDescription(ctx, repo, description) }); err != nil {
		return nil, result, err
	}
	if len(result.Changes) == 0 {
		result = m.described(step.Changed(step.Update, describe(repo.Location), "description"), repo.Description, description)
	}
	return repo, result, nil
}

// Claimed returns the repo that the record proves to be Pawl's, or nil. It writes nothing.
func (m ManagedRepo) Claimed(ctx context.Context) (*Repo, error) {
	claim, repo, err := m.findClaimed(ctx)
	if err != nil || m.isNamesakes(claim) {
		return nil, err
	}
	return repo, nil
}

// isNamesakes reports whether the claim is that of a namesake that vanished, on a repo which this object never asked for.
func (m ManagedRepo) isNamesakes(claim Claim) bool {
	return claim.Owner != m.Step.Target.UID && !claim.Is(m.location())
}

// Retire archives or deletes the repo, if it is Pawl's.
func (m ManagedRepo) Retire(ctx context.Context) (step.Result, error) {
	claim, repo, err := m.findClaimed(ctx)
	var result step.Result
	switch policy := m.Template.DeletionPolicy; {
	case err != nil, policy == v1alpha1.DeletionPolicyRetain, m.isNamesakes(claim):
	case repo == nil && claim.Mark != "" && claim.Endpoint != m.Credentials.Endpoint:
		err = m.elsewhere(claim)
	case repo == nil && time.Now().Before(claim.LandsBy):
		result = step.AwaitLanding(describe(claim.Location), claim.LandsBy)
	case repo == nil:
	case policy == v1alpha1.DeletionPolicyDelete:
		result = step.Changed(step.Delete, describe(repo.Location), "")
		err = m.write(ctx, func() error { return m.Host.Delete(ctx, repo) })
	case !repo.Archived:
		result = step.Changed(step.Update, describe(repo.Location), "archived")
		err = m.write(ctx, func() error { return m.Host.SetArchived(ctx, repo, true) })
	}
	if err != nil {
		return step.Result{}, err
	}
	return result, nil
}

// findClaimed returns the record's claim, and the repo that it proves to be Pawl's, if there is one.
func (m ManagedRepo) findClaimed(ctx context.Context) (Claim, *Repo, error) {
	var claim Claim
	if err := m.Ledger.Load(ctx, &claim); err != nil {
		return claim, nil, err
	}
	if claim.ID != 0 {
		repo, err := m.Host.FindByID(ctx, claim.ID)
		if err != nil || (repo != nil && repo.Created.Equal(claim.Created)) {
			return claim, repo, err
		}
		if claim.Endpoint != m.Credentials.Endpoint {
			return claim, nil, m.elsewhere(claim)
		}
	}
	if claim.Mark != "" {
		repo, err := m.Host.Find(ctx, claim.Location)
		if err != nil || (repo != nil && strings.HasPrefix(repo.Description, claim.Mark)) {
			return claim, repo, err
		}
	}
	return claim, nil, nil
}

func (m ManagedRepo) elsewhere(claim Claim) error {
	return step.Permanent("RepoPinned", "repo %s was asked for at %s, and is not at %s, which %s now names: point that back at the first host",
		claim.Location, claim.Endpoint, m.Credentials.Endpoint, m.Credentials.Secret)
}

// acquire creates or adopts the repo at the location that the spec names.
func (m ManagedRepo) acquire(ctx context.Context, claim Claim) (*Repo, step.Result, error) {
	if !claim.Is(m.location()) && time.Now().Before(claim.LandsBy) {
		return nil, step.AwaitLanding(describe(claim.Location), claim.LandsBy), nil
	}
	if err := m.location().check(); err != nil {
		return nil, step.Result{}, err
	}
	repo, err := m.Host.Find(ctx, m.location())
	switch {
	case err != nil:
		return nil, step.Result{}, err
	case repo == nil:
		return m.create(ctx, claim)
	case strings.HasPrefix(repo.Description, m.mark(claim)):
		return repo, step.Changed(step.Create, describe(repo.Location), ""), nil // An earlier attempt has just landed.
	}
	return m.adopt(ctx, claim, repo)
}

func (m ManagedRepo) create(ctx context.Context, claim Claim) (*Repo, step.Result, error) {
	var warning string
	if claim.Mark != "" && claim.Endpoint != m.Credentials.Endpoint {
		warning = "a call that got no answer may have left " + claim.String() + " at " + claim.Endpoint
	}
	created := step.Changed(step.Create, describe(m.location()), warning)
	if m.Step.DryRun {
		return nil, m.described(created, "", m.description()), nil
	}
	// The old id stays until there is a new one: the repo may only be hidden from this token.
	intent := claim
	intent.Endpoint, intent.Location, intent.Owner = m.Credentials.Endpoint, m.location(), m.Step.Target.UID
	intent.Mark, intent.LandsBy, intent.Adopting = m.mark(claim), step.LandsBy(WriteTimeout), ""
	var repo *Repo
	err := step.WithIntent(ctx, m.Ledger, claim, intent, func() (err error) {
		repo, err = m.Host.Create(ctx, m.location(), strings.TrimSpace(intent.Mark+" "+m.description()))
		return err
	})
	if err != nil {
		return nil, step.Result{}, err
	}
	return repo, created, nil
}

// described shows a plan the description that a change leads to.
func (m ManagedRepo) described(result step.Result, before, after string) step.Result {
	if m.Step.DryRun {
		result.Changes[0].Before, result.Changes[0].After = plan.Fields(map[string]any{"description": before}, map[string]any{"description": after})
	}
	return result
}

func (m ManagedRepo) claimOn(repo *Repo) Claim {
	return Claim{Endpoint: m.Credentials.Endpoint, Location: m.location(), Owner: m.Step.Target.UID, ID: repo.ID, Created: repo.Created.UTC()}
}

// mark is the same for every attempt, so that two which overlap know each other's work.
func (m ManagedRepo) mark(claim Claim) string {
	return cmp.Or(claim.Mark, "[pawl:"+text.Hash(string(m.Step.Target.UID))+"]")
}

func (m ManagedRepo) write(ctx context.Context, call func() error) error {
	if m.Step.DryRun || ctx.Err() != nil {
		return ctx.Err()
	}
	return call()
}

func (m ManagedRepo) location() Location {
	return Location{Path: m.Template.Path, Name: m.Template.RepoName}
}

// description is one line, as the hosts store it.
func (m ManagedRepo) description() string { return text.Line(m.Template.DisplayName, 1024) }

func describe(location Location) string { return "repo " + location.String() }
