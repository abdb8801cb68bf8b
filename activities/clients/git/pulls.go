package git

import (
	"context"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// Branch is a branch with its last commit.
type Branch struct{ SHA, Message string }

// PullState says what has become of a pull request.
type PullState string

// The states of a pull request. One that is being merged is still open.
const (
	PullOpen   PullState = "open"
	PullMerged PullState = "merged"
	PullClosed PullState = "closed"
)

// PullText is what people read of a pull request.
type PullText struct{ Title, Body string }

// Pull is a pull request, or a merge request of GitLab.
type Pull struct {
	Number int64
	URL    string
	State  PullState
	Body   string
	// Branch is where the change comes from, and is "" for a fork. Head is its last commit, as the host knows it.
	Branch, Head string
}

// Is reports whether there is a request, and it is in that state.
func (p *Pull) Is(state PullState) bool { return p != nil && p.State == state }

// PullHost is the part of Host for branches and pull requests.
type PullHost interface {
	// Branch returns nil if there is none of that name.
	Branch(ctx context.Context, repo *Repo, name string) (*Branch, error)
	// Push makes a commit on top of the default branch, points another branch to it, and returns its SHA. Old is the
	// branch's SHA, or "" for a new branch. It is one move: hosts close a request whose branch is gone, or is empty.
	// The commit never takes back a change that the file has had since its Base.
	Push(ctx context.Context, repo *Repo, branch, old string, commit Commit) (string, error)
	// DeleteBranch succeeds if the branch is already gone.
	DeleteBranch(ctx context.Context, repo *Repo, name string) error

	// Pull returns nil if there is no request with that number.
	Pull(ctx context.Context, repo *Repo, number int64) (*Pull, error)
	// Pulls returns the requests in any state that were opened since a time. It may leave out other branches'.
	Pulls(ctx context.Context, repo *Repo, branch string, since time.Time) ([]*Pull, error)
	// OpenPull asks to merge a branch into the default branch. It is refused while the branch has an open request.
	OpenPull(ctx context.Context, repo *Repo, branch string, text PullText) (*Pull, error)
	EditPull(ctx context.Context, repo *Repo, number int64, text PullText) error
	ClosePull(ctx context.Context, repo *Repo, number int64) error
}

// PullExists returns the failure for a branch that has an open request which Pawl does not know.
func PullExists(repo *Repo, branch string) error {
	return step.Refusal("Conflict", "someone else has opened a pull request for the branch %s of repo %s: "+
		"merge or close that request, and replay", branch, repo.Location)
}
