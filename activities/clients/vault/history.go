package vault

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// History is a secret's metadata, which holds no value.
type History struct {
	Name string `json:"-"`
	// CreatedAt is when Vault first stored the secret, or "" if it has not. To the nanosecond, that tells the secret
	// from a namesake, and gives nothing away.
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

// History returns that of the named secret, which need not exist.
func (f Folder) History(ctx context.Context, name string) (History, error) {
	history := History{Name: name}
	metadata, err := f.Client.read(ctx, f.endpoint("metadata", name), nil)
	if err != nil {
		return history, err
	}
	encoded, err := json.Marshal(metadata)
	if err == nil {
		err = json.Unmarshal(encoded, &history)
	}
	return history, err
}

// Exists reports whether the secret has any version, if only a deleted one.
func (h History) Exists() bool { return h.Current != 0 }

// Is reports whether this is the very secret that was created at that time.
func (h History) Is(createdAt string) bool { return createdAt != "" && h.CreatedAt == createdAt }

// Latest returns the current version.
func (h History) Latest() Version {
	return Version{Number: h.Current, CreatedAt: h.Versions[h.Current].CreatedAt}
}

// Follows reports whether the secret has come from a version that was seen when it had that time of creation.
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
