package operators

import (
	"maps"
	"slices"

	"github.com/blang/semver/v4"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/operators/catalog"
)

// NextUsers returns the Operators that need a package but are not among its users, because they are new, on hold, or
// stuck on another step. The last user hands the package over to them. The first of them should be its keeper.
//
// undecided names a new Operator that may turn out to need the package, if there is such an Operator.
func (w World) NextUsers(i *Installation) (heirs []User, undecided string) {
	pkg := i.Current.Package
	needs := w.usersOfDependants(pkg)
	// A package cannot change its installer, so an Operator that wants another installer needs the package gone.
	suits := w.Resolution.Choices[pkg].Placement.Installer == i.Current.Placement.Installer
	for _, name := range slices.Sorted(maps.Keys(w.Operators)) {
		o := w.Operators[name]
		if !isActive(o, w.ProtectByDefault) || object.Deleting(o) {
			continue
		}
		verdict, answered := w.Resolution.VerdictFor(o)
		selects := suits && verdict.Failure == "" && slices.Contains(verdict.Packages, pkg)
		switch {
		// Without its finalizer, the Operator could be deleted and leave the package behind.
		case selects && slices.Contains(o.Finalizers, v1alpha1.Finalizer):
			needs[name] = true
		case selects || !answered:
			undecided = name
		}
	}
	var inherited Installation
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		if o := w.Operators[name]; !i.UsedBy(name) {
			requests := o != nil && o.Spec.PackageName == pkg
			inherited.Join(User{Name: name, Requests: requests}, requests)
		}
	}
	return inherited.Users, undecided
}

// usersOfDependants returns the Operators that go on using an installed package that depends on pkg.
func (w World) usersOfDependants(pkg string) map[string]bool {
	users := map[string]bool{}
	for _, dependant := range w.Installations {
		if dependant.Removing || !slices.Contains(dependant.Current.DependsOn, pkg) {
			continue
		}
		for _, user := range dependant.Users {
			if o := w.Operators[user.Name]; !isActive(o, w.ProtectByDefault) || !object.Deleting(o) {
				users[user.Name] = true
			}
		}
	}
	return users
}

// MustFollow returns the packages that must be upgraded together with a dependency: their installed bundles cannot work
// with its selected bundle, and they have a new bundle selected too. It ignores compound constraints.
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
		return pkg == dependency || !selected || i.Removing || !choice.Changes(i) ||
			!slices.ContainsFunc(i.Current.Requires, breaks)
	})
}

// GuardsOfCRDs returns the Operators that forbid an unsafe change to a package's CRDs, whichever Operator applies it.
// The Operators that name the package decide. If there are none, all that depend on the package do.
func (w World) GuardsOfCRDs(pkg, applier string) []string {
	var requesters, dependants []string
	for _, name := range slices.Sorted(maps.Keys(w.Operators)) {
		o := w.Operators[name]
		verdict, _ := w.Resolution.VerdictFor(o)
		switch {
		case name != applier && !w.Installations[pkg].UsedBy(name) && !slices.Contains(verdict.Packages, pkg):
		case o.Spec.PackageName == pkg:
			requesters = append(requesters, name)
		default:
			dependants = append(dependants, name)
		}
	}
	if requesters == nil {
		requesters = dependants
	}
	return slices.DeleteFunc(requesters, func(name string) bool {
		return w.Operators[name].Spec.CRDUpgradeSafety == v1alpha1.CRDUpgradeSafetyNone
	})
}
