package git

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// Claim is the entry of an object's record which says that a repo is Pawl's, or is about to be.
type Claim struct {
	Endpoint string `json:"endpoint,omitempty"`
	// Location is what the spec asked for. The repo may since have been renamed on the host.
	Location

	// Credentials names the Secret that last reached the repo. A teardown uses it if the spec names none.
	Credentials v1alpha1.NamespacedReference `json:"credentials,omitzero"`

	// Owner is the UID of the object that last asked for the repo. A recreated object inherits the record.
	Owner types.UID `json:"owner,omitempty"`

	// ID alone would also match a stranger's repo on another host, or on one that was set up anew.
	ID      int64     `json:"id,omitempty"`
	Created time.Time `json:"created,omitzero"`

	// Mark is in the description of a new repo until its id is recorded. That tells Pawl's own
	// creation, whose answer was lost, from a repo that someone else made at the same moment.
	Mark string `json:"mark,omitempty"`
	// Adopting is the OutsideID of a repo that is about to be adopted. It gives no right to that repo.
	Adopting string `json:"adopting,omitempty"`
	// LandsBy is when the last announced create call can no longer take effect.
	LandsBy time.Time `json:"landsBy,omitzero"`

	// Visibility is "public" for a repo that was adopted as such, and "private" if Pawl keeps it private.
	Visibility string `json:"visibility,omitempty"`

	// Retired is set by a teardown. A recreated object takes the repo back, unless another has adopted it.
	Retired bool `json:"retired,omitempty"`
	// Archived is set before a teardown archives the repo, to tell that from a person's archiving.
	Archived bool `json:"archived,omitempty"`
	// Reopened is set while Pawl has unarchived the repo only to remove its keys and variables.
	Reopened bool `json:"reopened,omitempty"`
}

// OutsideID implements step.Holding.
func (c Claim) OutsideID() string {
	if c.ID == 0 || c.Adopting != "" || c.Retired {
		return c.Adopting
	}
	return c.repoID()
}

func (c Claim) repoID() string { return fmt.Sprintf("%d@%d", c.ID, c.Created.Unix()) }

// TornDown reports whether the object that made the claim has had its teardown.
func (c Claim) TornDown() bool { return c.Retired }

// Exists reports whether the claim names a repo at all.
func (c Claim) Exists() bool { return c.ID != 0 || c.Mark != "" }

// Claimed returns the repo that the record proves to be Pawl's, or nil. It writes nothing.
func (m ManagedRepo) Claimed(ctx context.Context) (*Repo, error) {
	_, repo, err := m.findOwn(ctx)
	return repo, err
}

// findOwn is findClaimed for the steps that follow Ensure, and for a teardown. It returns the zero claim if the repo
// is not this object's. A claim without a repo means that the host has none.
func (m ManagedRepo) findOwn(ctx context.Context) (Claim, *Repo, error) {
	claim, repo, err := m.findClaimed(ctx)
	// A deleted object of this name may have left the claim, on a repo that the spec does not name.
	if err != nil || (claim.Owner != m.Step.Target.UID && !m.asksFor(claim, repo)) {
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

// findClaimed returns the record's claim, and the repo that it names if the host shows that repo.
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
	repo, err := m.Host.FindByID(ctx, claim.ID, claim.Path)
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
	return step.Refusal("GitHostDenied", "%s at %s does not show repo %s to %s, which lacks the right to see all "+
		"repos of %s. The repo may still exist: grant that right and run `pawl replay %s`", m.Host.Traits().Product,
		m.Credentials.Endpoint, location, m.Credentials.signIn(), location.Path, m.Step.Target.Arguments())
}

// asksFor reports whether the spec names the claimed repo, by its old or its present location. The repo may be nil.
func (m ManagedRepo) asksFor(claim Claim, repo *Repo) bool {
	if repo == nil {
		return claim.Is(m.location()) && (!claim.Retired || claim.Endpoint == m.Credentials.Endpoint)
	}
	return claim.Is(m.location()) || repo.Is(m.location())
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
	return step.Permanent("RepoPinned", "repo %s was asked for at %s, and is not at %s, which %s now names: point "+
		"that back at the first host", claim.Location, claim.Endpoint, m.Credentials.Endpoint, m.Credentials.Secret)
}
