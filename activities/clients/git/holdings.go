package git

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// holdings is the ledger entry that lists which of a repo's keys, variables or access tokens are Pawl's.
type holdings struct {
	// Repo is the repo's outside id. What was noted for another repo gives no right in this one.
	Repo string `json:"repo,omitempty"`

	// Names has the titles of keys, or the names of variables. With a variable that cannot be
	// read back is the digest of what was last written, or "" while that is uncertain.
	Names map[string]string `json:"names,omitempty"`
	// Written has the host's own time of Pawl's last write to each such variable, where the host tells it.
	Written map[string]time.Time `json:"written,omitempty"`
	// Replay is the request for a replay for which those variables were last written.
	Replay string `json:"replay,omitempty"`

	// Tokens are the access tokens that have been in the store.
	Tokens []int64 `json:"tokens,omitempty"`
	// Orders are requests for a token that have not led to one in the store.
	Orders []TokenOrder `json:"orders,omitempty"`
	// RotateThrough is the last token id from before a rotation that is not finished.
	RotateThrough int64 `json:"rotateThrough,omitempty"`
}

func (h holdings) listsAnything() bool { return len(h.Names)+len(h.Tokens)+len(h.Orders) > 0 }

// Uses reports whether a ledger entry of deploy keys, variables or access tokens lists anything.
func Uses(ctx context.Context, ledger step.Ledger) (bool, error) {
	var held holdings
	err := ledger.Load(ctx, &held)
	return held.listsAnything(), err
}

// HasKey reports whether a ledger entry of deploy keys lists the title.
func HasKey(ctx context.Context, ledger step.Ledger, title string) (bool, error) {
	var held holdings
	err := ledger.Load(ctx, &held)
	_, listed := held.Names[title]
	return listed, err
}

// keeper is a job that keeps holdings in a ledger.
type keeper struct {
	job
	held   holdings
	ledger step.Ledger
	// saved is what the ledger has, so that the same is not written again.
	saved []byte
	// unused are the names that this job has noted as an intent, and under which it has put nothing on the host.
	unused map[string]bool
}

func (m ManagedRepo) keep(ctx context.Context, repo *Repo, ledger step.Ledger) (*keeper, error) {
	k := &keeper{job: job{ManagedRepo: m, repo: repo}, ledger: ledger, unused: map[string]bool{}}
	err := ledger.Load(ctx, &k.held)
	if err != nil {
		return nil, err
	}
	if k.saved, err = json.Marshal(k.held); err != nil {
		return nil, err
	}
	if repo == nil || k.held.Repo != repo.outsideID() {
		k.held = holdings{}
	}
	if k.held.Names == nil {
		k.held.Names = map[string]string{}
	}
	if k.held.Written == nil {
		k.held.Written = map[string]time.Time{}
	}
	return k, nil
}

// claim notes a name as Pawl's, and reports whether it is. What someone else has put under it takes an adoption.
func (k *keeper) claim(name, what string, exists bool) bool {
	if _, held := k.held.Names[name]; held {
		return true
	}
	if exists && !k.adopts() {
		k.fail(step.NotOurs(k.what(what), k.Step.Target.Ref))
		return false
	}
	k.held.Names[name], k.unused[name] = "", !exists
	return true
}

// wrote takes note of a write under a name. One whose answer was lost may have landed, so the name stays Pawl's.
func (k *keeper) wrote(name string, err error) {
	if !step.WasRefused(err) {
		delete(k.unused, name)
	}
}

func (k *keeper) save(ctx context.Context) error {
	if k.dry() {
		return nil
	}
	var entry holdings
	if k.held.listsAnything() {
		entry = k.held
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

// finish notes what was done, even if the step is being cancelled.
func (k *keeper) finish(ctx context.Context) (step.Result, error) {
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	maps.DeleteFunc(k.held.Names, func(name, _ string) bool { return k.unused[name] })
	k.fail(k.save(ctx))
	return k.outcome()
}
