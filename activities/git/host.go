// Package git keeps repos on git hosts. What is the same on every host is here;
// a package below it for each host implements Host.
package git

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/internal/step"
)

// Host is a git host's API, for one step at a time. Every error that it returns is sorted.
type Host interface {
	// Find returns the repo at a location, or nil. One that was moved away from there does not count.
	Find(ctx context.Context, location Location) (*Repo, error)
	// FindByID returns the repo with the host's own id, wherever it is now, or nil.
	FindByID(ctx context.Context, id int64) (*Repo, error)
	// Create makes an empty private repo.
	Create(ctx context.Context, location Location, description string) (*Repo, error)
	SetDescription(ctx context.Context, repo *Repo, description string) error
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
	// VariableDescriptions is set where a variable can have a description.
	VariableDescriptions bool
	// UnixLineEnds is set where the host turns CR LF in a variable's value into LF.
	UnixLineEnds bool
	// LoneFirstFile is set where the first commit of a repo can hold only one file.
	LoneFirstFile bool
}

// Location is where a repo is on its host.
type Location struct {
	Path string `json:"path,omitempty"`
	Name string `json:"name,omitempty"`
}

func (l Location) String() string { return l.Path + "/" + l.Name }

// Is compares as the hosts do, without regard to case.
func (l Location) Is(other Location) bool { return strings.EqualFold(l.String(), other.String()) }

var locationPattern = regexp.MustCompile(`^(\w[\w.-]*/)+[\w.-]+$`)

// check refuses what a host would read as another URL, or store under another name.
// A template can render what the schema would not have let in.
func (l Location) check() error {
	if !locationPattern.MatchString(l.String()) || strings.Contains(l.Name, "/") || strings.Contains(l.Name, "..") ||
		l.Name == "." || strings.HasSuffix(l.Name, ".git") {
		return step.Permanent("InvalidSpec", "path %q and repoName %q do not name a repo: use only letters, digits, '_', '-' and single dots, "+
			"with '/' only between groups, and leave out the ending .git", l.Path, l.Name)
	}
	return nil
}

// Repo is a repo as its host describes it.
type Repo struct {
	Location
	ID          int64
	Created     time.Time
	Description string
	Archived    bool
	// SSHURL is the host's own idea of it, as a URL or in scp's form.
	SSHURL string
	// DefaultBranch need not exist while the repo is empty.
	DefaultBranch string
}

func (r *Repo) outsideID() string { return Claim{ID: r.ID, Created: r.Created}.OutsideID() }

// Claim is the entry of an object's record which says that a repo is Pawl's, or is about to be.
type Claim struct {
	Endpoint string `json:"endpoint,omitempty"`
	// Location is what the spec asked for. The repo may since have been renamed on the host.
	Location

	// Owner is the UID of the object that last asked for the repo. A namesake inherits the record.
	Owner types.UID `json:"owner,omitempty"`

	// ID alone would also match a stranger's repo on another host, or on one that was set up anew.
	ID      int64     `json:"id,omitempty"`
	Created time.Time `json:"created,omitzero"`

	// Mark is in the description of a new repo until its id is recorded. That tells Pawl's own
	// creation, whose answer was lost, from a repo that someone else made at the same moment.
	Mark string `json:"mark,omitempty"`
	// Adopting is the OutsideID of a repo that is about to be adopted. It gives no right to that repo.
	Adopting string `json:"adopting,omitempty"`
	// LandsBy is when the last creation that was announced can be taken to be over.
	LandsBy time.Time `json:"landsBy,omitzero"`
}

// OutsideID implements step.Holding.
func (c Claim) OutsideID() string {
	if c.ID == 0 || c.Adopting != "" {
		return c.Adopting
	}
	return fmt.Sprintf("%d@%d", c.ID, c.Created.Unix())
}

// Exists reports whether the claim names a repo at all.
func (c Claim) Exists() bool { return c.ID != 0 || c.Mark != "" }
