package trigger

import (
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
)

// watchObjects adds an informer for each resource of Pawl's own. Two kinds may share one.
func (t *Trigger) watchObjects() {
	byPlural := map[string][]kind.Kind{}
	for _, k := range t.kinds {
		byPlural[k.Plural] = append(byPlural[k.Plural], k)
	}
	for plural, sharing := range byPlural {
		indexers := cache.Indexers{}
		for _, k := range sharing {
			for _, index := range k.Indexes {
				indexers[index.Name] = indexFunc(index)
			}
		}
		informer := t.Informers.Ensure(Watch{
			ID: "Pawl's " + plural, Resource: sharing[0].Resource(), Whole: true, Indexers: indexers,
			Reduce: func(obj metav1.Object) metav1.Object { return t.decodeAndNote(sharing, obj) },
			Changed: func(before, after metav1.Object, listed bool) {
				t.journal.forgetReplaced(before, after)
				for _, k := range sharing {
					t.objectChanged(k, before, after, listed)
				}
			},
		})
		for _, k := range sharing {
			t.objects[k.Name] = informer
		}
	}
}

func indexFunc(index *kind.Index) cache.IndexFunc {
	return func(cached any) ([]string, error) {
		if obj, ok := cached.(v1alpha1.Object); ok {
			return []string{index.Key(obj)}, nil
		}
		return nil, nil
	}
}

// decode keeps only the name of an object that does not fit its type, as under the CRD of another release. An error
// would stop the watch of the whole kind.
func decode(obj metav1.Object) metav1.Object {
	raw := obj.(*unstructured.Unstructured)
	raw.SetManagedFields(nil)
	unstructured.RemoveNestedField(raw.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	typed, err := kind.Decode(raw)
	if err != nil {
		slog.Error("Cannot decode an object, which is left alone", "object", object.RefOf(raw).ID(), "error", err)
		return Reduced(raw, nil)
	}
	return typed
}

func (t *Trigger) objectChanged(k kind.Kind, before, after metav1.Object, listed bool) {
	ref := k.RefTo(Latest(before, after))
	if k.Inputs != nil {
		t.Enqueue(ref)
	}
	t.enqueueDependants(k.ChangedInIndexes(before, after)...)
	t.changed(ref, before, after, listed)
}

// changed tells the dependants of an object, and the extensions.
func (t *Trigger) changed(ref object.Ref, before, after metav1.Object, listed bool) {
	t.enqueueDependants(kind.Changed(ref)...)
	// Every object is reconciled once the caches are full, which covers all changes until then.
	if listed || !t.synced.Load() {
		return
	}
	for _, e := range t.extensions {
		if e.Changed != nil {
			e.Changed(ref, before, after)
		}
	}
}
