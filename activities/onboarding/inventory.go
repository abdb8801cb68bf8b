package onboarding

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/step"
)

// inventory is a record entry that lists what Pawl has made, so that Pawl can prune what leaves the spec.
type inventory struct {
	list   []string
	ledger step.Ledger
}

func (s subject) loadInventory(ctx context.Context, entry string) (*inventory, error) {
	inv := &inventory{ledger: s.record().Entry(entry)}
	return inv, inv.ledger.Load(ctx, &inv.list)
}

func (inv *inventory) add(ctx context.Context, more ...string) error {
	return inv.set(ctx, slices.Concat(inv.list, more))
}

func (inv *inventory) set(ctx context.Context, list []string) error {
	list = slices.Compact(slices.Sorted(slices.Values(list)))
	if slices.Equal(list, inv.list) {
		return nil
	}
	inv.list = list
	return inv.ledger.Save(ctx, list)
}

// replaceEntry saves a value over whatever the entry holds. A ledger compares each save with its last load.
func replaceEntry[T any](ctx context.Context, ledger step.Ledger, value T) error {
	if err := ledger.Load(ctx, new(T)); err != nil {
		return err
	}
	return ledger.Save(ctx, value)
}

func (s subject) secret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Settings.SystemNamespace, Name: name}}
}

// pruneSecrets deletes the Secrets that a record entry lists, except for those in keep.
func (s subject) pruneSecrets(ctx context.Context, entry string, keep []string) (total step.Result, _ error) {
	made, err := s.loadInventory(ctx, entry)
	if err != nil {
		return total, err
	}
	var kept []string
	for _, name := range made.list {
		if slices.Contains(keep, name) {
			kept = append(kept, name)
			continue
		}
		removed, err := s.owned().Remove(ctx, s.secret(name))
		total.Add(removed)
		if err != nil {
			return total, err
		}
	}
	return total, made.set(ctx, kept)
}
