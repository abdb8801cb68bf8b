package git

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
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
	// Object has the user's confirmations and requests. It may be nil.
	Object metav1.Object
	// Access is nil for an object that keeps no keys, variables or tokens.
	Access *Access
}

// Ensure makes the repo exist, and returns it. In a dry run a repo that would be created is nil.
func (m ManagedRepo) Ensure(ctx context.Context) (*Repo, step.Result, error) {
	claim, repo, err := m.inherit(ctx)
	var result step.Result
	switch {
	case err != nil:
		return nil, result, err
	case repo == nil:
		if repo, result, err = m.acquire(ctx, claim); repo == nil {
			return nil, result, err
		}
	case !m.asksFor(claim, repo) && claim.ID == 0 && !m.Step.DryRun:
		// A call whose answer was lost made it. With its id on record, the next pass knows that its place is pinned.
		held := m.claimOn(repo)
		held.Location, held.Owner = claim.Location, claim.Owner
		return nil, result, cmp.Or[error](m.Ledger.Save(context.WithoutCancel(ctx), held), step.Superseded())
	case !m.asksFor(claim, repo):
		return nil, result, step.Permanent("RepoPinned", "path and repoName name %s, but the repo is %s, and Pawl neither moves nor abandons a repo: "+
			"change the spec back, or move the repo on the host and run `pawl replay %s`", m.location(), repo.Location, m.Step.Target.Arguments())
	case claim.Mark != "" && !claim.Retired:
		result = step.Changed(step.Create, describe(repo.Location), "") // An attempt whose answer was lost made it.
	default:
		if result, err = m.takeBack(ctx, claim, repo); err != nil {
			return nil, result, err
		}
	}
	if result, err = m.settle(ctx, claim, repo, result); err != nil {
		return nil, result, err
	}
	return repo, result, nil
}

// settle notes the repo as this object's, and keeps its visibility and description. It adds to the result so far.
func (m ManagedRepo) settle(ctx context.Context, claim Claim, repo *Repo, result step.Result) (step.Result, error) {
	held := m.claimOn(repo)
	held.Visibility = m.visibility(claim, repo)
	if held != claim {
		// Without its id on record, the mark is all that proves the repo Pawl's, so this is not interrupted.
		if err := m.Ledger.Save(context.WithoutCancel(ctx), held); err != nil {
			return result, err
		}
	}
	hidden, err := m.keepPrivate(ctx, held, repo)
	result.Add(hidden)
	description := cmp.Or(m.description(), markPattern.ReplaceAllString(repo.Description, ""))
	if err != nil || description == repo.Description || repo.Archived {
		return result, err
	}
	if err := m.write(ctx, func() error { return m.Host.SetDescription(ctx, repo, description) }); err != nil {
		return result, err
	}
	if len(result.Changes) == 0 {
		result = m.described(step.Changed(step.Update, describe(repo.Location), "description"), repo.Description, description)
	}
	return result, nil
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
	if held, err := m.holdLost(ctx, claim); err != nil {
		return nil, held, err
	}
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
	if claim.Retired {
		intent = Claim{} // That repo was a namesake's.
	}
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
	return Claim{
		Endpoint: m.Credentials.Endpoint, Credentials: m.Credentials.Reference(), Location: m.location(),
		Owner: m.Step.Target.UID, ID: repo.ID, Created: repo.Created.UTC(),
	}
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

func (m ManagedRepo) object() metav1.Object {
	if m.Object == nil {
		return &metav1.ObjectMeta{}
	}
	return m.Object
}

func (m ManagedRepo) adopts() bool { return m.Template.CreationPolicy == v1alpha1.CreationPolicyAdopt }

func (m ManagedRepo) location() Location {
	return Location{Path: m.Template.Path, Name: m.Template.RepoName}
}

// description is one line, as the hosts store it.
func (m ManagedRepo) description() string { return text.Line(m.Template.DisplayName, 1024) }

func describe(location Location) string { return "repo " + location.String() }
