package trigger

import (
	"maps"
	"slices"
	"sync"

	"pawl.dev/pawl/internal/object"
)

// dependants finds Pawl's objects by something that they read, or that was made for them. Each look says what that is,
// since it may come from a template.
type dependants struct {
	mu           sync.Mutex
	dependencies map[object.Ref][]object.Ref
	byDependency map[object.Ref]map[object.Ref]bool
}

// set reports whether there is a new one, whose last change may have gone by unheard.
func (d *dependants) set(dependant object.Ref, dependencies []object.Ref) (grew bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dependencies == nil {
		d.dependencies, d.byDependency = map[object.Ref][]object.Ref{}, map[object.Ref]map[object.Ref]bool{}
	}
	before := d.dependencies[dependant]
	for _, dependency := range before {
		if !slices.Contains(dependencies, dependency) {
			if delete(d.byDependency[dependency], dependant); len(d.byDependency[dependency]) == 0 {
				delete(d.byDependency, dependency)
			}
		}
	}
	for _, dependency := range dependencies {
		if d.byDependency[dependency] == nil {
			d.byDependency[dependency] = map[object.Ref]bool{}
		}
		grew = grew || !d.byDependency[dependency][dependant]
		d.byDependency[dependency][dependant] = true
	}
	if d.dependencies[dependant] = dependencies; len(dependencies) == 0 {
		delete(d.dependencies, dependant)
	}
	return grew
}

func (d *dependants) of(dependency object.Ref) []object.Ref {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.byDependency[dependency]))
}
