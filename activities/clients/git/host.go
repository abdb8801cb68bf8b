// Package git keeps repos on git hosts. What is the same on every host is here;
// a package below it for each host implements Host.
package git

import (
	"context"
	"time"
)

// Host is a git host's API, for one step at a time. Every error that it returns is sorted.
type Host interface {
	// Find returns the repo at a location, or nil. One that was moved away from there does not count.
	Find(ctx context.Context, location Location) (*Repo, error)
	// FindByID returns the repo with the host's own id, wherever it is now, or nil.
	FindByID(ctx context.Context, id int64) (*Repo, error)
	// SeesAllRepos reports whether the sign-in sees every private repo of an organisation, group or user.
	SeesAllRepos(ctx context.Context, owner string) (bool, error)
	// Create makes an empty private repo.
	Create(ctx context.Context, location Location, description string) (*Repo, error)
	SetDescription(ctx context.Context, repo *Repo, description string) error
	MakePrivate(ctx context.Context, repo *Repo) error
	SetArchived(ctx context.Context, repo *Repo, archived bool) error
	// Delete succeeds if the repo is already gone.
	Delete(ctx context.Context, repo *Repo) error

	Traits() Traits
	KeyHost
	VariableHost
	FileHost
}

// Traits are the ways in which hosts differ that the shared logic must know of.
type Traits struct {
	// Product names the kind of host, as in "Gitea".
	Product string
	// Actions is set where variables are those of Actions: their names are in upper case, secrets are
	// a set of their own and cannot be read back, and none is empty or kept to protected branches.
	Actions bool
	// SecretTimes is set where the host tells when a secret was last written.
	SecretTimes bool
	// VariableDescriptions is set where a variable can have a description.
	VariableDescriptions bool
	// UnixLineEnds is set where the host turns CR LF in a variable's value into LF.
	UnixLineEnds bool
	// Lag is how long a new repo may be missing from the host's answers.
	Lag time.Duration
	// LoneFirstFile is set where the first commit of a repo can hold only one file.
	LoneFirstFile bool
}

// Repo is a repo as its host describes it.
type Repo struct {
	Location
	ID          int64
	Created     time.Time
	Description string
	Archived    bool
	// Public is also set for a repo that every user of the host can read.
	Public bool
	// Marked is set for a repo that was deleted, and that its host has yet to purge. Only FindByID returns one.
	Marked bool
	// SSHURL is the host's own idea of it, as a URL or in scp's form.
	SSHURL string
	// DefaultBranch need not exist while the repo is empty.
	DefaultBranch string
	// LacksHooks is set by a commit that finds the host's own git hooks missing.
	LacksHooks bool
}

func (r *Repo) outsideID() string { return Claim{ID: r.ID, Created: r.Created}.repoID() }
