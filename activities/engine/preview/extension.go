// Package preview works out a plan. It walks the steps of the real workflows as a dry run, on a sketch of Kubernetes.
package preview

import (
	"context"

	"pawl.dev/pawl/internal/core/plan"
)

// Extension supplies further sections of a plan. It is asked about every object of the plan, of whatever kind, once the
// steps of all have been walked: those that the user named, and those that they wake.
//
// Through ctx, a kube.Client and its Actors read the cluster as the plan leaves it, unapplied objects included, and cannot write.
// A section for the subject's own object is joined to the one that it has. An error is shown there too.
// Of several sections for one other object, the first is shown.
// An object of another project's for which no extension has a section is named as skipped.
type Extension func(ctx context.Context, subject plan.Subject) ([]plan.Section, error)
