package onboarding

import (
	"context"
	"slices"

	"pawl.dev/pawl/internal/core/step"
)

// names is an entry of the record that lists what Pawl has made, so that it can be removed once the spec no longer names it.
type names struct {
	list   []string
	ledger step.Ledger
}

func (s Subject) loadNames(ctx context.Context, entry string) (*names, error) {
	n := &names{ledger: s.Record().Entry(entry)}
	return n, n.ledger.Load(ctx, &n.list)
}

func (n *names) add(ctx context.Context, more ...string) error {
	return n.set(ctx, slices.Concat(n.list, more))
}

func (n *names) set(ctx context.Context, list []string) error {
	if list = slices.Compact(slices.Sorted(slices.Values(list))); slices.Equal(list, n.list) {
		return nil
	}
	n.list = list
	return n.ledger.Save(ctx, list)
}
