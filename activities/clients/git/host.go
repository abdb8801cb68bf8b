// Package git manages repos on git hosts. It holds the logic that is the same on every host.
// Each subpackage implements Host for one product.
package git

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/step"
)

// Host is a git host's API, for one step at a time. Every error that it returns is classified.
type Host interface {
	// Find returns the repo at a location, or nil. A repo that was moved away from there does not count.
	Find(ctx context.Context, location Location) (*Repo, error)
	// FindByID returns the repo with the host's own id, wherever it is now, or nil. It looks first under lastOwner.
	FindByID(ctx context.Context, id int64, lastOwner string) (*Repo, error)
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
	PullHost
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
	// KeysFollowSignIn is set where deploy keys stop working with the token, or the user, that added them.
	KeysFollowSignIn bool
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
	// Marked is set for a deleted repo that its host has yet to purge. Only FindByID returns such a repo.
	Marked bool
	// SSHURL is the clone address that the host reports, as a URL or in scp's form.
	SSHURL string
	// DefaultBranch need not exist while the repo is empty.
	DefaultBranch string
	// LacksHooks is set by a commit that finds the host's own git hooks missing.
	LacksHooks bool
}

func (r *Repo) outsideID() string { return Claim{ID: r.ID, Created: r.Created}.repoID() }

// Location is where a repo is on its host.
type Location struct {
	Path string `json:"path,omitempty"`
	Name string `json:"name,omitempty"`
}

func (l Location) String() string { return l.Path + "/" + l.Name }

// Is compares as the hosts do, without regard to case.
func (l Location) Is(other Location) bool { return strings.EqualFold(l.String(), other.String()) }

var locationPattern = regexp.MustCompile(`^(\w[\w.-]*/)+[\w.-]+$`)

// Check refuses what a host would read as another URL, or store under another name.
// A template can render what the schema would not have let in.
func (l Location) Check() error {
	if !locationPattern.MatchString(l.String()) || strings.Contains(l.Name, "/") || strings.Contains(l.Name, "..") ||
		l.Name == "." || strings.HasSuffix(l.Name, ".git") {
		return step.Permanent("InvalidSpec", "path %q and repoName %q do not name a repo: use only letters, digits, "+
			"'_', '-' and single dots, with '/' only between groups, and leave out the ending .git", l.Path, l.Name)
	}
	return nil
}

// CheckFlat refuses a path of several groups, for a product that has no nested groups.
func (l Location) CheckFlat(product string) error {
	if strings.Contains(l.Path, "/") {
		return Unsupported(product, "nested groups",
			fmt.Sprintf("the repo's path is %q, and must name one organisation or user", l.Path))
	}
	return nil
}

// A burst of new objects must not swamp a host.
const stepsPerHost = 4

// Hosts opens connections to git hosts, a few to each at a time.
type Hosts struct {
	// Types holds a constructor for each value of an API Secret's key "type".
	Types map[string]func(Credentials) Host
	// Limiter bounds the steps that use each endpoint at once.
	Limiter limiter.PerHost

	repos  sync.Map // endpoint and repo → *sync.Mutex
	probes sync.Map // Secret, type and endpoint → *atomic.Bool
}

// Open returns the host that the credentials name, and a function to call when done with it.
func (h *Hosts) Open(ctx context.Context, credentials Credentials) (Host, func(), error) {
	open, supported := h.Types[credentials.Type]
	if !supported {
		return nil, nil, step.Permanent("InvalidCredentials", "the key \"type\" of %s must be %s",
			credentials.Secret, strings.Join(slices.Sorted(maps.Keys(h.Types)), " or "))
	}
	queue, slots := credentials.Endpoint, stepsPerHost
	if credentials.isGitHub() {
		queue, slots = credentials.quota(), 1 // GitHub asks each user to send one request at a time.
	}
	done, err := h.Limiter.Acquire(ctx, queue, slots)
	if err != nil {
		return nil, nil, limiter.Classify(err, "GitHostBusy", "the git host at "+credentials.Endpoint)
	}
	key := credentials.Secret.ID() + " " + credentials.Type + " " + credentials.Endpoint
	passed, _ := h.probes.LoadOrStore(key, &atomic.Bool{})
	credentials.passedProbe = passed.(*atomic.Bool)
	return open(credentials), done, nil
}

// LockRepo keeps the steps of one worker from committing to a repo at once, since most of them would lose the race.
// It returns the unlock function. The caller holds one of the host's few slots, so the wait is short.
func (h *Hosts) LockRepo(endpoint string, location Location) func() {
	stored, _ := h.repos.LoadOrStore(endpoint+" "+strings.ToLower(location.String()), &sync.Mutex{})
	mutex := stored.(*sync.Mutex)
	mutex.Lock()
	return mutex.Unlock
}
