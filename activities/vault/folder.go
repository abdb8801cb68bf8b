package vault

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/step"
)

// Claim is the entry of an object's record which says that a folder in Vault is Pawl's.
type Claim struct {
	Mount  string `json:"mount,omitempty"`
	Folder string `json:"folder,omitempty"`
	// LandsBy is when the last write that was announced can be taken to be over.
	LandsBy time.Time `json:"landsBy,omitzero"`
}

// Folder is the part of Vault that belongs to one object.
type Folder struct {
	Client *Client
	Mount  string
	Path   string
	Ledger step.Ledger
	Step   step.Input
}

// Value is one key of a secret in a folder.
type Value struct {
	Secret string
	Key    string
	// Text is empty only in a dry run, for a value that does not exist yet.
	Text string
	// Adopt takes over a secret that someone else wrote.
	Adopt bool
}

// Store makes the secret hold the value. It adds a version only if the value differs, and keeps other keys.
func (f Folder) Store(ctx context.Context, value Value) (step.Result, error) {
	var claim Claim
	if err := f.Ledger.Load(ctx, &claim); err != nil {
		return step.Result{}, err
	}
	if err := f.Client.checkMount(ctx, f.Mount); err != nil {
		return step.Result{}, err
	}
	secret := path.Join(f.Path, value.Secret)
	data, version, err := f.readSecret(ctx, secret)
	if err != nil {
		return step.Result{}, err
	}
	claimed, ours := claim.Mount == f.Mount && claim.Folder == f.Path, Claim{Mount: f.Mount, Folder: f.Path}
	action, detail := step.Update, ""
	switch {
	case data[value.Key] == value.Text && claimed:
		return step.Result{}, nil
	case data[value.Key] == value.Text:
		return step.Result{}, f.Ledger.Save(ctx, ours) // Only Pawl knew the value.
	case data == nil:
		action = step.Create
	case !claimed && !value.Adopt:
		return step.Result{}, step.Permanent("Conflict", "%s exists and is not ours. Set spec.creationPolicy to Adopt to take it over, "+
			"or delete it and run `pawl replay %s`", f.describe(secret), f.Step.Target.Arguments())
	case !claimed:
		detail = "adopted"
	}
	if !f.Step.DryRun {
		next := map[string]any{}
		maps.Copy(next, data)
		next[value.Key] = value.Text
		ours.LandsBy = step.LandsBy(callTimeout)
		err := step.WithIntent(ctx, f.Ledger, claim, ours, func() error {
			return f.Client.write(ctx, path.Join(f.Mount, "data", secret), map[string]any{"data": next, "options": map[string]any{"cas": version}})
		})
		if err != nil {
			return step.Result{}, err
		}
	}
	return step.Changed(action, f.describe(secret), detail), nil
}

// readSecret returns the latest version's data, which is nil if it was deleted or never written, and its number.
func (f Folder) readSecret(ctx context.Context, secret string) (map[string]any, json.Number, error) {
	answer, err := f.Client.read(ctx, path.Join(f.Mount, "data", secret), nil)
	data, _ := answer["data"].(map[string]any)
	metadata, _ := answer["metadata"].(map[string]any)
	version, written := metadata["version"].(json.Number)
	if !written {
		version = "0"
	}
	return data, version, err
}

// Retire archives or deletes every secret under the folder, other people's too, if the folder is Pawl's.
// The secret that Store writes is named, so that a write which is still under way can be waited for.
func (f Folder) Retire(ctx context.Context, policy v1alpha1.DeletionPolicy, stored string) (step.Result, error) {
	var claim Claim
	if err := f.Ledger.Load(ctx, &claim); err != nil || claim.Folder != f.Path || policy == v1alpha1.DeletionPolicyRetain {
		return step.Result{}, err
	}
	f.Mount = claim.Mount
	secrets, err := f.walk(ctx, f.Path)
	if err != nil {
		return step.Result{}, err
	}
	if time.Now().Before(claim.LandsBy) {
		if stored = path.Join(f.Path, stored); !slices.Contains(secrets, stored) {
			return step.AwaitLanding(f.describe(stored), claim.LandsBy), nil
		}
		// It has landed. Without this note, a later pass would wait for what this one deletes.
		if err := f.Ledger.Save(ctx, Claim{Mount: claim.Mount, Folder: claim.Folder}); err != nil {
			return step.Result{}, err
		}
	}
	retire := f.archive
	if policy == v1alpha1.DeletionPolicyDelete {
		retire = f.destroy
	}
	var total step.Result
	for _, secret := range secrets {
		result, err := retire(ctx, secret)
		if err != nil {
			return total, err
		}
		total.Add(result)
	}
	return total, nil
}

// walk lists the secrets under folder. Deleting a folder's own path would succeed and remove nothing.
func (f Folder) walk(ctx context.Context, folder string) ([]string, error) {
	listing, err := f.Client.read(ctx, path.Join(f.Mount, "metadata", folder), url.Values{"list": {"true"}})
	if err != nil {
		return nil, err
	}
	keys, _ := listing["keys"].([]any)
	var secrets []string
	for _, key := range keys {
		name, _ := key.(string)
		switch child := path.Join(folder, name); {
		case path.Dir(child) != folder: // A name such as ".." must not lead out of the folder.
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

// archive hides every version of a secret. `vault kv undelete` brings them back.
func (f Folder) archive(ctx context.Context, secret string) (step.Result, error) {
	metadata, err := f.Client.read(ctx, path.Join(f.Mount, "metadata", secret), nil)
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
		err = f.Client.write(ctx, path.Join(f.Mount, "delete", secret), map[string]any{"versions": readable})
	}
	return step.Changed(step.Update, f.describe(secret), "archived"), err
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
		err = f.Client.delete(ctx, path.Join(f.Mount, "metadata", secret))
	}
	return step.Changed(step.Delete, f.describe(secret), ""), err
}

func (f Folder) describe(secret string) string { return "Vault secret " + path.Join(f.Mount, secret) }
