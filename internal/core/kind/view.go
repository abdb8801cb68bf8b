package kind

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

// Store is the cluster, as the trigger's caches have it or as a plan would leave it. Pawl's own objects come whole
// and typed. Other objects have only a name, labels and a resource version, and a Namespace its annotations too.
type Store interface {
	// Get returns nil if there is no such object.
	Get(object.Ref) metav1.Object
	// List returns the objects of a kind in no order. The namespace "" means all.
	List(kind, namespace string) []metav1.Object
	// Lookup returns the objects that an index has under a key, in no order.
	Lookup(index *Index, key string) []metav1.Object
	Records(*RecordSet) []Record
	// Scope returns "" for a kind that the API server does not serve.
	Scope(schema.GroupVersionKind) meta.RESTScopeName
	// Memo caches one value for an object, and computes the value again when the version differs.
	Memo(owner object.Ref, version string, compute func() any) any
}

// Index groups the objects of a kind by a key, such as Clusters by their Tenant.
type Index struct {
	Name string
	Key  func(v1alpha1.Object) string
	// Summary, if set, is the comparable part of an object that its readers use. A change to the rest wakes nobody.
	Summary func(v1alpha1.Object) any
}

// RecordSet is the ConfigMaps in the system namespace that have one value of v1alpha1.LabelManaged.
type RecordSet struct {
	ManagedAs string
	Decode    func(*corev1.ConfigMap) any
	// Users returns the objects that a record lists. The record is an orphan if one of them is gone.
	Users func(Record) []object.Ref
}

// Read returns one of the set's ConfigMaps as a Store has it.
func (s *RecordSet) Read(raw *unstructured.Unstructured) Record {
	var record corev1.ConfigMap
	// Decode takes a ConfigMap that could not be converted for a damaged record.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &record)
	return Record{Name: raw.GetName(), Value: s.Decode(&record)}
}

// Record is one ConfigMap of a RecordSet.
type Record struct {
	Name  string
	Value any
}

// View reads a Store, and notes what it has read.
type View struct {
	Settings settings.Settings
	store    Store
	reads    sets.Set[object.Ref]
}

// NewView returns a view that has read nothing yet.
func NewView(store Store, s settings.Settings) *View {
	return &View{Settings: s, store: store, reads: sets.New[object.Ref]()}
}

// Untracked returns a view that does not note its reads.
func Untracked(store Store, s settings.Settings) *View { return &View{Settings: s, store: store} }

// Reads returns the dependencies so far, for a Graph.
func (v *View) Reads() sets.Set[object.Ref] { return v.reads }

// DependOn notes a dependency without reading it.
func (v *View) DependOn(refs ...object.Ref) {
	if v.reads != nil {
		v.reads.Insert(refs...)
	}
}

// Get is Store.Get.
func (v *View) Get(ref object.Ref) metav1.Object {
	v.DependOn(ref)
	return v.store.Get(ref)
}

// List is Store.List.
func (v *View) List(kind, namespace string) []metav1.Object {
	v.DependOnList(kind, namespace)
	return v.store.List(kind, namespace)
}

// DependOnList notes what List would, for a reader that has a cache of its own.
func (v *View) DependOnList(kind, namespace string) { v.DependOn(listKey(kind, namespace)) }

// Lookup is Store.Lookup.
func (v *View) Lookup(index *Index, key string) []metav1.Object {
	v.DependOn(index.dependency(key))
	return v.store.Lookup(index, key)
}

// Records is Store.Records.
func (v *View) Records(set *RecordSet) []Record {
	v.DependOn(set.Dependency())
	return v.store.Records(set)
}

// Scope is Store.Scope.
func (v *View) Scope(kind schema.GroupVersionKind) meta.RESTScopeName {
	v.DependOn(APIGroup(kind.Group))
	return v.store.Scope(kind)
}

// Memo is Store.Memo.
func (v *View) Memo(owner object.Ref, version string, compute func() any) any {
	return v.store.Memo(owner, version, compute)
}

// Get returns one of Pawl's own objects, or nil.
func Get[T metav1.Object](v *View, ref object.Ref) T {
	obj, _ := v.Get(ref).(T)
	return obj
}

var scheme = runtime.NewScheme()

func init() { utilruntime.Must(v1alpha1.AddToScheme(scheme)) }

// Decode returns one of Pawl's own objects as a Store has it.
func Decode(raw *unstructured.Unstructured) (metav1.Object, error) {
	typed, err := scheme.New(raw.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return typed.(metav1.Object), object.Decode(raw.Object, typed)
}
