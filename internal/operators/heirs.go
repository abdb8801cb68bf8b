package operators

import (
	"maps"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// Heirs returns the Operators that need a package but are not among its users, because they are new, on hold, or stuck on
// another step. Its last user hands it to them. The one that should keep it comes first.
//
// Undecided names a new Operator that may turn out to be one, if there is such.
func (w World) Heirs(i *Installation) (heirs []User, undecided string) {
	pkg := i.Current.Package
	needs := w.usersOfDependants(pkg)
	// A package cannot change its installer, so whoever wants another needs it gone.
	suits := w.Resolution.Choices[pkg].Placement.Installer == i.Current.Placement.Installer
	for _, name := range slices.Sorted(maps.Keys(w.Operators)) {
		o := w.Operators[name]
		if !isAtWork(o, w.ProtectByDefault) || object.Deleting(o) {
			continue
		}
		verdict, answered := w.Resolution.VerdictFor(o)
		selects := suits && verdict.Failure == "" && slices.Contains(verdict.Packages, pkg)
		switch {
		case selects && slices.Contains(o.Finalizers, v1alpha1.Finalizer): // Without that, it could go and leave the package behind.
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

// usersOfDependants returns those who stay with an installed package that depends on pkg.
func (w World) usersOfDependants(pkg string) map[string]bool {
	users := map[string]bool{}
	for _, dependant := range w.Installations {
		if dependant.Removing || !slices.Contains(dependant.Current.DependsOn, pkg) {
			continue
		}
		for _, user := range dependant.Users {
			if o := w.Operators[user.Name]; !isAtWork(o, w.ProtectByDefault) || !object.Deleting(o) {
				users[user.Name] = true
			}
		}
	}
	return users
}
