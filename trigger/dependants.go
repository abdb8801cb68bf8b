package trigger

import (
	"slices"
	"sync"
	"unique"

	"pawl.dev/pawl/internal/object"
)

// dependants finds Pawl's objects by something that they read, or that was made for them. Each look says what that is,
// since it may come from a template.
type dependants struct {
	mu           sync.Mutex
	dependencies map[object.Ref][]object.Ref
	// Most dependencies have one dependant. A set of handles takes a third of the room of a set of Refs.
	byDependency map[object.Ref]map[handleOfRef]bool
}

type handleOfRef = unique.Handle[object.Ref]

// set reports whether there is a new one, whose last change may have gone by unheard.
func (d *dependants) set(dependant object.Ref, dependencies []object.Ref) (grew bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dependencies == nil {
		d.dependencies, d.byDependency = map[object.Ref][]object.Ref{}, map[object.Ref]map[handleOfRef]bool{}
	}
	before, key := d.dependencies[dependant], unique.Make(dependant)
	for _, dependency := range before {
		if !slices.Contains(dependencies, dependency) {
			if delete(d.byDependency[dependency], key); len(d.byDependency[dependency]) == 0 {
				delete(d.byDependency, dependency)
			}
		}
	}
	for _, dependency := range dependencies {
		if d.byDependency[dependency] == nil {
			d.byDependency[dependency] = map[handleOfRef]bool{}
		}
		grew = grew || !d.byDependency[dependency][key]
		d.byDependency[dependency][key] = true
	}
	if d.dependencies[dependant] = dependencies; len(dependencies) == 0 {
		delete(d.dependencies, dependant)
	}
	return grew
}

func (d *dependants) of(dependency object.Ref) (refs []object.Ref) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key := range d.byDependency[dependency] {
		refs = append(refs, key.Value())
	}
	return refs
}
