package vault

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// History is a secret's metadata, which holds no value.
type History struct {
	Name string `json:"-"`
	// CreatedAt is when Vault first stored the secret, or "" if it has not. The time is exact to the nanosecond,
	// so it tells the secret from a recreated one without revealing a value.
	CreatedAt string               `json:"created_time"`
	Current   int                  `json:"current_version"`
	Oldest    int                  `json:"oldest_version"`
	Versions  map[int]VersionState `json:"versions"`
}

// VersionState is what Vault's metadata says of one version.
type VersionState struct {
	CreatedAt string `json:"created_time"`
	DeletedAt string `json:"deletion_time"`
	Destroyed bool   `json:"destroyed"`
}

// Version names one write. The number alone does not: a Vault that was restored gives it out again.
type Version struct {
	Number    int    `json:"number"`
	CreatedAt string `json:"createdAt"`
}

// History returns the metadata of the named secret, which need not exist.
func (f Folder) History(ctx context.Context, name string) (History, error) {
	history := History{Name: name}
	metadata, err := f.Client.read(ctx, f.endpoint("metadata", name), nil)
	if err != nil {
		return history, err
	}
	encoded, _ := json.Marshal(metadata) // It was decoded from JSON.
	err = json.Unmarshal(encoded, &history)
	return history, err
}

// Exists reports whether the secret has any version, if only a deleted one.
func (h History) Exists() bool { return h.Current != 0 }

// Is reports whether this is the very secret that was created at that time.
func (h History) Is(createdAt string) bool { return createdAt != "" && h.CreatedAt == createdAt }

// Latest returns the current version.
func (h History) Latest() Version { return Version{h.Current, h.Versions[h.Current].CreatedAt} }

// Follows reports whether the secret descends from the seen version. createdAt is the secret's at that time.
func (h History) Follows(seen Version, createdAt string) bool {
	pruned := h.Is(createdAt) && seen.Number < h.Oldest
	return pruned || h.Versions[seen.Number].CreatedAt == seen.CreatedAt
}

// AllDestroyed reports whether no version can be read or brought back.
func (h History) AllDestroyed() bool {
	return len(h.numbers(func(v VersionState) bool { return !v.Destroyed })) == 0
}

func (h History) numbers(wanted func(VersionState) bool) []int {
	all := slices.Sorted(maps.Keys(h.Versions))
	return slices.DeleteFunc(all, func(number int) bool { return !wanted(h.Versions[number]) })
}

func (v VersionState) readable() bool {
	// With delete_version_after, a version carries its time of deletion from the start.
	when, err := time.Parse(time.RFC3339Nano, v.DeletedAt)
	return !v.Destroyed && (err != nil || when.After(time.Now()))
}

func (v VersionState) hidden() bool { return !v.Destroyed && !v.readable() }

// ArchivedVersions lists the versions of a secret that a teardown has soft-deleted, and none that people deleted.
type ArchivedVersions struct {
	CreatedAt string `json:"createdAt"`
	Versions  []int  `json:"versions"`
}

// NoteArchive adds to the claim what Archive will hide. Save the claim before Archive: afterwards nothing tells
// these versions from those that people deleted.
func (c *Claim) NoteArchive(secret History) {
	versions := secret.numbers(VersionState.readable)
	if len(versions) == 0 {
		return
	}
	if earlier := c.Archived[secret.Name]; secret.Is(earlier.CreatedAt) {
		versions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(versions, earlier.Versions))))
	}
	archived := map[string]ArchivedVersions{}
	maps.Copy(archived, c.Archived)
	archived[secret.Name] = ArchivedVersions{CreatedAt: secret.CreatedAt, Versions: versions}
	c.Archived = archived
}

// Archive hides every version of a secret.
func (f Folder) Archive(ctx context.Context, secret History) (step.Result, error) {
	return f.changeVersions(ctx, "delete", "archived", secret.Name, secret.numbers(VersionState.readable))
}

// stillHidden returns the listed versions to bring back, if the secret is still the one in which they were hidden.
func (h History) stillHidden(listed ArchivedVersions) []int {
	return slices.DeleteFunc(h.numbers(VersionState.hidden), func(number int) bool {
		return !h.Is(listed.CreatedAt) || !slices.Contains(listed.Versions, number)
	})
}

// Restore brings back the listed versions, and the latest version if it has expired. It updates found.
func (f Folder) Restore(
	ctx context.Context, found *Secret, secret History, listed ArchivedVersions,
) (step.Result, error) {
	versions, detail, latest := secret.stillHidden(listed), "unarchived", secret.Versions[secret.Current]
	if latest.expired() && !slices.Contains(versions, secret.Current) {
		versions, detail = append(versions, secret.Current), "undeleted, as it had expired"
	}
	result, err := f.changeVersions(ctx, "undelete", detail, secret.Name, versions)
	undeleted := slices.Contains(versions, secret.Current)
	switch {
	case err != nil, found.Data != nil, !secret.Exists(), !undeleted && !latest.readable():
		return result, err
	case undeleted && f.Step.DryRun:
		found.Unread = true
		return result, nil
	}
	// An undelete adds no version, so check-and-set would not stop a write that takes the values for lost.
	if *found, err = f.Read(ctx, secret.Name); err == nil && found.Data == nil {
		err = step.Transient(reasonUnavailable, "%s is not deleted, but Vault does not show its values yet, "+
			"as when a standby lags behind", f.Describe(secret.Name))
	}
	return result, err
}

func (f Folder) changeVersions(ctx context.Context, verb, detail, name string, versions []int) (step.Result, error) {
	if len(versions) == 0 {
		return step.Result{}, nil
	}
	if !f.Step.DryRun {
		r := request{method: http.MethodPut, path: f.endpoint(verb, name), body: map[string]any{"versions": versions}}
		if err := f.Client.change(ctx, r); err != nil {
			return step.Result{}, err
		}
	}
	return step.Changed(step.Update, f.Describe(name), detail), nil
}

// Destroy removes a secret with all of its versions.
func (f Folder) Destroy(ctx context.Context, name string) (step.Result, error) {
	if !f.Step.DryRun {
		r := request{method: http.MethodDelete, path: f.endpoint("metadata", name)}
		if err := f.Client.change(ctx, r); err != nil {
			return step.Result{}, err
		}
	}
	return step.Changed(step.Delete, f.Describe(name), ""), nil
}
