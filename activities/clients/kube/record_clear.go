package kube

import (
	"context"
	"encoding/json"
)

// Reset replaces an entry of the record without reading it, so that a damaged one holds up no teardown.
// It adds none that is not there.
func (r Record) Reset(ctx context.Context, key string, blank any) error {
	encoded, err := json.Marshal(blank)
	if err != nil {
		return err
	}
	entry := &recordEntry{Record: r, key: key}
	if entry.seen, err = entry.read(ctx); err != nil {
		return err
	}
	if saved := entry.valueIn(entry.seen); saved == "" || saved == string(encoded) {
		return nil
	}
	return entry.Save(ctx, blank)
}

// Remove takes an entry out of the record, and with it what that entry holds.
func (r Record) Remove(ctx context.Context, key string) (err error) {
	entry := &recordEntry{Record: r, key: key}
	if entry.seen, err = entry.read(ctx); entry.valueIn(entry.seen) == "" {
		return err
	}
	return entry.Save(ctx, nil)
}
