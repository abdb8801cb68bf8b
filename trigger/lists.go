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
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

// listedItem carries what is kept of a listed object into the informer's store.
type listedItem struct {
	metav1.PartialObjectMetadata
	kept metav1.Object
}

// list reduces each object as it arrives. An informer by itself decodes the whole list first, which takes many times
// the memory of what it then keeps. client-go's streaming lists would do, but they need a recent etcd.
func (w Watch) list(ctx context.Context, api rest.Interface, options metav1.ListOptions) (runtime.Object, error) {
	root, accept := "/apis", runtime.ContentTypeJSON
	if w.Resource.Group == "" {
		root = "/api"
	}
	if !w.Whole { // An aggregated API may know only the second form.
		accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, " + accept
	}
	body, err := api.Get().AbsPath(path.Join(root, w.Resource.Group, w.Resource.Version)).
		NamespaceIfScoped(w.Namespace, w.Namespace != "").Resource(w.Resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", accept).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return w.decodeList(body)
}

func (w Watch) decodeList(body io.Reader) (*internalversion.List, error) {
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
			obj, err := w.decodeItem(decoder, listKind)
			if err != nil {
				return err
			}
			item := &listedItem{kept: w.Reduce(obj)}
			item.Namespace, item.Name = obj.GetNamespace(), obj.GetName()
			item.ResourceVersion = obj.GetResourceVersion()
			list.Items = append(list.Items, item)
			return nil
		})
	})
}

// decodeItem uses the decoder that gives numbers the same types as they have in a watch's events.
func (w Watch) decodeItem(decoder *json.Decoder, listKind string) (metav1.Object, error) {
	var encoded json.RawMessage
	if err := decoder.Decode(&encoded); err != nil {
		return nil, err
	}
	if !w.Whole {
		obj := &metav1.PartialObjectMetadata{}
		return obj, utiljson.Unmarshal(encoded, obj)
	}
	obj := &unstructured.Unstructured{}
	err := utiljson.Unmarshal(encoded, &obj.Object)
	if obj.GetKind() == "" { // The items of a built-in kind leave their kind to the list, which names it before them.
		obj.SetGroupVersionKind(w.Resource.GroupVersion().WithKind(strings.TrimSuffix(listKind, "List")))
	}
	return obj, err
}

// eachPart calls read for each member of the JSON object or array that comes next. Input that is cut off is an error.
func eachPart(decoder *json.Decoder, read func() error) error {
	if opening, err := decoder.Token(); opening == nil {
		return err // With no error, it was null.
	}
	for decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}
