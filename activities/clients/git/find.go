package git

import (
	"context"
	"strings"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// Claimed returns the repo that the record proves to be Pawl's, or nil. It writes nothing.
func (m ManagedRepo) Claimed(ctx context.Context) (*Repo, error) {
	_, repo, err := m.findOwn(ctx)
	return repo, err
}

// findOwn is findClaimed for the steps that follow Ensure, and for a teardown. It returns the zero claim if the repo
// is not this object's. A claim without a repo means that the host has none.
func (m ManagedRepo) findOwn(ctx context.Context) (Claim, *Repo, error) {
	claim, repo, err := m.findClaimed(ctx)
	if err != nil || m.isNamesakes(claim, repo) {
		return Claim{}, nil, err
	}
	if taken, err := m.wasTaken(ctx, claim); taken || err != nil {
		return Claim{}, nil, err
	}
	switch {
	case repo != nil || claim.ID == 0:
		return claim, repo, nil
	case claim.Endpoint != m.Credentials.Endpoint:
		return claim, nil, m.elsewhere(claim)
	}
	return claim, nil, m.CheckGone(ctx, claim.Location)
}

// findClaimed returns the record's claim, and the repo that it names if the host shows that.
func (m ManagedRepo) findClaimed(ctx context.Context) (Claim, *Repo, error) {
	var claim Claim
	if err := m.Ledger.Load(ctx, &claim); err != nil {
		return claim, nil, err
	}
	if claim.ID != 0 {
		// A repo that waits for its purge counts as gone. Restoring it is for a person to decide.
		repo, err := m.findByID(ctx, claim)
		if err != nil || (repo != nil && !repo.Marked) {
			return claim, repo, err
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

func (m ManagedRepo) findByID(ctx context.Context, claim Claim) (*Repo, error) {
	repo, err := m.Host.FindByID(ctx, claim.ID)
	switch traits := m.Host.Traits(); {
	case err != nil || (repo != nil && repo.Created.Equal(claim.Created)):
		return repo, err
	case time.Since(claim.Created).Abs() < traits.Lag:
		return nil, step.Transient("GitHostUnavailable", "%s does not show the new repo %s yet",
			traits.Product, claim.Location)
	}
	return nil, nil
}

// CheckGone fails with GitHostDenied unless the host's "not found" proves that the repo is gone.
// Every host gives the same answer for a private repo that the token may not see.
func (m ManagedRepo) CheckGone(ctx context.Context, location Location) error {
	seesAll, err := m.Host.SeesAllRepos(ctx, location.Path)
	if seesAll || (err != nil && !step.HasReason(err, "GitHostDenied")) {
		return err
	}
	return step.Refusal("GitHostDenied", "%s at %s does not show repo %s to %s, which lacks the right to see all repos "+
		"of %s. The repo may still exist: grant that right and run `pawl replay %s`", m.Host.Traits().Product,
		m.Credentials.Endpoint, location, m.Credentials.signIn(), location.Path, m.Step.Target.Arguments())
}

// asksFor reports whether the spec names the claimed repo, by the place that it had or has. The repo may be nil.
func (m ManagedRepo) asksFor(claim Claim, repo *Repo) bool {
	if repo == nil {
		return claim.Is(m.location()) && (!claim.Retired || claim.Endpoint == m.Credentials.Endpoint)
	}
	return claim.Is(m.location()) || repo.Is(m.location())
}

// isNamesakes reports whether the claim is that of an earlier namesake, on a repo which this object never asked for.
func (m ManagedRepo) isNamesakes(claim Claim, repo *Repo) bool {
	return claim.Owner != m.Step.Target.UID && !m.asksFor(claim, repo)
}

// wasTaken reports whether another object has adopted the repo while this claim did not hold it.
func (m ManagedRepo) wasTaken(ctx context.Context, claim Claim) (bool, error) {
	if claim.ID == 0 || (claim.Owner == m.Step.Target.UID && !claim.Retired) {
		return false, nil
	}
	holder, err := m.Ledger.Holder(ctx, claim.repoID())
	return holder != "", err
}

func (m ManagedRepo) elsewhere(claim Claim) error {
	return step.Permanent("RepoPinned", "repo %s was asked for at %s, and is not at %s, which %s now names: "+
		"point that back at the first host", claim.Location, claim.Endpoint, m.Credentials.Endpoint, m.Credentials.Secret)
}
