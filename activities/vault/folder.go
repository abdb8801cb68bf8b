package vault

import (
	"context"
	"maps"

	"pawl.dev/pawl/internal/plan"
	"pawl.dev/pawl/internal/step"
)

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
	secret, err := f.Read(ctx, value.Secret)
	if err != nil {
		return step.Result{}, err
	}
	ours := f.ClaimOn(secret, claim)
	action, detail := step.Update, "adopted"
	switch {
	case secret.Data[value.Key] == value.Text && f.Holds(claim):
		return step.Result{}, nil
	case secret.Data[value.Key] == value.Text:
		return step.Result{}, f.Ledger.Save(ctx, ours) // Only Pawl knew the value.
	case secret.Data == nil:
		action, detail = step.Create, ""
	case f.Holds(claim):
		detail = "replaced its " + value.Key
	case !value.Adopt:
		return step.Result{}, f.Conflict(value.Secret)
	}
	result, next := step.Changed(action, f.Describe(value.Secret), detail), map[string]any{}
	maps.Copy(next, secret.Data)
	next[value.Key] = value.Text
	if f.Step.DryRun {
		result.Changes[0].Before, result.Changes[0].After = plan.Values(secret.Data, next)
		return result, nil
	}
	ours.AnnounceWrite()
	if err := step.WithIntent(ctx, f.Ledger, claim, ours, func() error { return f.Write(ctx, secret, next) }); err != nil {
		return step.Result{}, err
	}
	return result, nil
}
