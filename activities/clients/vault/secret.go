package vault

import (
	"context"
	"encoding/json"
	"path"
	"reflect"

	"pawl.dev/pawl/internal/core/step"
)

const neverWritten = "0"

// Secret is the latest version of a secret in a folder.
type Secret struct {
	Name string
	// Data is nil if that version was deleted, or there is none.
	Data    map[string]any
	Version json.Number

	// WrittenAt is when Vault stored that version.
	WrittenAt string
}

// IsAt reports whether that version is the latest.
func (s Secret) IsAt(version Version) bool { return s.WrittenAt == version.CreatedAt }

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
	writtenAt, _ := metadata["created_time"].(string)
	return Secret{Name: name, Data: data, Version: version, WrittenAt: writtenAt}, err
}

// Write adds a version that holds data, unless there is a newer one than was read.
func (f Folder) Write(ctx context.Context, read Secret, data map[string]any) error {
	var values []string
	for _, value := range data {
		if text, ok := value.(string); ok {
			values = append(values, text)
		}
	}
	err := f.Client.write(ctx, f.endpoint("data", read.Name), map[string]any{"data": data, "options": map[string]any{"cas": read.Version}}, values...)
	if !step.WasRaced(err) {
		return err
	}
	// The winner may be another attempt at this step, whose claim must stand.
	if now, readErr := f.Read(context.WithoutCancel(ctx), read.Name); readErr == nil && now.Data != nil && now.holdsChange(read.Data, data) {
		return nil
	}
	return err
}

// holdsChange reports whether s has all that after changes in before, whatever else was written.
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
