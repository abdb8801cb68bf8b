package onboarding

import (
	"context"
	"slices"
	"time"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/step"
)

// How long a teardown under Retain keeps trying a host that is down.
const (
	revokeAttempts = 3
	revokePause    = time.Second
	revokePatience = time.Minute
)

// vanishedPatience applies to an object that vanished. It is long, as no object is left on which to choose a way out.
const vanishedPatience = time.Hour

// RevokeRepoAccess removes Pawl's deploy keys, CI variables and access tokens from a repo that stays as it is.
// Retain is the way out of a teardown that is stuck at the host, so a host that is down or refuses leads to a warning.
func (a *Activities) RevokeRepoAccess(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		revoke := func() (step.Result, error) {
			if s.Repo == nil {
				return step.Result{}, step.Permanent("RepoUnmanaged", "the spec no longer lets it call the host")
			}
			return s.withHost(ctx, func(m git.ManagedRepo) (step.Result, error) { return m.RevokeAccess(ctx) })
		}
		result, err := retryWhileHostIsDown(ctx, revoke)
		if isStuck(err) && !s.keepsRetrying(err) {
			result.Add(s.repoAccess().WarnLeft(ctx, git.Location{Path: s.made.RepoPath, Name: s.made.RepoName}, err))
			err = nil
		}
		if err != nil || in.Target.Vanished {
			return result, err
		}
		return result, s.releaseRepo(ctx)
	})
}

// keepsRetrying reports whether to retry a host that is down. Nobody has chosen Retain for an object that vanished.
func (s subject) keepsRetrying(err error) bool {
	note, _ := archive.VanishingIn(s.recorded)
	return s.in.Target.Vanished && step.HasReason(err, "GitHostUnavailable") &&
		time.Since(note.NoticedAt) < vanishedPatience
}

// listsRepoAccess reports whether the record has a deploy key, a variable or an access token.
func (s subject) listsRepoAccess(ctx context.Context) bool {
	return slices.ContainsFunc([]string{entryKeys, entryVariables, entryTokens}, func(entry string) bool {
		if s.recorded[entry] == "" {
			return false
		}
		listed, err := git.HasInventory(ctx, s.record().Entry(entry))
		return listed || err != nil // RevokeRepoAccess reports an entry that cannot be read.
	})
}

// releaseRepo notes that the repo's object was torn down. It calls no host, and gets past a damaged record.
func (s subject) releaseRepo(ctx context.Context) error {
	if err := git.Release(ctx, s.record().Entry(EntryRepo)); !isStuck(err) {
		return err
	}
	return nil
}

func (s subject) repoAccess() *git.Access {
	record := s.record()
	return &git.Access{
		Keys: record.Entry(entryKeys), Variables: record.Entry(entryVariables), Tokens: record.Entry(entryTokens),
	}
}

// retryWhileHostIsDown makes a few attempts, and adds up their results.
func retryWhileHostIsDown(ctx context.Context, attempt func() (step.Result, error)) (total step.Result, err error) {
	for n, started := 1, time.Now(); ; n++ {
		result, err := attempt()
		total.Add(result)
		total.Waiting = result.Waiting
		if !step.HasReason(err, "GitHostUnavailable") || n == revokeAttempts || time.Since(started) > revokePatience {
			return total, err
		}
		select {
		case <-ctx.Done():
			return total, ctx.Err()
		case <-time.After(revokePause):
		}
	}
}

// isStuck reports whether err may last until someone acts. A rate limit or a busy host ends by itself.
func isStuck(err error) bool {
	return step.IsPermanent(err) || step.HasReason(err, "GitHostUnavailable")
}
