package secrets

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// entry is the state of one wanted secret during Sync.
type entry struct {
	v1alpha1.VaultSecret
	// claim is what the record held at first, and found what Vault holds.
	claim claim
	found vault.Secret
	// ours is set if the claim is for the secret that was found.
	ours, adopting bool
	// rewound is set if Vault has lost the version that Pawl last saw.
	rewound bool

	// values holds the keys that Pawl manages. taken names the keys among them that are copied from elsewhere.
	values keyring.Keys
	taken  []string
	err    error

	// period is rotateEvery, or 0.
	period time.Duration
	// generated holds the generated values with the values before, as the copy has them.
	generated keyring.Keys
	// rotation is for the record, once Vault holds the entry. rotated are the keys whose new value Vault lacks.
	rotation Rotation
	rotated  []string
	// schedule has the time of the next rotation, and notes on what is not rotated.
	schedule step.Result
}

// inVault returns the text of a key, or "" if a rotation that is under way replaces it.
func (e *entry) inVault(key string) string {
	if slices.ContainsFunc(
		e.rotated,
		func(rotated string) bool { return key == rotated || key == previousOf(rotated) },
	) {
		return ""
	}
	value, _ := e.found.Data[key].(string)
	return value
}

// dropped returns the keys that Pawl has copied to the secret, and that the entry no longer has.
func (e *entry) dropped() []string {
	return without(e.claim.Taken, union(e.taken, slices.Collect(maps.Keys(e.generated))))
}

// store writes the entry to Vault if Vault holds something else or would soon delete it, and updates the record.
func (k Keeper) store(ctx context.Context, record *record, e *entry) (step.Result, error) {
	folder := k.folder()
	data, changed := e.merged()
	if e.found.Unread || e.found.Data == nil && len(changed) == 0 && !e.ours {
		return step.Result{}, nil // A Secret without keys gives nothing to store.
	}
	renews := e.found.NeedsRenewal()
	result, writes := e.change(folder, changed, renews), len(changed) > 0 || renews
	result.Add(e.schedule)
	if k.Step.DryRun {
		for i := range result.Changes {
			result.Changes[i].Before, result.Changes[i].After = plan.Values(e.found.Data, data)
		}
		return result, nil
	}
	before := k.recordedRotation(e)
	ours := e.nextClaim(folder, before)
	if writes {
		// Until the write is known to be over, the keys that it removes are still Pawl's to remove.
		intent := ours
		intent.Taken, intent.Replaces = union(ours.Taken, e.dropped()), e.found.Version
		// A rotation counts only once Vault has it.
		intent.Rotation.Count, intent.Rotation.At, intent.Rotation.Request = before.Count, before.At, before.Request
		intent.AnnounceWrite()
		write := func() error { return folder.Write(ctx, &e.found, data) }
		ledger := claimLedger{record.ledger, record, e.Path}
		if err := step.WithIntent(ctx, ledger, record.claims[e.Path], intent, write); err != nil {
			return step.Result{}, err
		}
	} else if e.claim.awaitsWrite(e.found) {
		ours.LandsBy, ours.Replaces = e.claim.LandsBy, e.claim.Replaces
	}
	if writes || ours.CreatedAt == "" || !e.found.IsAt(ours.Seen) {
		history, err := folder.History(ctx, e.Path)
		if err != nil {
			return result, err
		}
		ours.CreatedAt = history.CreatedAt
		// Generated keys that have left the spec were not compared with the copy, and will be if they return.
		uncompared := len(e.Generate) == 0 && len(ours.Generated) > 0
		if !e.rewound || !uncompared {
			ours.Seen = history.Latest()
		}
	}
	if err := record.set(ctx, e.Path, ours); err != nil {
		return result, err
	}
	err := folder.ScheduleRenewal(&result, e.found)
	return result, err
}

// merged returns what the secret should hold, other people's keys included, and the keys that change.
func (e *entry) merged() (data map[string]any, changed []string) {
	data = map[string]any{}
	maps.Copy(data, e.found.Data)
	for key, value := range e.values {
		if data[key] != value {
			data[key], changed = value, append(changed, key)
		}
	}
	for _, key := range e.dropped() {
		if _, present := data[key]; present && !e.adopting {
			delete(data, key)
			changed = append(changed, key)
		}
	}
	return data, union(changed)
}

func (e *entry) change(folder vault.Folder, changed []string, renews bool) step.Result {
	switch secret := folder.Describe(e.Path); {
	case e.found.Data == nil && len(changed) > 0:
		return step.Changed(step.Create, secret, "")
	case len(e.rotated) > 0:
		// With its number, one rotation after another never looks like a repair that repeats.
		detail := fmt.Sprintf("rotation %d: new %s", e.rotation.Count, strings.Join(e.rotated, ", "))
		return step.Changed(step.Update, secret, text.Line(detail, 200))
	case e.adopting:
		return step.Changed(step.Update, secret, "adopted")
	case len(changed) > 0:
		return step.Changed(step.Update, secret, text.Line("changed its "+strings.Join(changed, ", "), 200))
	case renews:
		return step.Changed(step.Update, secret, vault.Renewed)
	}
	return step.Result{}
}

// nextClaim returns the claim for when Vault holds the entry.
func (e *entry) nextClaim(folder vault.Folder, recorded Rotation) claim {
	next := claim{
		Claim:     folder.ClaimOn(e.Path, e.claim.Claim),
		Generated: union(e.claim.Generated, slices.Collect(maps.Keys(e.generated))), Taken: union(e.taken),
		Rotation: e.rotation,
	}
	if len(e.Generate) == 0 {
		next.Rotation = recorded
		next.Rotation.Since = time.Time{}
	}
	if e.ours && e.found.Exists() {
		next.CreatedAt, next.Seen = e.claim.CreatedAt, e.claim.Seen
	}
	return next
}

// union returns the sorted union. An empty union is nil, so that it equals an empty list read from the record.
func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
