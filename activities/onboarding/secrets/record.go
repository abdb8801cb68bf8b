package secrets

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"time"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/internal/core/step"
)

// RecordEntry is the key of the claims in an object's record.
const RecordEntry = "secrets"

// claim says that one secret is Pawl's. It names keys, and holds no value.
type claim struct {
	vault.Claim
	// Replaces is the version that the announced write follows. Once Vault has a newer version, the write cannot land.
	Replaces json.Number `json:"replaces,omitempty"`
	// Seen is the latest version that Pawl has read or written.
	Seen vault.Version `json:"seen,omitzero"`
	// Generated are the keys that have had a generated value, and never get another.
	Generated []string `json:"generated,omitempty"`
	// Taken are the keys that came from a Kubernetes Secret.
	Taken []string `json:"taken,omitempty"`
}

// awaitsWrite reports whether a write whose answer was lost may still change the secret.
func (c claim) awaitsWrite(found vault.Secret) bool {
	return c.Replaces == found.Version && time.Now().Before(c.LandsBy)
}

// claims are keyed by the secret's path.
type claims map[string]claim

// OutsideIDs implements step.Holdings.
func (all claims) OutsideIDs() (ids []string) {
	for path, c := range all {
		ids = append(ids, vault.Folder{Mount: c.Mount, Path: c.Folder}.OutsideID(path))
	}
	return ids
}

// record is the Keeper's entry of an object's record.
type record struct {
	ledger step.Ledger
	claims claims
}

func (k Keeper) wholeRecord() kube.Record {
	return kube.Record{Client: k.Kube, Namespace: k.Settings.SystemNamespace, Step: k.Step}
}

func (k Keeper) ledger() step.Ledger { return k.wholeRecord().Entry(k.partOf(RecordEntry)) }

func (k Keeper) loadRecord(ctx context.Context) (*record, error) {
	r := &record{ledger: k.ledger()}
	return r, r.ledger.Load(ctx, &r.claims)
}

// set writes only a difference. The zero claim takes the secret off the record.
func (r *record) set(ctx context.Context, path string, c claim) error {
	if reflect.DeepEqual(r.claims[path], c) {
		return nil
	}
	next := claims{}
	maps.Copy(next, r.claims)
	next[path] = c
	if c.Folder == "" {
		delete(next, path)
	}
	err := r.ledger.Save(ctx, next)
	if err == nil {
		r.claims = next
	}
	return err
}

// withIntent is step.WithIntent for the claim on one secret.
func (r *record) withIntent(ctx context.Context, path string, intent claim, write func() error) error {
	return step.WithIntent(ctx, claimLedger{r.ledger, r, path}, r.claims[path], intent, write)
}

// claimLedger is a ledger that saves one claim of a record.
type claimLedger struct {
	step.Ledger
	record *record
	path   string
}

func (l claimLedger) Save(ctx context.Context, entry any) error {
	return l.record.set(ctx, l.path, entry.(claim))
}
