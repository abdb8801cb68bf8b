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
	claim, repo, err := m.findForEnsure(ctx)
	var result step.Result
	switch {
	case err != nil:
		return nil, result, err
	case repo == nil:
		repo, result, err = m.acquire(ctx, claim)
		if repo == nil {
			return nil, result, err
		}
	case !m.asksFor(claim, repo) && claim.ID == 0 && !m.Step.DryRun:
		// A call whose answer was lost created the repo. Record its id, so that the next pass reports RepoPinned.
		held := m.claimOn(repo)
		held.Location, held.Owner = claim.Location, claim.Owner
		return nil, result, cmp.Or[error](m.Ledger.Save(context.WithoutCancel(ctx), held), step.Superseded())
	case !m.asksFor(claim, repo):
		return nil, result, step.Permanent("RepoPinned", "path and repoName name %s, but the repo is %s, and Pawl "+
			"neither moves nor abandons a repo: change the spec back, or move the repo on the host and run "+
			"`pawl replay %s`", m.location(), repo.Location, m.Step.Target.Arguments())
	case claim.Mark != "" && !claim.Retired:
		result = step.Changed(step.Create, describe(repo.Location), "") // An attempt whose answer was lost made it.
	default:
		if result, err = m.restore(ctx, claim, repo); err != nil {
			return nil, result, err
		}
	}
	if result, err = m.converge(ctx, claim, repo, result); err != nil {
		return nil, result, err
	}
	return repo, result, nil
}

// converge records the claim, and corrects the repo's visibility and description. It adds to the given result.
func (m ManagedRepo) converge(ctx context.Context, claim Claim, repo *Repo, result step.Result) (step.Result, error) {
	held := m.claimOn(repo)
	held.Visibility = m.visibility(claim, repo)
	if held != claim {
		// Until the id is on record, only the mark proves that the repo is Pawl's. So this is not interrupted.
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
		result = step.Changed(step.Update, describe(repo.Location), "description")
		result = m.withDescriptionDiff(result, repo.Description, description)
	}
	return result, nil
}

// acquire creates or adopts the repo at the location that the spec names.
func (m ManagedRepo) acquire(ctx context.Context, claim Claim) (*Repo, step.Result, error) {
	if !claim.Is(m.location()) && time.Now().Before(claim.LandsBy) {
		return nil, step.AwaitLanding(describe(claim.Location), claim.LandsBy), nil
	}
	if err := m.location().Check(); err != nil {
		return nil, step.Result{}, err
	}
	finding := ctx
	if m.Step.Target.New && !m.adopts() {
		finding = context.WithValue(ctx, createFollowsKey{}, true)
	}
	repo, err := m.Host.Find(finding, m.location())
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
		return nil, m.withDescriptionDiff(created, "", m.description()), nil
	}
	// The old id stays until there is a new one: the old repo may only be hidden from this token.
	intent := claim
	if claim.Retired {
		intent = Claim{} // That repo belonged to a predecessor.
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

// withDescriptionDiff adds the old and the new description to the change of a dry run.
func (m ManagedRepo) withDescriptionDiff(result step.Result, before, after string) step.Result {
	if m.Step.DryRun {
		result.Changes[0].Before, result.Changes[0].After = plan.Fields(map[string]any{"description": before},
			map[string]any{"description": after})
	}
	return result
}

func (m ManagedRepo) claimOn(repo *Repo) Claim {
	return Claim{
		Endpoint: m.Credentials.Endpoint, Credentials: m.Credentials.Reference(), Location: m.location(),
		Owner: m.Step.Target.UID, ID: repo.ID, Created: repo.Created.UTC(),
	}
}

// mark is the same for every attempt, so that overlapping attempts recognise each other's repo.
func (m ManagedRepo) mark(claim Claim) string {
	return cmp.Or(claim.Mark, "[pawl:"+text.Hash(string(m.Step.Target.UID))+"]")
}

// write skips the call in a dry run, and once the step is cancelled.
func (m ManagedRepo) write(ctx context.Context, call func() error) error {
	if m.Step.DryRun || ctx.Err() != nil {
		return ctx.Err()
	}
	return call()
}

func (m ManagedRepo) object() metav1.Object {
	return cmp.Or[metav1.Object](m.Object, &metav1.ObjectMeta{})
}

func (m ManagedRepo) adopts() bool { return m.Template.CreationPolicy == v1alpha1.CreationPolicyAdopt }

func (m ManagedRepo) location() Location { return Location{m.Template.Path, m.Template.RepoName} }

// description is one line, as the hosts store it.
func (m ManagedRepo) description() string { return text.Line(m.Template.DisplayName, 1024) }

func describe(location Location) string { return "repo " + location.String() }

// The values of Claim.Visibility.
const (
	visibilityPrivate = "private"
	visibilityPublic  = "public"
)

// visibility returns the Claim.Visibility to record. Only a repo that is public when it is adopted may stay so.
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

// keepPrivate makes the repo private again if someone has made it public.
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
