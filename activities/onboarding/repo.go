package onboarding

import (
	"cmp"
	"context"
	"encoding/json"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// EnsureRepo creates or adopts the repo.
func (a *Activities) EnsureRepo(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withHost(ctx, in, func(s Subject, managed git.ManagedRepo) (step.Result, error) {
		repo, result, err := managed.Ensure(ctx)
		if repo != nil {
			status := v1alpha1.RepoStatus{GitHostType: managed.Credentials.Type}
			urls := s.urlFields(managed.Credentials.CloneURL(repo), managed.Credentials.HostKeys)
			result.Status = urls.With(step.StatusOf(&status, &status.GitHostType))
		}
		if repo != nil && s.Bare && s.claim.Retired {
			result.Warn("TemplateGone", "The teardown has removed any deploy keys, variables and tokens from repo %s, "+
				"and no template asks for them now: give the object a gitRepoTemplate", repo.Location)
		}
		used := managed.Credentials.Reference()
		if pinned := s.Pin.Credentials; repo != nil && pinned.Name != "" && pinned != used && !s.NamesCredentials {
			// A template's new Secret has reached the repo, so the one before it is free to go.
			s.Pin.Credentials = used
			err = cmp.Or(err, s.SavePin(ctx))
		}
		return result, err
	})
}

// RetireRepo removes Pawl's deploy keys, CI variables and access tokens from the repo, and archives or deletes it.
func (a *Activities) RetireRepo(ctx context.Context, in step.Input) (step.Result, error) {
	var wayOut string
	result, err := a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		wayOut = s.leaveRepo()
		return s.withHost(ctx, func(managed git.ManagedRepo) (step.Result, error) { return managed.Retire(ctx) })
	})
	if wayOut != "" {
		err = step.WithWayOut(err, wayOut)
	}
	return result, err
}

// RepoIsGone tells from the entries of a record whether its object had a repo that no longer exists.
func RepoIsGone(entries map[string]string) bool {
	var claim git.Claim
	return json.Unmarshal([]byte(entries[EntryRepo]), &claim) == nil && claim == git.Claim{}
}

// inRepo runs a step on the repo that EnsureRepo has made. In a dry run that may be nil.
func (a *Activities) inRepo(ctx context.Context, in step.Input, work func(Subject, git.ManagedRepo, *git.Repo) (step.Result, error)) (step.Result, error) {
	return a.withHost(ctx, in, func(s Subject, managed git.ManagedRepo) (step.Result, error) {
		repo, err := managed.Claimed(ctx)
		if err == nil && repo == nil && !in.DryRun {
			err = step.Raced("the repo has gone from its host since the step before")
		}
		if err != nil {
			return step.Result{}, err
		}
		return work(s, managed, repo)
	})
}

func (a *Activities) withHost(ctx context.Context, in step.Input, work func(Subject, git.ManagedRepo) (step.Result, error)) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		if s.Repo == nil || s.TemplateErr != nil {
			return step.Result{}, step.Superseded() // A template has changed since the pass began.
		}
		if err := s.CheckRepo(); err != nil {
			return step.Result{}, err
		}
		return s.withHost(ctx, func(managed git.ManagedRepo) (step.Result, error) { return work(s, managed) })
	})
}

func (s Subject) withHost(ctx context.Context, work func(git.ManagedRepo) (step.Result, error)) (step.Result, error) {
	if s.Repo == nil {
		return step.Result{}, nil
	}
	credentials, err := s.credentials(ctx)
	if err != nil {
		return step.Result{}, err
	}
	host, done, err := s.Git.Open(ctx, credentials)
	if err != nil {
		return step.Result{}, err
	}
	defer done()
	return work(git.ManagedRepo{
		Host: host, Credentials: credentials, Template: s.Repo, Step: s.In, Object: s.Object,
		Ledger: s.Record().Entry(EntryRepo), Access: s.repoAccess(),
	})
}
