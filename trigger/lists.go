package trigger

import (
	"context"
	"encoding/json"
	"io"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// frugalInformer reduces each object of a list as it arrives. An informer by itself decodes the whole list first,
// which takes many times the memory of what it then keeps.
type frugalInformer struct {
	cache.SharedIndexInformer
	api    rest.Interface
	what   *watched
	form   form
	reduce cache.TransformFunc
}

// form is how much of each object the API server sends.
type form struct {
	accept  string
	example runtime.Object
	decode  func(encoded []byte, kind schema.GroupVersionKind) (metav1.Object, error)
}

var wholeObjects = form{
	accept: runtime.ContentTypeJSON, example: &unstructured.Unstructured{},
	decode: func(encoded []byte, kind schema.GroupVersionKind) (metav1.Object, error) {
		obj := &unstructured.Unstructured{}
		// This decoder gives numbers the types that they have in a watch's events.
		err := utiljson.Unmarshal(encoded, &obj.Object)
		// The items of a built-in kind leave theirs to the list, which names it before them.
		if obj.GetKind() == "" {
			obj.SetGroupVersionKind(kind)
		}
		return obj, err
	},
}

var onlyMetadata = form{
	// An aggregated API may know only the second.
	accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json", example: &metav1.PartialObjectMetadata{},
	decode: func(encoded []byte, _ schema.GroupVersionKind) (metav1.Object, error) {
		obj := &metav1.PartialObjectMetadata{}
		return obj, utiljson.Unmarshal(encoded, obj)
	},
}

// reduced carries what is kept of a listed object into the informer's store.
type reduced struct {
	metav1.PartialObjectMetadata
	kept any
}

func (f *frugalInformer) SetTransform(reduce cache.TransformFunc) error {
	f.reduce = reduce
	return f.SharedIndexInformer.SetTransform(func(obj any) (any, error) {
		if item, ok := obj.(*reduced); ok {
			return item.kept, nil
		}
		return reduce(obj)
	})
}

func (f *frugalInformer) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	resource, root := f.what.resource, "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	body, err := f.api.Get().AbsPath(path.Join(root, resource.Group, resource.Version)).
		NamespaceIfScoped(f.what.namespace, f.what.namespace != "").Resource(resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", f.form.accept).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return f.decode(body)
}

func (f *frugalInformer) decode(body io.Reader) (*internalversion.List, error) {
	list, decoder := &internalversion.List{}, json.NewDecoder(body)
	var listKind string
	return list, eachPart(decoder, func() error {
		switch field, err := decoder.Token(); {
		case err != nil:
			return err
		case field == "kind":
			return decoder.Decode(&listKind)
		case field == "metadata":
			return decoder.Decode(&list.ListMeta)
		case field != "items":
			return decoder.Decode(new(json.RawMessage))
		}
		return eachPart(decoder, func() error {
			item, err := f.decodeItem(decoder, listKind)
			list.Items = append(list.Items, item)
			return err
		})
	})
}

func (f *frugalInformer) decodeItem(decoder *json.Decoder, listKind string) (*reduced, error) {
	var encoded json.RawMessage
	if err := decoder.Decode(&encoded); err != nil {
		return nil, err
	}
	obj, err := f.form.decode(encoded, f.what.resource.GroupVersion().WithKind(strings.TrimSuffix(listKind, "List")))
	if err != nil {
		return nil, err
	}
	item := &reduced{}
	item.Namespace, item.Name, item.ResourceVersion = obj.GetNamespace(), obj.GetName(), obj.GetResourceVersion()
	item.kept, err = f.reduce(obj)
	return item, err
}

// eachPart has read take each part of the object or array that comes next. One that is cut off is an error.
func eachPart(decoder *json.Decoder, read func() error) error {
	if opening, err := decoder.Token(); opening == nil {
		return err // Without one, it was null.
	}
	for decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}
