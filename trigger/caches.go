package trigger

import (
	"context"
	"log/slog"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/settings"
)

const (
	// byDependency finds Pawl's objects by the ID of an input, or of something that was made for them.
	byDependency = "dependency"
	// byOwner finds a record by the ID of its object.
	byOwner = "owner"
)

// caches watch Pawl's objects, their inputs and what was made for them. Of all but the first
// they keep only a name and a version, so no Secret's content stays in memory.
type caches struct {
	dynamic  dynamic.Interface
	metadata metadata.Interface
	settings settings.Settings
	// changed is called with every object that should be looked at.
	changed func(object.Ref)

	objects     map[string]cache.SharedIndexInformer // by kind
	made        map[string]cache.SharedIndexInformer // by kind
	credentials map[string]cache.SharedIndexInformer // by namespace
	records     cache.SharedIndexInformer
	all         []cache.SharedIndexInformer
}

// stub stands for an object whose content is not kept.
type stub struct {
	metav1.ObjectMeta
	version string
	owner   string
}

func stubOf(obj metav1.Object, version string) *stub {
	return &stub{
		ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()},
		version:    version, owner: object.OwnerOf(obj),
	}
}

func (c *caches) build() error {
	c.objects, c.made, c.credentials = map[string]cache.SharedIndexInformer{}, map[string]cache.SharedIndexInformer{}, map[string]cache.SharedIndexInformer{}
	for _, row := range table {
		indexers := cache.Indexers{byDependency: func(obj any) ([]string, error) { return c.dependencies(row, obj), nil }}
		c.objects[row.kind.Name] = dynamicinformer.NewFilteredDynamicInformer(c.dynamic, row.kind.Resource(), "", 0, indexers, nil).Informer()
		err := c.add(c.objects[row.kind.Name], decodeAs(row.kind), func(obj metav1.Object) {
			ref := row.kind.Ref(obj.GetNamespace(), obj.GetName())
			c.changed(ref)
			c.wakeDependants(ref)
		})
		if err != nil {
			return err
		}
	}
	for kind, made := range madeKinds {
		namespace := ""
		if made.inSystemNamespace {
			namespace = c.settings.SystemNamespace
		}
		c.made[kind] = dynamicinformer.NewFilteredDynamicInformer(c.dynamic, made.resource, namespace, 0, nil, managedAs(object.ManagedAsObject)).Informer()
		if err := c.add(c.made[kind], keepDigest, c.dependencyChanged(kind)); err != nil {
			return err
		}
	}
	for _, namespace := range c.settings.CredentialNamespaces() {
		c.credentials[namespace] = c.metadataInformer(secrets, namespace, nil, func(options *metav1.ListOptions) {
			options.LabelSelector = v1alpha1.LabelManaged + "!=" + object.ManagedAsObject
		})
		if err := c.add(c.credentials[namespace], keepVersion, c.dependencyChanged("Secret")); err != nil {
			return err
		}
	}
	owners := cache.Indexers{byOwner: func(obj any) ([]string, error) { return []string{obj.(*stub).owner}, nil }}
	c.records = c.metadataInformer(configMaps, c.settings.SystemNamespace, owners, managedAs(object.ManagedAsRecord))
	return c.add(c.records, keepVersion, func(record metav1.Object) {
		if owner, err := object.ParseID(record.(*stub).owner); err == nil {
			c.changed(owner)
		}
	})
}

func (c *caches) metadataInformer(resource schema.GroupVersionResource, namespace string, indexers cache.Indexers, filter func(*metav1.ListOptions)) cache.SharedIndexInformer {
	return metadatainformer.NewFilteredMetadataInformer(c.metadata, resource, namespace, 0, indexers, filter).Informer()
}

func managedAs(value string) func(*metav1.ListOptions) {
	return func(options *metav1.ListOptions) { options.LabelSelector = v1alpha1.LabelManaged + "=" + value }
}

