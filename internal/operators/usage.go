package operators

import (
	"maps"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// UsagesEntry is the key of the Usages in an Operator's own record.
const UsagesEntry = "packages"

// Usages say by package what an Operator uses. The engine backs them up and archives them, which it cannot do with
// a package's record, as that belongs to no one object.
type Usages map[string]Usage

// Usage is as much of an Installation as it takes to make that again.
type Usage struct {
	Current  Release  `json:"current,omitzero"`
	Settled  *Release `json:"settled,omitempty"`
	KeepCRDs bool     `json:"keepCRDs,omitempty"`
	// Left is set once the Operator has let the package go.
	Left bool `json:"left,omitempty"`
	// Asked is the digest of the spec with which a namesake takes the package back, if any does.
	Asked string `json:"asked,omitempty"`
}

// Missing returns the packages whose records have to be made again for an Operator: those that were lost, and those
// that an earlier Operator with the same name and request has uninstalled.
func (u Usages) Missing(o *v1alpha1.Operator, records Records) (missing []string) {
	for _, pkg := range slices.Sorted(maps.Keys(u)) {
		usage := u[pkg]
		returns := usage.Asked == Asked(o) && usage.Settled != nil && !object.Deleting(o)
		if records.Installations[pkg] == nil && (!usage.Left || returns) {
			missing = append(missing, pkg)
		}
	}
	return missing
}

// Updated returns the usages as the packages' records have them now. Those that are missing stay.
func (u Usages) Updated(o *v1alpha1.Operator, records Records) Usages {
	next := Usages{}
	for _, pkg := range u.Missing(o, records) {
		next[pkg] = u[pkg]
	}
	for _, pkg := range records.UsedBy(o.Name) {
		i := records.Installations[pkg]
		next[pkg] = Usage{Current: i.Current, Settled: i.Settled, KeepCRDs: i.KeepCRDs}
	}
	return next
}
