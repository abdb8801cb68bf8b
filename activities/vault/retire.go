package vault

import (
	"context"
	"encoding/json"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/step"
)

// Retire archives or deletes every secret under the folder, other people's too, if the folder is Pawl's.
// stored is the value that Store was given.
func (f Folder) Retire(ctx context.Context, policy v1alpha1.DeletionPolicy, stored Value) (step.Result, error) {
	var claim Claim
	if err := f.Ledger.Load(ctx, &claim); err != nil || claim.Folder != f.Path || policy == v1alpha1.DeletionPolicyRetain {
		return step.Result{}, err
	}
	f.Mount = claim.Mount
	secrets, err := f.walk(ctx, ".")
	if err != nil {
		return step.Result{}, err
	}
	if result, err := f.confirm(ctx, claim, stored, secrets); err != nil || result.Waiting != nil {
		return result, err
	}
	var total step.Result
	for _, secret := range secrets {
		// No write can be interrupted, so an interruption counts between them.
		if ctx.Err() != nil {
			return total, ctx.Err()
		}
		result, err := f.RetireSecret(ctx, secret, claim.Limit(policy, stored.Adopt))
		if err != nil {
			return total, err
		}
		total.Add(result)
	}
	return total, nil
}

// confirm settles the claim's open questions, and notes the answers: the teardown removes the evidence for them.
func (f Folder) confirm(ctx context.Context, claim Claim, stored Value, secrets []string) (step.Result, error) {
	secret, moved, landing := stored.Secret, !f.Holds(claim), time.Now().Before(claim.LandsBy)
	if moved {
		found, err := f.Read(ctx, secret)
		if err != nil {
			return step.Result{}, err
		}
		if found.Data[stored.Key] != stored.Text {
			return step.Result{}, f.Pinned(secret, claim)
		}
	}
	if landing && !slices.Contains(secrets, secret) {
		return step.AwaitLanding(f.Describe(secret), claim.LandsBy), nil
	}
	if !moved && !landing {
		return step.Result{}, nil
	}
	claim.Vault, claim.LandsBy = f.Client.Identity(), time.Time{}
	return step.Result{}, f.Ledger.Save(ctx, claim)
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
		case path.Dir(child) != folder || child == "." || child == "..": // A name such as ".." must not lead out of the folder.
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

// RetireSecret destroys one secret under the policy Delete, and otherwise archives it.
func (f Folder) RetireSecret(ctx context.Context, name string, policy v1alpha1.DeletionPolicy) (step.Result, error) {
	if policy == v1alpha1.DeletionPolicyDelete {
		return f.destroy(ctx, name)
	}
	return f.archive(ctx, name)
}

// archive hides every version of a secret. `vault kv undelete` brings them back.
func (f Folder) archive(ctx context.Context, secret string) (step.Result, error) {
	metadata, err := f.Client.read(ctx, f.endpoint("metadata", secret), nil)
	if err != nil {
		return step.Result{}, err
	}
	versions, _ := metadata["versions"].(map[string]any)
	var readable []json.Number
	for number, version := range versions {
		if state, _ := version.(map[string]any); isReadable(state) {
			readable = append(readable, json.Number(number))
		}
	}
	if len(readable) == 0 {
		return step.Result{}, nil
	}
	if !f.Step.DryRun {
		err = f.Client.write(ctx, f.endpoint("delete", secret), map[string]any{"versions": readable})
	}
	return step.Changed(step.Update, f.Describe(secret), "archived"), err
}

func isReadable(version map[string]any) bool {
	deleted, _ := version["deletion_time"].(string)
	// With delete_version_after, a version carries its time of deletion from the start.
	when, err := time.Parse(time.RFC3339Nano, deleted)
	return version["destroyed"] != true && (err != nil || when.After(time.Now()))
}

func (f Folder) destroy(ctx context.Context, secret string) (step.Result, error) {
	var err error
	if !f.Step.DryRun {
		err = f.Client.delete(ctx, f.endpoint("metadata", secret))
	}
	return step.Changed(step.Delete, f.Describe(secret), ""), err
}
