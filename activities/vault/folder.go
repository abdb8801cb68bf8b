package vault

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"time"

	"pawl.dev/pawl/internal/step"
)

// Claim is the entry of an object's record which says that a folder in Vault is Pawl's.
type Claim struct {
	// Vault is where the claim holds. Under another address it takes the stored value to prove that Vault is the same.
	Vault  string `json:"vault,omitempty"`
	Mount  string `json:"mount,omitempty"`
	Folder string `json:"folder,omitempty"`
	// OverArchive is set if the folder held the archive of an earlier object, which is not this one's to destroy.
	OverArchive bool `json:"overArchive,omitempty"`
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
	// Text is empty for a value that does not exist, as in a dry run.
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
	sameFolder := claim.Mount == f.Mount && claim.Folder == f.Path
	claimed := sameFolder && claim.Vault == f.Client.identity()
	ours := Claim{Vault: f.Client.identity(), Mount: f.Mount, Folder: f.Path, OverArchive: sameFolder && claim.OverArchive}
	action, detail := step.Update, "adopted"
	switch {
	case data[value.Key] == value.Text && claimed:
		return step.Result{}, nil
	case data[value.Key] == value.Text:
		return step.Result{}, f.Ledger.Save(ctx, ours) // Only Pawl knew the value.
	case data == nil:
		action, detail = step.Create, ""
		ours.OverArchive = ours.OverArchive || (!claimed && version != "0")
	case claimed:
		detail = "replaced its " + value.Key
	case !value.Adopt:
		return step.Result{}, step.Permanent("Conflict", "%s exists and is not ours. Set spec.creationPolicy to Adopt to take it over, "+
			"or delete it and run `pawl replay %s`", f.describe(secret), f.Step.Target.Arguments())
	}
	if !f.Step.DryRun {
		ours.LandsBy = step.LandsBy(callTimeout)
		if err := step.WithIntent(ctx, f.Ledger, claim, ours, func() error { return f.writeOver(ctx, data, version, value) }); err != nil {
			return step.Result{}, err
		}
	}
	return step.Changed(action, f.describe(secret), detail), nil
}

// writeOver adds a version with the value, unless there is a newer one than was read.
func (f Folder) writeOver(ctx context.Context, data map[string]any, version json.Number, value Value) error {
	secret, next := path.Join(f.Path, value.Secret), map[string]any{}
	maps.Copy(next, data)
	next[value.Key] = value.Text
	err := f.Client.write(ctx, path.Join(f.Mount, "data", secret), map[string]any{"data": next, "options": map[string]any{"cas": version}})
	if failure, ok := errors.AsType[*step.Failure](err); !ok || failure.Reason != reasonRaced {
		return err
	}
	// The winner may be another attempt at this step, whose claim must stand.
	if data, _, readErr := f.readSecret(context.WithoutCancel(ctx), secret); readErr == nil && data[value.Key] == value.Text {
		return nil
	}
	return err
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

func (f Folder) describe(secret string) string { return "Vault secret " + path.Join(f.Mount, secret) }
