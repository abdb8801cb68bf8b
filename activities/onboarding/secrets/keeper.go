// Package secrets keeps the Vault secrets that spec.secrets of a Cluster or a Tenant asks for.
package secrets

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// Keeper manages the Vault secrets of one object.
type Keeper struct {
	Kube *kube.Client
	// Vault is nil when none is configured.
	Vault    *vault.Client
	Settings settings.Settings
	Step     step.Input
	// Folder is "<tenant>/<cluster>" or "<tenant>", within Settings.VaultMount.
	Folder string
	// Adopt takes over a secret that someone else wrote.
	Adopt bool
	// Part tells the keepers of one object apart, if it has several.
	Part string
	// Given holds the keys that SyncOne stores besides the generated ones.
	Given keyring.Keys

	// Requests are the owner's requests for rotations.
	Requests Requests
	// KeepsPrevious stores the keys for the values before even if nothing has been rotated, as rotateEvery does.
	KeepsPrevious bool
	// Lagging, if set, names what has yet to follow the rotation at that time, or returns "". The clock waits for it.
	Lagging func(rotatedAt time.Time) string
	// BeforeRotation, if set, can stop a rotation before its first write.
	BeforeRotation func() error
}

// Listed returns the paths of the secrets in the folder that the record lists.
func (k Keeper) Listed(ctx context.Context) ([]string, error) {
	record, err := k.loadRecord(ctx)
	maps.DeleteFunc(record.claims, func(_ string, c claim) bool { return c.Folder != k.Folder })
	return slices.Sorted(maps.Keys(record.claims)), err
}

func (k Keeper) folder() vault.Folder {
	return vault.Folder{Client: k.Vault, Mount: k.Settings.VaultMount, Path: k.Folder, Ledger: k.ledger(), Step: k.Step}
}

// failures collects the errors of single secrets, so that the other secrets can go on.
type failures []error

// add notes err, if any, and reports whether the next secret is worth trying.
func (f *failures) add(ctx context.Context, client *vault.Client, err error) bool {
	if failure := cmp.Or(err, ctx.Err()); failure != nil {
		*f = append(*f, failure)
	}
	return ctx.Err() == nil && !client.TimedOut(err)
}

func (f failures) summary() error {
	if len(f) < 2 {
		return cmp.Or(f...)
	}
	return step.WithWayOut(step.FirstToRetry(f...), fmt.Sprintf("In all, %d secrets fail", len(f)))
}

// RecordEntry is the key of the claims in an object's record.
const RecordEntry = "secrets"

// claim says that one secret is Pawl's. It names keys, and holds no value.
type claim struct {
	vault.Claim
	// Replaces is the version that the announced write follows. Once Vault has a newer version, the write cannot land.
	Replaces json.Number `json:"replaces,omitempty"`
	// Seen is the latest version that Pawl has read or written.
	Seen vault.Version `json:"seen,omitzero"`
	// Generated are the keys that have had a generated value, and get another only by a rotation.
	Generated []string `json:"generated,omitempty"`
	// Taken are the keys that came from a Kubernetes Secret.
	Taken []string `json:"taken,omitempty"`

	Rotation Rotation `json:"rotation,omitzero"`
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

// claimLedger is a ledger that saves one claim of a record.
type claimLedger struct {
	step.Ledger
	record *record
	path   string
}

func (l claimLedger) Save(ctx context.Context, entry any) error {
	return l.record.set(ctx, l.path, entry.(claim))
}
