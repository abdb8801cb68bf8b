package vault

import (
	"context"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// Teardown says what a deleted object's teardown does in its folder.
type Teardown struct {
	Policy v1alpha1.DeletionPolicy
	// Stored is what Store was given. If it has Adopt, the object owns every secret that no other object owns.
	Stored Value
	// Listed are the secrets that another entry of the object's record has already retired.
	Listed []string
	// FormerHolder returns the deleted object whose archive claims the outside id, or "".
	FormerHolder func(ctx context.Context, outsideID string) (string, error)
}

// Retire archives or deletes the secret that Store wrote, and the rest of an adopted folder.
// It warns of what it leaves.
func (f Folder) Retire(ctx context.Context, t Teardown) (step.Result, error) {
	var claim Claim
	err := f.Ledger.Load(ctx, &claim)
	if err != nil || claim.Folder != f.Path || t.Policy == v1alpha1.DeletionPolicyRetain {
		return step.Result{}, err
	}
	f.Mount = claim.Mount
	secrets, err := f.walk(ctx, ".")
	if err != nil {
		return step.Result{}, err
	}
	stored := t.Stored.Secret
	if time.Now().Before(claim.LandsBy) && !slices.Contains(secrets, stored) {
		return step.AwaitLanding(f.Describe(stored), claim.LandsBy), nil
	}
	ours, err := f.ownsAtTeardown(ctx, claim, t.Stored)
	if err != nil {
		return step.Result{}, err
	}
	going, left, err := f.partition(ctx, t, secrets, ours)
	if err != nil {
		return step.Result{}, err
	}
	// The claim is saved with what was just settled, because the teardown removes the evidence.
	next := claim
	if ours {
		next = f.ClaimOn(stored, claim)
		next.CreatedAt, next.Archived = claim.CreatedAt, claim.Archived
	}
	retire := f.archiveAll
	if claim.Limit(t.Policy, t.Stored.Adopt) == v1alpha1.DeletionPolicyDelete {
		retire = f.destroyAll
	}
	total, err := retire(ctx, claim, next, going)
	if err == nil && len(left) > 0 {
		WarnLeft(&total, path.Join(f.Mount, f.Path), left)
	}
	return total, err
}

// WarnLeft names the secrets of a folder that a teardown has left alone.
func WarnLeft(result *step.Result, folder string, names []string) {
	result.Warn("VaultSecretsLeft", "Left in Vault under %s, because a person or an Automation wrote them: %s",
		folder, text.Some(names, 20))
}

// ownsAtTeardown fails if nothing shows that a Vault at another address is the claim's.
func (f Folder) ownsAtTeardown(ctx context.Context, claim Claim, stored Value) (bool, error) {
	ours, err := f.owns(ctx, claim, stored.Secret)
	if ours || err != nil || f.MatchesVault(claim) {
		return ours, err
	}
	found, err := f.Read(ctx, stored.Secret)
	if err == nil && found.Data[stored.Key] != stored.Text {
		err = f.Pinned(stored.Secret, claim)
	}
	return err == nil, err
}

// partition splits the secrets into those to retire and those to leave. The stored secret is retired last.
func (f Folder) partition(ctx context.Context, t Teardown, all []string, ours bool) (going, left []string, err error) {
	var last []string
	for _, name := range all {
		switch {
		case name == t.Stored.Secret && ours:
			last = []string{name}
		case slices.Contains(t.Listed, name):
		case !t.Stored.Adopt:
			left = append(left, name)
		default:
			// Records come before archives, so that a record which becomes an archive meanwhile is not missed.
			holder, err := f.Ledger.Holder(ctx, f.OutsideID(name))
			if holder == "" && err == nil {
				holder, err = t.FormerHolder(ctx, f.OutsideID(name))
			}
			if err != nil {
				return nil, nil, err
			}
			if holder == "" {
				going = append(going, name)
			} else {
				left = append(left, name+" (of "+holder+")")
			}
		}
	}
	return append(going, last...), left, nil
}

// archiveAll leaves the claim on the record, for a recreated object.
func (f Folder) archiveAll(ctx context.Context, claim, next Claim, names []string) (step.Result, error) {
	var secrets []History
	for _, name := range names {
		history, err := f.History(ctx, name)
		if err != nil {
			return step.Result{}, err
		}
		if name == next.Secret && f.Confirmed(next) {
			next.CreatedAt = history.CreatedAt
		}
		next.NoteArchive(history)
		secrets = append(secrets, history)
	}
	if err := f.saveChange(ctx, claim, next); err != nil {
		return step.Result{}, err
	}
	return each(ctx, secrets, f.Archive)
}

// destroyAll clears the claim, so that a recreated object starts afresh.
func (f Folder) destroyAll(ctx context.Context, claim, next Claim, names []string) (step.Result, error) {
	if err := f.saveChange(ctx, claim, next); err != nil {
		return step.Result{}, err
	}
	total, err := each(ctx, names, f.Destroy)
	if err != nil {
		return total, err
	}
	return total, f.Ledger.Save(ctx, Claim{})
}

func (f Folder) saveChange(ctx context.Context, claim, next Claim) error {
	if reflect.DeepEqual(claim, next) {
		return nil
	}
	return f.Ledger.Save(ctx, next)
}

func each[T any](ctx context.Context, all []T, do func(context.Context, T) (step.Result, error)) (step.Result, error) {
	var total step.Result
	for _, secret := range all {
		// No write can be interrupted, so a cancellation takes effect between writes.
		if ctx.Err() != nil {
			return total, ctx.Err()
		}
		result, err := do(ctx, secret)
		total.Add(result)
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// walk names the secrets under a folder within f. Deleting a folder's own path would succeed and remove nothing.
func (f Folder) walk(ctx context.Context, folder string) ([]string, error) {
	listing, err := f.Client.read(ctx, f.endpoint("metadata", folder), url.Values{"list": {"true"}})
	if err != nil {
		return nil, err
	}
	keys, _ := listing["keys"].([]any)
	var secrets []string
	for _, key := range keys {
		name, _ := key.(string)
		switch child := path.Join(folder, name); {
		case path.Dir(child) != folder || child == "." || child == "..": // No name may lead out of the folder.
		case strings.HasSuffix(name, "/"):
			below, err := f.walk(ctx, child)
			if err != nil {
				return nil, err
			}
			secrets = append(secrets, below...)
		default:
			secrets = append(secrets, child)
		}
	}
	return secrets, nil
}
