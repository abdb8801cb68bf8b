package forge

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// State is all that a host holds.
type State struct {
	// Owners are the groups or organisations, after User.
	Owners []string
	Repos  []*Repo

	// Left are the owners that User is no longer a member of.
	Left []string

	// Tokens sign in, each as a user of its own with all rights. A user's id is its token's index plus one.
	Tokens []string

	// moved leads from where a repo was, in lower case, to its id.
	moved  map[string]int64
	lastID int64
	ahead  time.Duration
}

// Repo is a repo with all that is in it.
type Repo struct {
	ID                int64
	Path, Name        string
	Created           time.Time
	Description       string
	Private, Archived bool
	// MarkedForDeletion is GitLab's state between a DELETE and the purge.
	MarkedForDeletion bool
	DefaultBranch     string
	// CIDisabled is GitLab's switch for the feature CI/CD.
	CIDisabled bool
	Rules      Rules

	Keys      []Key
	Variables []Variable
	Tokens    []Token
	// Files and Commits are those of the default branch.
	Files   map[string]string
	Commits []Commit
	// Executables are the files with the mode 100755.
	Executables []string

	// Branches are the other branches, by name.
	Branches map[string]Branch
	// Pulls are the pull or merge requests. The number of each is its index plus one.
	Pulls []Pull
}

// Rules restrict the commits to the default branch.
type Rules struct {
	// Protected lets nobody push.
	Protected bool
	// KnownAuthors and MessagePrefix are push rules of GitLab.
	KnownAuthors  bool
	MessagePrefix string
	// Signed is a ruleset of GitHub.
	Signed bool
}

// Key is a deploy key.
type Key struct {
	ID         int64
	Title, Key string
	Write      bool
	// AddedWith is the token that created the key.
	AddedWith string
	// Expires is zero for a key that does not expire. Only GitLab has others.
	Expires time.Time
}

// Variable is a CI variable, or with Secret an Actions secret, whose value is kept unsealed.
type Variable struct {
	Name, Value, Description       string
	Secret, Protected, Masked, Raw bool
	// Scope is GitLab's environment scope. Empty stands for "*".
	Scope string
	// Hidden makes GitLab keep the value to itself.
	Hidden bool
	// File makes GitLab give jobs the path of a file with the value.
	File bool
	// Updated is when GitHub last took a value for a secret.
	Updated time.Time
}

// Token is one of GitLab's project access tokens.
type Token struct {
	ID                       int64
	Name, Description, Value string
	Scopes                   []string
	AccessLevel              int
	Created, Expires         time.Time
	Revoked                  bool
}

// Commit has its author as "name <address>".
type Commit struct {
	Author, Message string
	Signed          bool
}

// Entry is a file or a folder in a listing.
type Entry struct{ Path, Type, Mode, SHA string }

// FullName returns the path and the name.
func (r *Repo) FullName() string { return r.Path + "/" + r.Name }

// Visibility returns "private" or "public".
func (r *Repo) Visibility() string {
	if r.Private {
		return "private"
	}
	return "public"
}

// Now returns the time by the host's clock.
func (s *State) Now() time.Time { return time.Now().Add(s.ahead).UTC() }

// UserID returns the id of the token's user, or 0 if the token does not sign in.
func (s *State) UserID(token string) int {
	if token == "" {
		return 0
	}
	return slices.Index(s.Tokens, token) + 1
}

// NextID returns an id that is higher than all before it.
func (s *State) NextID() int64 {
	s.lastID++
	return s.lastID
}

// Owner returns the index of a group, organisation or user in Owners, or -1.
func (s *State) Owner(name string) int {
	return slices.IndexFunc(s.Owners, func(owner string) bool { return strings.EqualFold(owner, name) })
}

// IsMember reports whether User belongs to the group or organisation, and so sees its private repos.
func (s *State) IsMember(owner string) bool {
	return s.Owner(owner) >= 0 && !slices.Contains(s.Left, owner)
}

// Hides reports whether the repo is private, with an owner that User has left.
func (s *State) Hides(repo *Repo) bool { return repo.Private && slices.Contains(s.Left, repo.Path) }

// Create makes an empty repo.
func (s *State) Create(owner, name string) *Repo {
	repo := &Repo{
		ID:            s.NextID(),
		Path:          owner,
		Name:          name,
		Created:       s.Now(),
		DefaultBranch: "main",
		Files:         map[string]string{},
		Branches:      map[string]Branch{},
	}
	s.Repos = append(s.Repos, repo)
	return repo
}

// At returns the repo with that path and name, or nil.
func (s *State) At(fullName string) *Repo {
	return s.find(func(repo *Repo) bool { return strings.EqualFold(repo.FullName(), fullName) })
}

// ByID returns the repo with that id, or nil.
func (s *State) ByID(id int64) *Repo { return s.find(func(repo *Repo) bool { return repo.ID == id }) }

// MovedFrom returns the repo that had that path and name before, or nil.
func (s *State) MovedFrom(fullName string) *Repo { return s.ByID(s.moved[strings.ToLower(fullName)]) }

func (s *State) find(matches func(*Repo) bool) *Repo {
	if i := slices.IndexFunc(s.Repos, matches); i >= 0 {
		return s.Repos[i]
	}
	return nil
}

// Move gives a repo another path and name, and leaves a redirect.
func (s *State) Move(repo *Repo, fullName string) {
	s.moved[strings.ToLower(repo.FullName())] = repo.ID
	repo.Path, repo.Name = path.Dir(fullName), path.Base(fullName)
}

// Purge removes a repo for good.
func (s *State) Purge(repo *Repo) {
	s.Repos = slices.DeleteFunc(s.Repos, func(other *Repo) bool { return other == repo })
}

// KeyOwner returns a repo that has the public key, and the key as it has it, or nil.
func (s *State) KeyOwner(key string) (*Repo, Key) {
	for _, repo := range s.Repos {
		for _, other := range repo.Keys {
			if BareKey(other.Key) == BareKey(key) {
				return repo, other
			}
		}
	}
	return nil, Key{}
}

// BareKey returns a public key without its comment, or "" if it is none.
func BareKey(line string) string {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// RemoveKey reports whether the repo had the key.
func (r *Repo) RemoveKey(id int64) bool {
	before := len(r.Keys)
	r.Keys = slices.DeleteFunc(r.Keys, func(key Key) bool { return key.ID == id })
	return len(r.Keys) < before
}

// List returns the files with their folders, or without deep only those at the top.
func List(files map[string]string, deep bool) []Entry {
	entries := map[string]Entry{}
	for name, content := range files {
		entries[name] = Entry{name, "blob", "100644", SHA(content)}
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			entries[folder] = Entry{folder, "tree", "040000", SHA(folder)}
		}
	}
	maps.DeleteFunc(entries, func(name string, _ Entry) bool { return !deep && strings.Contains(name, "/") })
	return slices.SortedFunc(maps.Values(entries), func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
}

// SHA returns something that looks like the id of a git object, and depends on all of the parts.
func SHA(parts ...any) string { return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "%#v", parts))) }
