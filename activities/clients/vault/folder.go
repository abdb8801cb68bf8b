package vault

import (
	"context"
	"maps"
	"slices"

	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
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
// First it brings back what the teardown of a namesake has hidden in the folder.
func (f Folder) Store(ctx context.Context, value Value) (step.Result, error) {
	var claim Claim
	if err := f.Ledger.Load(ctx, &claim); err != nil {
		return step.Result{}, err
	}
	secret, err := f.Read(ctx, value.Secret)
	if err != nil {
		return step.Result{}, err
	}
	ours, total, err := f.takeBack(ctx, claim, value.Secret)
	if err == nil && !ours {
		var undeleted step.Result
		undeleted, err = f.Approach(ctx, secret, value.Adopt)
		total.Add(undeleted)
	}
	if err == nil && len(total.Changes) > 0 {
		secret, err = f.Read(ctx, value.Secret)
	}
	// A dry run cannot read what it would undelete.
	unread := f.Step.DryRun && len(total.Changes) > 0 && secret.Exists() && secret.Data == nil
	if err != nil || unread {
		return total, err
	}
	stored, err := f.put(ctx, claim, ours, secret, value)
	total.Add(stored)
	return total, err
}

// takeBack undeletes what the claim lists as archived, and reports whether the claim is good for the named secret.
func (f Folder) takeBack(ctx context.Context, claim Claim, name string) (ours bool, total step.Result, err error) {
	if !f.Names(claim) {
		return false, total, nil
	}
	if ours, err = f.owns(ctx, claim, name); err != nil {
		return false, total, err
	}
	for _, archived := range slices.Sorted(maps.Keys(claim.Archived)) {
		if archived == name && !ours {
			continue
		}
		result, err := f.unarchiveUnheld(ctx, archived, claim.Archived[archived])
		total.Add(result)
		if err != nil {
			return false, total, err
		}
	}
	return ours, total, nil
}

// owns asks nobody unless the claim comes from a namesake, or from a teardown.
func (f Folder) owns(ctx context.Context, claim Claim, name string) (bool, error) {
	if claim.CreatedAt == "" && (claim.Owner == "" || claim.Owner == f.Step.Target.UID) {
		return f.Holds(claim), nil
	}
	history, err := f.History(ctx, name)
	if err != nil {
		return false, err
	}
	return f.Stands(ctx, claim, history)
}

func (f Folder) unarchiveUnheld(ctx context.Context, name string, listed Hidden) (step.Result, error) {
	holder, err := f.Ledger.Holder(ctx, f.OutsideID(name))
	if holder != "" || err != nil {
		return step.Result{}, err
	}
	history, err := f.History(ctx, name)
	if err != nil {
		return step.Result{}, err
	}
	return f.Unarchive(ctx, history, listed)
}

func (f Folder) put(ctx context.Context, claim Claim, ours bool, secret Secret, value Value) (step.Result, error) {
	next := f.ClaimOn(value.Secret, claim)
	action, detail := step.Update, "adopted"
	switch {
	case secret.Data[value.Key] == value.Text && f.Confirmed(claim):
		return step.Result{}, nil
	case secret.Data[value.Key] == value.Text:
		return step.Result{}, f.Ledger.Save(ctx, next) // Only Pawl knew the value.
	case secret.Data == nil:
		action, detail = step.Create, ""
	case ours:
		detail = "replaced its " + value.Key
	case !value.Adopt:
		return step.Result{}, f.Conflict(value.Secret)
	}
	result, data := step.Changed(action, f.Describe(value.Secret), detail), map[string]any{}
	maps.Copy(data, secret.Data)
	data[value.Key] = value.Text
	if f.Step.DryRun {
		result.Changes[0].Before, result.Changes[0].After = plan.Values(secret.Data, data)
		return result, nil
	}
	next.AnnounceWrite()
	write := func() error { return f.Write(ctx, secret, data) }
	if err := step.WithIntent(ctx, f.Ledger, claim, next, write); err != nil {
		return step.Result{}, err
	}
	return result, nil
}