func (c *caches) add(informer cache.SharedIndexInformer, reduce cache.TransformFunc, changed func(metav1.Object)) error {
	c.all = append(c.all, informer)
	if err := informer.SetTransform(reduce); err != nil {
		return err
	}
	notify := func(obj any) {
		if deleted, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = deleted.Obj
		}
		if obj, ok := obj.(metav1.Object); ok {
			changed(obj)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notify, UpdateFunc: func(_, obj any) { notify(obj) }, DeleteFunc: notify,
	})
	return err
}

func decodeAs(kind object.Kind) cache.TransformFunc {
	return func(obj any) (any, error) {
		raw, ok := obj.(*unstructured.Unstructured)
		if !ok {
			return obj, nil
		}
		raw.SetManagedFields(nil)
		unstructured.RemoveNestedField(raw.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
		typed := kind.New()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, typed); err != nil {
			// An error here would stop the watch of the whole kind.
			slog.Error("Cannot decode an object, which is left alone", "object", kind.Ref(raw.GetNamespace(), raw.GetName()).ID(), "error", err)
			return stubOf(raw, ""), nil
		}
		return typed, nil
	}
}

func keepDigest(obj any) (any, error) {
	if raw, ok := obj.(*unstructured.Unstructured); ok {
		return stubOf(raw, object.Watch(raw).Digest), nil
	}
	return obj, nil
}

func keepVersion(obj any) (any, error) {
	if raw, ok := obj.(*metav1.PartialObjectMetadata); ok {
		return stubOf(raw, raw.ResourceVersion), nil
	}
	return obj, nil
}

func (c *caches) dependencies(r row, cached any) []string {
	obj, ok := cached.(v1alpha1.Object)
	if !ok {
		return nil
	}
	var ids []string
	for _, input := range r.interests(obj, c.settings).inputs {
		ids = append(ids, input.ID())
	}
	for _, watched := range obj.GetRunStatus().Watched {
		ids = append(ids, object.WatchedRef(watched).ID())
	}
	return ids
}

func (c *caches) dependencyChanged(kind string) func(metav1.Object) {
	return func(obj metav1.Object) {
		c.wakeDependants(object.Ref{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()})
	}
}

func (c *caches) wakeDependants(dependency object.Ref) {
	for _, row := range table {
		dependants, _ := c.objects[row.kind.Name].GetIndexer().ByIndex(byDependency, dependency.ID()) // The index exists.
		for _, dependant := range dependants {
			obj := dependant.(metav1.Object)
			c.changed(row.kind.Ref(obj.GetNamespace(), obj.GetName()))
		}
	}
}

// start returns once every cache is full, or with false if ctx ends first.
func (c *caches) start(ctx context.Context) bool {
	var full []cache.InformerSynced
	for _, informer := range c.all {
		go informer.RunWithContext(ctx)
		full = append(full, informer.HasSynced)
	}
	return cache.WaitForCacheSync(ctx.Done(), full...)
}

func lookUp(informer cache.SharedIndexInformer, ref object.Ref) any {
	if informer == nil {
		return nil
	}
	obj, _, _ := informer.GetStore().GetByKey(path.Join(ref.Namespace, ref.Name)) // A cache in memory cannot fail.
	return obj
}

// inputVersion returns what the fingerprint takes from an input, or "" if it does not exist.
// Of one of Pawl's own objects the steps need only that it is there.
func (c *caches) inputVersion(ref object.Ref) string {
	if obj, ok := lookUp(c.objects[ref.Kind], ref).(metav1.Object); ok {
		return string(obj.GetUID())
	}
	if secret, ok := lookUp(c.credentials[ref.Namespace], ref).(*stub); ok && ref.Kind == "Secret" {
		return secret.version
	}
	return ""
}

// digest returns the digest of something that Pawl made, or "" if it does not exist.
func (c *caches) digest(ref object.Ref) string {
	if made, ok := lookUp(c.made[ref.Kind], ref).(*stub); ok {
		return made.version
	}
	return ""
}

// recordOf returns the record of an object, or nil.
func (c *caches) recordOf(ref object.Ref) *stub {
	records, _ := c.records.GetIndexer().ByIndex(byOwner, ref.ID()) // The index exists.
	if len(records) == 0 {
		return nil
	}
	return records[0].(*stub)
}
