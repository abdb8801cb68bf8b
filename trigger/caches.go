package trigger

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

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
	// byServed finds Pawl's objects by the ID of the one that they serve.
	byServed = "served"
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

	// These three are by kind.
	objects, made, inputs map[string]cache.SharedIndexInformer
	records               cache.SharedIndexInformer
	// startOptional has a function for each optional kind, which starts its cache once.
	startOptional map[string]func()
}

// stub stands for an object whose content is not kept.
type stub struct {
	metav1.ObjectMeta
	version string
	state   string
	owner   string
}

func stubOf(obj metav1.Object, version string) *stub {
	return &stub{
		ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()},
		version:    version, owner: object.OwnerOf(obj),
	}
}

func (c *caches) build() error {
	c.objects, c.made, c.inputs = map[string]cache.SharedIndexInformer{}, map[string]cache.SharedIndexInformer{}, map[string]cache.SharedIndexInformer{}
	for _, row := range table {
		if err := c.addObjects(row); err != nil {
			return err
		}
	}
	for kind, made := range madeKinds {
		c.made[kind] = dynamicinformer.NewFilteredDynamicInformer(c.dynamic, made.resource, "", 0, nil, managedAs(object.ManagedAsObject)).Informer()
		if err := c.add(c.made[kind], keepDigest, c.dependencyChanged(kind)); err != nil {
			return err
		}
	}
	for kind, resource := range map[string]schema.GroupVersionResource{"Secret": secrets, "ConfigMap": configMaps} {
		c.inputs[kind] = c.metadataInformer(resource, "", nil, func(options *metav1.ListOptions) { options.LabelSelector = "!" + v1alpha1.LabelManaged })
		if err := c.add(c.inputs[kind], keepVersion, c.dependencyChanged(kind)); err != nil {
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

func (c *caches) addObjects(r row) error {
	indexers := cache.Indexers{
		byDependency: func(obj any) ([]string, error) { return c.dependencies(r, obj), nil },
		byServed:     func(obj any) ([]string, error) { return []string{c.served(r, obj).ID()}, nil },
	}
	c.objects[r.kind.Name] = dynamicinformer.NewFilteredDynamicInformer(c.dynamic, r.kind.Resource(), "", 0, indexers, nil).Informer()
	return c.add(c.objects[r.kind.Name], decodeAs(r.kind), func(obj metav1.Object) {
		ref := r.kind.Ref(obj.GetNamespace(), obj.GetName())
		c.changed(ref)
		c.wakeDependants(ref)
		if served := c.served(r, obj); served != (object.Ref{}) {
			c.changed(served)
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
		watched := object.Watch(raw)
		made := stubOf(raw, watched.Digest)
		made.state = watched.State
		return made, nil
	}
	return obj, nil
}

func keepVersion(obj any) (any, error) {
	if raw, ok := obj.(*metav1.PartialObjectMetadata); ok {
		return stubOf(raw, raw.ResourceVersion), nil
	}
	return obj, nil
}

// start returns once every cache is full, or with false if ctx ends first.
func (c *caches) start(ctx context.Context) bool {
	required := slices.Concat([]cache.SharedIndexInformer{c.records}, slices.Collect(maps.Values(c.objects)), slices.Collect(maps.Values(c.inputs)))
	c.startOptional = map[string]func(){}
	for kind, informer := range c.made {
		if madeKinds[kind].optional {
			c.startOptional[kind] = sync.OnceFunc(func() { go informer.RunWithContext(ctx) })
		} else {
			required = append(required, informer)
		}
	}
	var full []cache.InformerSynced
	for _, informer := range required {
		go informer.RunWithContext(ctx)
		full = append(full, informer.HasSynced)
	}
	return cache.WaitForCacheSync(ctx.Done(), full...)
}
