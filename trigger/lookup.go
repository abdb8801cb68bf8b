package trigger

import (
	"cmp"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
)

// dependenciesOf returns all whose change should have an object looked at.
func (c *caches) dependenciesOf(ref object.Ref, obj v1alpha1.Object, i interests) []object.Ref {
	dependencies := slices.Clone(i.inputs)
	if o, ok := c.ownerOf(ref, obj); ok {
		for _, source := range o.sources {
			dependency := anyOf(source.Kind.GroupKind(), source.Namespace)
			dependency.Name = cmp.Or(source.Name, dependency.Name)
			dependencies = append(dependencies, dependency)
		}
	}
	for _, watched := range slices.Concat(ref.StatusOf(obj).Watched, i.watched) {
		if dependencies = append(dependencies, object.WatchedRef(watched)); watched.Version != "" {
			dependencies = append(dependencies, groupOf(schema.ParseGroupKind(watched.Kind).Group))
			dependencies = append(dependencies, c.templateRefsOf(watched)...)
		}
	}
	return dependencies
}

func (c *caches) wakeDependants(dependency object.Ref) {
	for _, dependant := range c.dependants.of(dependency) {
		c.changed(dependant)
	}
}

func (c *caches) served(r row, cached any) object.Ref {
	if obj, ok := cached.(v1alpha1.Object); ok {
		return r.interests(obj, c.settings).serves
	}
	return object.Ref{}
}

// serving returns the objects that serve one, in a fixed order.
func (c *caches) serving(served object.Ref) []object.Ref {
	var refs []object.Ref
	for _, row := range table {
		found, _ := c.objects[row.kind.Name].GetIndexer().ByIndex(byServed, served.ID()) // The index exists.
		for _, cached := range found {
			if obj := cached.(metav1.Object); !object.Released(obj) {
				refs = append(refs, row.kind.Ref(obj.GetNamespace(), obj.GetName()))
			}
		}
	}
	slices.SortFunc(refs, func(a, b object.Ref) int { return strings.Compare(a.ID(), b.ID()) })
	return refs
}

func lookUp(informer cache.SharedIndexInformer, ref object.Ref) any {
	if informer == nil {
		return nil
	}
	obj, _, _ := informer.GetStore().GetByKey(path.Join(ref.Namespace, ref.Name)) // A cache in memory cannot fail.
	return obj
}

// newsOf returns what the steps of reader would find in an input.
func (c *caches) newsOf(input object.Ref, reader v1alpha1.Object) news {
	if obj, ok := lookUp(c.objects[input.Kind], input).(v1alpha1.Object); ok {
		if input != input.Whole() {
			return newsOfPart(*input.StatusOf(obj))
		}
		return newsFrom(obj, reader, c.settings)
	}
	if kind := c.cacheOf(schema.ParseGroupKind(input.Kind), input.Namespace); kind != nil {
		if cached, ok := lookUp(kind, input).(*entry); ok {
			return news{version: cached.ResourceVersion}
		}
	}
	return news{}
}

// watched returns what a pass would now note of something that Pawl made.
func (c *caches) watched(ref object.Ref) v1alpha1.WatchedObject {
	if start := c.startOptional[ref.Kind]; start != nil {
		start()
	}
	watched := object.Missing(ref)
	if made, ok := lookUp(c.made[ref.Kind], ref).(*stub); ok {
		watched.Digest, watched.State = made.version, made.state
	}
	return watched
}

// recordOf returns the record of an object, or nil.
func (c *caches) recordOf(ref object.Ref) *stub {
	records, _ := c.records.GetIndexer().ByIndex(byOwner, ref.ID()) // The index exists.
	if len(records) == 0 {
		return c.operatorRecordOf(ref)
	}
	return records[0].(*stub)
}
