package operators

import (
	"maps"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
)

// GuardsOfCRDs returns the Operators that forbid an unsafe change to a package's CRDs, whichever of them brings it.
// Those that name the package decide, and without any, all that depend on it.
func (w World) GuardsOfCRDs(pkg, bringer string) []string {
	var requesters, dependants []string
	for _, name := range slices.Sorted(maps.Keys(w.Operators)) {
		o := w.Operators[name]
		verdict, _ := w.Resolution.VerdictFor(o)
		switch {
		case name != bringer && !w.Installations[pkg].UsedBy(name) && !slices.Contains(verdict.Packages, pkg):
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
