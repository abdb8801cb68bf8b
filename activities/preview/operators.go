package preview

import (
	"context"
	"maps"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
)

// atOnce returns how many objects of a kind may be walked side by side. Operators share records,
// and a sketch has no versions by which it could refuse the second of two writes.
func atOnce(kind object.Kind) int {
	if kind.Name == object.Operator.Name {
		return 1
	}
	return objectsAtOnce
}

// wakeOperators follows a change to a Catalog or by an Operator, after which all are resolved again.
// That also takes an upgrade along its next edge.
func (p *planner) wakeOperators(ctx context.Context, j *job) error {
	changedIn := slices.Collect(maps.Values(j.seen))
	if !slices.Contains(changedIn, j.walks) && (j.walks > 1 || !slices.Contains(changedIn, 0)) {
		return nil
	}
	return p.wakeWhere(ctx, "it is resolved again after "+j.Ref().String(), func(v1alpha1.Object) bool { return true }, object.Operator)
}
