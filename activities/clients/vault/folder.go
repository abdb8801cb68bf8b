package vault

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"reflect"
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

// Store makes the secret hold the value. It adds a version only if the value differs or would expire, and keeps other
// keys. First it restores what the teardown of a predecessor (a deleted object of the same name) has archived.
func (f Folder) Store(ctx context.Context, value Value) (step.Result, error) {
	var claim Claim
	if err := f.Ledger.Load(ctx, &claim); err != nil {
		return step.Result{}, err
	}
	secret, err := f.Read(ctx, value.Secret)
	if err != nil {
		return step.Result{}, err
	}
	ours, total, err := f.restore(ctx, claim, &secret)
	if err == nil && !ours {
		var undeleted step.Result
		undeleted, err = f.PrepareTakeover(ctx, &secret, value.Adopt)
		total.Add(undeleted)
	}
	if err != nil || secret.Unread {
		return total, err
	}
	stored, err := f.put(ctx, claim, ours, &secret, value)
	total.Add(stored)
	if err == nil {
		err = f.ScheduleRenewal(&total, secret)
	}
	return total, err
}

// restore undeletes what the claim lists as archived, and reports whether the claim is good for the found secret.
func (f Folder) restore(ctx context.Context, claim Claim, found *Secret) (ours bool, total step.Result, err error) {
	if !f.MatchesPath(claim) {
		return false, total, nil
	}
	if ours, err = f.owns(ctx, claim, found.Name); err != nil {
		return false, total, err
	}
	for _, archived := range slices.Sorted(maps.Keys(claim.Archived)) {
		if archived == found.Name {
			continue
		}
		result, err := f.unarchiveUnheld(ctx, archived, claim.Archived[archived])
		total.Add(result)
		if err != nil {
			return false, total, err
		}
	}
	listed, isArchived := claim.Archived[found.Name]
	if !ours || !isArchived && !found.IsDeleted() {
		return ours, total, nil
	}
	history, err := f.History(ctx, found.Name)
	if err != nil {
		return false, total, err
	}
	restored, err := f.Restore(ctx, found, history, listed)
	total.Add(restored)
	return true, total, err
}

// owns reports whether the claim is valid. It calls Vault only if a predecessor or a teardown left the claim.
func (f Folder) owns(ctx context.Context, claim Claim, name string) (bool, error) {
	if claim.CreatedAt == "" && (claim.Owner == "" || claim.Owner == f.Step.Target.UID) {
		return f.MatchesVault(claim), nil
	}
	history, err := f.History(ctx, name)
	if err != nil {
		return false, err
	}
	return f.ClaimValid(ctx, claim, history)
}

func (f Folder) unarchiveUnheld(ctx context.Context, name string, listed ArchivedVersions) (step.Result, error) {
	holder, err := f.Ledger.Holder(ctx, f.OutsideID(name))
	if holder != "" || err != nil {
		return step.Result{}, err
	}
	history, err := f.History(ctx, name)
	if err != nil {
		return step.Result{}, err
	}
	return f.changeVersions(ctx, "undelete", "unarchived", name, history.stillHidden(listed))
}

func (f Folder) put(ctx context.Context, claim Claim, ours bool, secret *Secret, value Value) (step.Result, error) {
	next := f.ClaimOn(value.Secret, claim)
	action, detail := step.Update, "adopted"
	switch {
	case secret.Data[value.Key] == value.Text && secret.NeedsRenewal():
		detail = Renewed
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

const neverWritten = "0"

// Secret is the latest version of a secret in a folder.
type Secret struct {
	Name string
	// Data is nil if that version was deleted, or there is none.
	Data    map[string]any
	Version json.Number

	// Unread is set in a dry run, which cannot read what it would undelete.
	Unread bool

	state       VersionState
	justWritten bool
}

// WrittenAt returns when Vault stored that version.
func (s Secret) WrittenAt() string { return s.state.CreatedAt }

// IsDeleted reports whether the secret has versions, and the latest cannot be read.
func (s Secret) IsDeleted() bool { return s.Exists() && s.Data == nil }

// IsAt reports whether that version is the latest.
func (s Secret) IsAt(version Version) bool { return s.WrittenAt() == version.CreatedAt }

// Exists reports whether the secret has any version, if only a deleted one.
func (s Secret) Exists() bool { return s.Version != neverWritten }

// Read returns the named secret, which need not exist.
func (f Folder) Read(ctx context.Context, name string) (Secret, error) {
	if err := f.Client.checkMount(ctx, f.Mount); err != nil {
		return Secret{}, err
	}
	answer, err := f.Client.read(ctx, f.endpoint("data", name), nil)
	data, _ := answer["data"].(map[string]any)
	metadata, _ := answer["metadata"].(map[string]any)
	version, written := metadata["version"].(json.Number)
	if !written {
		version = neverWritten
	}
	secret := Secret{Name: name, Data: data, Version: version}
	secret.state.CreatedAt, _ = metadata["created_time"].(string)
	secret.state.DeletedAt, _ = metadata["deletion_time"].(string)
	return secret, err
}

// Write adds a version that holds data, unless there is a newer one than was read. It updates read.
func (f Folder) Write(ctx context.Context, read *Secret, data map[string]any) error {
	var values []string
	for _, value := range data {
		if text, ok := value.(string); ok {
			values = append(values, text)
		}
	}
	body := map[string]any{"data": data, "options": map[string]any{"cas": read.Version}}
	var written struct {
		Data struct {
			VersionState
			Version json.Number `json:"version"`
		} `json:"data"`
	}
	err := f.Client.change(ctx, request{
		method: http.MethodPut, path: f.endpoint("data", read.Name), body: body, secrets: values, into: &written,
	})
	if err == nil {
		read.Data, read.Version, read.state = data, written.Data.Version, written.Data.VersionState
		read.justWritten = true
	}
	if !step.WasRaced(err) {
		return err
	}
	// The winner may be another attempt at this step, whose claim must stand.
	now, readErr := f.Read(context.WithoutCancel(ctx), read.Name)
	if readErr == nil && now.Data != nil && now.Version != read.Version && now.holdsChange(read.Data, data) {
		*read = now
		return nil
	}
	return err
}

// holdsChange reports whether s has every change from before to after. Other keys may differ.
func (s Secret) holdsChange(before, after map[string]any) bool {
	for _, keys := range []map[string]any{before, after} {
		for key := range keys {
			if !reflect.DeepEqual(before[key], after[key]) && !reflect.DeepEqual(s.Data[key], after[key]) {
				return false
			}
		}
	}
	return true
}

// Describe names a secret in a sentence.
func (f Folder) Describe(name string) string {
	return "Vault secret " + path.Join(f.Mount, f.Path, name)
}

func (f Folder) endpoint(kind, name string) string { return path.Join(f.Mount, kind, f.Path, name) }
