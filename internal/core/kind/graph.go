package kind

import (
	"sync"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// A dependency is the name of an object, or a name that stands for a set of objects.

func listKey(kind, namespace string) object.Ref {
	return object.Ref{Kind: kind, Namespace: namespace, Name: "*"}
}

func (i *Index) dependency(key string) object.Ref {
	return object.Ref{Kind: "Index", Namespace: i.Name, Name: key}
}

// Dependency stands for all records of the set.
func (s *RecordSet) Dependency() object.Ref { return object.Ref{Kind: "Records", Name: s.ManagedAs} }

// APIGroup stands for the CRDs of an API group.
func APIGroup(name string) object.Ref { return object.Ref{Kind: "API group", Name: name} }

// Changed returns the dependencies that a change to any object touches.
func Changed(ref object.Ref) []object.Ref {
	return []object.Ref{ref, listKey(ref.Kind, ref.Namespace), listKey(ref.Kind, "")}
}

// ChangedInIndexes returns the further dependencies that a change to an object of the kind touches.
// Before is nil for a new object, and after for one that is gone.
func (k Kind) ChangedInIndexes(before, after metav1.Object) (touched []object.Ref) {
	was, existed := before.(v1alpha1.Object)
	is, exists := after.(v1alpha1.Object)
	for _, index := range k.Indexes {
		if existed && exists && index.Summary != nil &&
			index.Key(was) == index.Key(is) && index.Summary(was) == index.Summary(is) {
			continue
		}
		if existed {
			touched = append(touched, index.dependency(index.Key(was)))
		}
		if exists {
			touched = append(touched, index.dependency(index.Key(is)))
		}
	}
	return touched
}

// Graph knows which of Pawl's objects depend on what. The zero value is empty.
type Graph struct {
	mu           sync.Mutex
	dependencies map[object.Ref][]handle
	dependants   map[handle]sets.Set[handle]
}

// A handle takes a sixth of the room of a Ref.
type handle = unique.Handle[object.Ref]

// Set replaces an object's dependencies. It reports whether any is new: the caller may have missed its last change.
func (g *Graph) Set(dependant object.Ref, dependencies sets.Set[object.Ref]) (grew bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.dependencies == nil {
		g.dependencies, g.dependants = map[object.Ref][]handle{}, map[handle]sets.Set[handle]{}
	}
	self := unique.Make(dependant)
	for _, old := range g.dependencies[dependant] {
		if !dependencies.Has(old.Value()) && g.dependants[old].Delete(self).Len() == 0 {
			delete(g.dependants, old)
		}
	}
	delete(g.dependencies, dependant)
	for dependency := range dependencies {
		key := unique.Make(dependency)
		if g.dependants[key] == nil {
			g.dependants[key] = sets.New[handle]()
		}
		grew = grew || !g.dependants[key].Has(self)
		g.dependants[key].Insert(self)
		g.dependencies[dependant] = append(g.dependencies[dependant], key)
	}
	return grew
}

// Dependants returns the objects that depend on any of the dependencies. It may name an object twice.
func (g *Graph) Dependants(dependencies ...object.Ref) (refs []object.Ref) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, dependency := range dependencies {
		for dependant := range g.dependants[unique.Make(dependency)] {
			refs = append(refs, dependant.Value())
		}
	}
	return refs
}
