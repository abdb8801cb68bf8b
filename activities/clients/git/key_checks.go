package git

import (
	"context"
	"slices"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// keyChecks are how long after a change of credentials the deploy keys are checked. That is when people delete the
// old token or block its user, which takes the keys with it and which no input of an object shows.
var keyChecks = []time.Duration{
	time.Minute, 5 * time.Minute, 20 * time.Minute, time.Hour, 3 * time.Hour, 8 * time.Hour, 24 * time.Hour,
}

// clockSkew lets a check count that comes a little early by the worker's clock.
const clockSkew = 30 * time.Second

// NextKeyCheck returns when the keys that the ledger lists are due for a check, or the zero time if they are not.
func (m ManagedRepo) NextKeyCheck(ctx context.Context, ledger step.Ledger, now time.Time) (time.Time, error) {
	if !m.Host.Traits().KeysFollowSignIn {
		return time.Time{}, nil
	}
	var held inventory
	err := ledger.Load(ctx, &held)
	for _, after := range keyChecks {
		if due := held.SignInChanged.Add(after); due.After(now.Add(clockSkew)) {
			return due, err
		}
	}
	return time.Time{}, err
}

// UnusableKey returns the failure for a deploy key that its host would not let in. The fault names cause and fix.
func UnusableKey(repo *Repo, key DeployKey, fault string) error {
	return step.Refusal("DeployKeyUnusable", "%s does not work in repo %s: %s", key.Name(), repo.Location, fault)
}

func (s *keySync) noteSignIn() {
	signIn := s.Credentials.Digest("sign-in")
	if !s.Host.Traits().KeysFollowSignIn || len(s.named) == 0 || signIn == s.owned.SignIn {
		return
	}
	if s.owned.SignIn != "" {
		s.owned.SignInChanged = time.Now().UTC().Truncate(time.Second)
	}
	s.owned.SignIn, s.owned.User = signIn, 0
}

// checkUsable fails for each wanted key that the repo has, but that cannot be used.
func (s *keySync) checkUsable(ctx context.Context) {
	for _, key := range s.matching(func(key HostedKey) bool { return slices.Contains(s.wanted, key.DeployKey) }) {
		switch {
		case s.fatal != nil:
		case key.Fault != "":
			s.fail(UnusableKey(s.repo, key.DeployKey, key.Fault))
		case s.sharing != nil && key.line == key.Key: // Pawl adds no comment, so a key with one is not its user's.
			s.fail(s.checkOwner(ctx, key))
		}
	}
	for id := range s.owned.KeyOwners {
		if s.fatal == nil && !slices.ContainsFunc(s.present, func(key HostedKey) bool { return key.ID == id }) {
			delete(s.owned.KeyOwners, id)
		}
	}
}

// checkOwner adds a key again if its owner is blocked. The host does not tell a key's owner, so the inventory has the
// user with whom Pawl first saw the key.
func (s *keySync) checkOwner(ctx context.Context, key HostedKey) (err error) {
	if s.owned.User == 0 {
		if s.owned.User, err = s.sharing.UserID(ctx); err != nil {
			return err
		}
	}
	owner := s.ownerOf(key)
	if owner == s.owned.User {
		return nil
	}
	if blocked, err := s.sharing.IsBlocked(ctx, owner); !blocked {
		return err
	}
	change := step.Change{Action: step.Update, What: s.what(key.Name()), Detail: "the user who added it is blocked"}
	s.apply(ctx, change, func() error {
		if err := s.Host.RemoveDeployKey(ctx, s.repo, key); err != nil {
			return err
		}
		s.forget([]HostedKey{key})
		added, err := s.add(ctx, key.DeployKey)
		if err != nil || s.ownerOf(added) != owner {
			return err
		}
		return UnusableKey(s.repo, key.DeployKey, "the user who added it is blocked, and other projects share it. "+
			"Use another key, or unblock that user and replay")
	})
	return nil
}

// ownerOf notes a key that it has not seen before as the present user's.
func (s *keySync) ownerOf(key HostedKey) int64 {
	if s.owned.KeyOwners == nil {
		s.owned.KeyOwners = map[int64]int64{}
	}
	if _, noted := s.owned.KeyOwners[key.ID]; !noted {
		s.owned.KeyOwners[key.ID] = s.owned.User
	}
	return s.owned.KeyOwners[key.ID]
}
