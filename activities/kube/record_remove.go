package kube

import "context"

// Remove takes an entry out of the record, and with it what that entry holds.
func (r Record) Remove(ctx context.Context, key string) (err error) {
	entry := &recordEntry{Record: r, key: key}
	if entry.seen, err = entry.read(ctx); entry.valueIn(entry.seen) == "" {
		return err
	}
	return entry.Save(ctx, nil)
}
