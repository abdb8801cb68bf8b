package vault

import (
	"context"
	"maps"
	"slices"

	"pawl.dev/pawl/internal/core/step"
)

// Hidden lists the versions of a secret that a teardown has soft-deleted, and none that people deleted.
type Hidden struct {
	CreatedAt string `json:"createdAt"`
	Versions  []int  `json:"versions"`
}

// NoteArchive adds to the claim what Archive will hide. Save the claim in between: afterwards nothing tells
// these versions from those that people deleted.
func (c *Claim) NoteArchive(secret History) {
	versions := secret.numbers(VersionState.readable)
	if len(versions) == 0 {
		return
	}
	if earlier := c.Archived[secret.Name]; secret.Is(earlier.CreatedAt) {
		versions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(versions, earlier.Versions))))
	}
	archived := map[string]Hidden{}
	maps.Copy(archived, c.Archived)
	archived[secret.Name] = Hidden{CreatedAt: secret.CreatedAt, Versions: versions}
	c.Archived = archived
}

// Archive hides every version of a secret.
func (f Folder) Archive(ctx context.Context, secret History) (step.Result, error) {
	return f.changeVersions(ctx, "delete", secret.Name, secret.numbers(VersionState.readable), "archived")
}

// Unarchive brings back the listed versions, if the secret is still the one in which they were hidden.
func (f Folder) Unarchive(ctx context.Context, secret History, listed Hidden) (step.Result, error) {
	if !secret.Is(listed.CreatedAt) {
		return step.Result{}, nil
	}
	versions := slices.DeleteFunc(secret.numbers(VersionState.hidden), func(number int) bool {
		return !slices.Contains(listed.Versions, number)
	})
	return f.changeVersions(ctx, "undelete", secret.Name, versions, "unarchived")
}

func (f Folder) changeVersions(
	ctx context.Context, verb, name string, versions []int, detail string,
) (step.Result, error) {
	if len(versions) == 0 {
		return step.Result{}, nil
	}
	if !f.Step.DryRun {
		if err := f.Client.write(ctx, f.endpoint(verb, name), map[string]any{"versions": versions}); err != nil {
			return step.Result{}, err
		}
	}
	return step.Changed(step.Update, f.Describe(name), detail), nil
}

// Destroy removes a secret with all of its versions.
func (f Folder) Destroy(ctx context.Context, name string) (step.Result, error) {
	if !f.Step.DryRun {
		if err := f.Client.delete(ctx, f.endpoint("metadata", name)); err != nil {
			return step.Result{}, err
		}
	}
	return step.Changed(step.Delete, f.Describe(name), ""), nil
}
