package operators

import (
	"maps"
	"slices"

	"github.com/blang/semver/v4"

	"pawl.dev/pawl/internal/operators/catalog"
)

// MustFollow returns the installed packages whose present bundles cannot work with the one selected for a dependency,
// and for which another is selected too. It goes by required packages and APIs, and not by compound constraints.
func (r Records) MustFollow(dependency string) []string {
	from, to := r.Installations[dependency], r.Resolution.Choices[dependency].Bundle
	if from == nil {
		return nil
	}
	breaks := func(need catalog.Constraint) bool {
		if need.GVK != nil {
			return slices.Contains(from.Current.Provides, *need.GVK) && !slices.Contains(to.Provides, *need.GVK)
		}
		if need.Package == nil || need.Package.PackageName != dependency {
			return false
		}
		allows, rangeErr := catalog.ParseRange(need.Package.VersionRange)
		version, versionErr := semver.ParseTolerant(to.Version)
		return rangeErr == nil && versionErr == nil && !allows(version)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Installations)), func(pkg string) bool {
		i := r.Installations[pkg]
		choice, selected := r.Resolution.Choices[pkg]
		return pkg == dependency || !selected || i.Removing || !choice.Changes(i) || !slices.ContainsFunc(i.Current.Requires, breaks)
	})
}
