package git

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// maxNamed is how many files or problems a message names before it only counts them.
const maxNamed = 3

// repoSync is one sync of a repo's files, keys, variables or tokens. It collects the changes and the refusals.
type repoSync struct {
	ManagedRepo
	// repo is nil in a dry run that would create the repo.
	repo     *Repo
	result   step.Result
	problems []*step.Failure
	// fatal ends the sync, because the next entry would meet the same error.
	fatal error
}

func (s *repoSync) dry() bool { return s.Step.DryRun || s.repo == nil }

// apply makes a change, and reports whether it did, or in a dry run would.
func (s *repoSync) apply(ctx context.Context, change step.Change, write func() error) bool {
	s.fatal = cmp.Or(s.fatal, ctx.Err())
	if s.fatal != nil {
		return false
	}
	if !s.dry() {
		if err := write(); err != nil {
			s.fail(s.explain(s.repo, err))
			return false
		}
	}
	s.result.Changes = append(s.result.Changes, change)
	return true
}

// explain names the likely cause of a refusal that each host words differently, and some not at all.
func (m ManagedRepo) explain(repo *Repo, err error) error {
	refused := step.HasReason(err, "GitHostDenied") || step.HasReason(err, "GitHostRefused") ||
		step.HasReason(err, ReasonProtected)
	if repo.Archived && refused {
		return step.Refusal("RepoArchived", "repo %s is archived, so %s refuses changes to it: unarchive it there "+
			"and run `pawl replay %s`", repo.Location, m.Host.Traits().Product, m.Step.Target.Arguments())
	}
	return err
}

// fail notes an error, which may be nil. The sync goes on after an error that concerns only one entry.
func (s *repoSync) fail(err error) {
	failure, ok := errors.AsType[*step.Failure](err)
	if ok && failure.Class == step.ClassPermanent && failure.Reason != "RepoArchived" {
		s.problems = append(s.problems, failure)
	} else {
		s.fatal = cmp.Or(s.fatal, err)
	}
}

func (s *repoSync) outcome() (step.Result, error) {
	if s.fatal != nil || len(s.problems) == 0 {
		return s.result, s.fatal
	}
	var messages []string
	for _, problem := range s.problems {
		if !slices.Contains(messages, problem.Message) {
			messages = append(messages, problem.Message)
		}
	}
	if more := len(messages) - maxNamed; more > 0 {
		messages = append(messages[:maxNamed], fmt.Sprintf("%d more are not shown", more))
	}
	return s.result, step.Permanent(s.problems[0].Reason, "%s", strings.Join(messages, ". "))
}

// what adds the repo to the name of a file, key, variable or token, for a Change.
func (s *repoSync) what(name string) string {
	location := s.location()
	if s.repo != nil {
		location = s.repo.Location
	}
	return name + " in " + describe(location)
}

// inventory is the ledger entry that lists which of a repo's keys, variables or access tokens are Pawl's.
type inventory struct {
	// Repo is the repo's outside id. What was noted for another repo gives no right in this one.
	Repo string `json:"repo,omitempty"`

	// Names has the titles of keys, or the names of variables. A variable that cannot be read back
	// maps to the digest of the value last written, or to "" while that value is uncertain.
	Names map[string]string `json:"names,omitempty"`
	// Written has the host's own time of Pawl's last write to each such variable, where the host tells it.
	Written map[string]time.Time `json:"written,omitempty"`
	// Replay is the `pawl replay` request that was current when such variables were last written.
	Replay string `json:"replay,omitempty"`

	// SignIn is a digest of the credentials that last saw the deploy keys, and SignInChanged is when it last changed.
	SignIn        string    `json:"signIn,omitempty"`
	SignInChanged time.Time `json:"signInChanged,omitzero"`
	// User is the id of those credentials' user. KeyOwners has the user who added each key, by the key's id.
	User      int64           `json:"user,omitempty"`
	KeyOwners map[int64]int64 `json:"keyOwners,omitempty"`

	// Tokens are the access tokens that have been in the store.
	Tokens []int64 `json:"tokens,omitempty"`
	// Orders are requests for a token that have not led to one in the store.
	Orders []TokenOrder `json:"orders,omitempty"`
	// RotateThrough is the last token id from before a rotation that is not finished.
	RotateThrough int64 `json:"rotateThrough,omitempty"`
}

func (h inventory) listsAnything() bool { return len(h.Names)+len(h.Tokens)+len(h.Orders) > 0 }

// HasInventory reports whether a ledger entry of deploy keys, variables or access tokens lists anything.
func HasInventory(ctx context.Context, ledger step.Ledger) (bool, error) {
	var held inventory
	err := ledger.Load(ctx, &held)
	return held.listsAnything(), err
}

// HasKey reports whether a ledger entry of deploy keys lists the title.
func HasKey(ctx context.Context, ledger step.Ledger, title string) (bool, error) {
	var held inventory
	err := ledger.Load(ctx, &held)
	_, listed := held.Names[title]
	return listed, err
}

// inventorySync is a repoSync that records in a ledger what Pawl owns.
type inventorySync struct {
	repoSync
	owned  inventory
	ledger step.Ledger
	// saved is what the ledger has, so that an unchanged inventory is not written again.
	saved []byte
	// unused are the names that this sync has recorded as an intent, but has not written to the host.
	unused map[string]bool
}

func (m ManagedRepo) loadInventory(ctx context.Context, repo *Repo, ledger step.Ledger) (*inventorySync, error) {
	k := &inventorySync{repoSync: repoSync{ManagedRepo: m, repo: repo}, ledger: ledger, unused: map[string]bool{}}
	err := ledger.Load(ctx, &k.owned)
	if err != nil {
		return nil, err
	}
	if k.saved, err = json.Marshal(k.owned); err != nil {
		return nil, err
	}
	if repo == nil || k.owned.Repo != repo.outsideID() {
		k.owned = inventory{}
	}
	if k.owned.Names == nil {
		k.owned.Names = map[string]string{}
	}
	if k.owned.Written == nil {
		k.owned.Written = map[string]time.Time{}
	}
	return k, nil
}

// claim notes a name as Pawl's, and reports whether it is. A name that is in use must be adopted.
func (k *inventorySync) claim(name, what string, exists bool) bool {
	if _, held := k.owned.Names[name]; held {
		return true
	}
	if exists && !k.adopts() {
		k.fail(step.NotOurs(k.what(what), k.Step.Target.Ref))
		return false
	}
	k.owned.Names[name], k.unused[name] = "", !exists
	return true
}

// wrote notes a write under a name. A write whose answer was lost may have landed, so the name stays Pawl's.
func (k *inventorySync) wrote(name string, err error) {
	if !step.WasRefused(err) {
		delete(k.unused, name)
	}
}

func (k *inventorySync) save(ctx context.Context) error {
	if k.dry() {
		return nil
	}
	var entry inventory
	if k.owned.listsAnything() {
		entry = k.owned
		entry.Repo = k.repo.outsideID()
	}
	encoded, err := json.Marshal(entry)
	if err != nil || bytes.Equal(encoded, k.saved) {
		return err
	}
	if err := k.ledger.Save(ctx, entry); err != nil {
		return err
	}
	k.saved = encoded
	return nil
}

// finish saves the inventory, even if the step is being cancelled.
func (k *inventorySync) finish(ctx context.Context) (step.Result, error) {
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	maps.DeleteFunc(k.owned.Names, func(name, _ string) bool { return k.unused[name] })
	k.fail(k.save(ctx))
	return k.outcome()
}
