package git

import (
	"bytes"
	"context"
	"encoding/json"

	"pawl.dev/pawl/internal/step"
)

// holdings is the ledger entry that lists which of a repo's keys, variables or access tokens are Pawl's.
type holdings struct {
	// Repo is the repo's outside id. What was noted for another repo gives no right in this one.
	Repo string `json:"repo,omitempty"`

	// Names has the titles of keys, or the names of variables. With a variable that cannot be
	// read back is the digest of what was last written, or "" while that is uncertain.
	Names map[string]string `json:"names,omitempty"`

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

// keeper is a job that keeps holdings in a ledger.
type keeper struct {
	job
	held   holdings
	ledger step.Ledger
	// saved is what the ledger has, so that the same is not written again.
	saved []byte
}

func (m ManagedRepo) keep(ctx context.Context, repo *Repo, ledger step.Ledger) (*keeper, error) {
	k := &keeper{job: job{ManagedRepo: m, repo: repo}, ledger: ledger}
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
	return k, nil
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
	k.fail(k.save(ctx))
	return k.outcome()
}
