package archive

import (
	"bytes"
	"compress/gzip"
	"io"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

const (
	// MaxSize leaves room below the 1 MiB that Kubernetes takes in a Secret.
	MaxSize = 960 << 10
	// maxUnpacked is above the size of any object, and of any answer from a git host.
	maxUnpacked = 16 << 20
)

// manifestOf keeps what a user has written. It drops owner references, for which the garbage collector would delete a
// restored object. It also drops requests and confirmations, which must not apply to a recreated object.
func manifestOf(ref object.Ref, obj v1alpha1.Object) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	manifest := named(ref)
	if spec, ok := content["spec"]; ok {
		manifest.Object["spec"] = spec
	}
	manifest.SetLabels(obj.GetLabels())
	manifest.SetAnnotations(obj.GetAnnotations())
	for _, key := range []string{
		v1alpha1.AnnotationTeardown, v1alpha1.AnnotationConfirmed,
		v1alpha1.AnnotationCancelled, v1alpha1.AnnotationReplay,
	} {
		unstructured.RemoveNestedField(manifest.Object, "metadata", "annotations", key)
	}
	if len(manifest.GetAnnotations()) == 0 {
		manifest.SetAnnotations(nil)
	}
	return manifest, nil
}

func named(ref object.Ref) *unstructured.Unstructured {
	manifest := &unstructured.Unstructured{}
	manifest.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(ref.Parent().Kind))
	manifest.SetNamespace(ref.Namespace)
	manifest.SetName(ref.Name)
	return manifest
}

// Object returns the object as far as the entry knows it, with no status.
func (e *Entry) Object() (v1alpha1.Object, error) {
	kind, err := object.FindKind(e.Ref.Kind)
	if err != nil {
		return nil, err
	}
	manifest, obj := e.Manifest, kind.New()
	if manifest == nil {
		manifest = named(e.Ref)
		manifest.Object["spec"] = map[string]any{"tenantRef": map[string]any{"name": e.Tenant}}
	}
	err = object.Decode(manifest.Object, obj)
	obj.SetUID(e.UID)
	return obj, err
}

// WrittenPolicy returns the deletion policy that the manifest sets, or "".
func (e *Entry) WrittenPolicy() v1alpha1.DeletionPolicy {
	if e.Manifest == nil {
		return ""
	}
	policy, _, _ := unstructured.NestedString(e.Manifest.Object, "spec", "deletionPolicy")
	return v1alpha1.DeletionPolicy(policy)
}

func unpackManifest(packed []byte) *unstructured.Unstructured {
	manifest := &unstructured.Unstructured{}
	if encoded, err := unpack(packed); err != nil || manifest.UnmarshalJSON(encoded) != nil {
		return nil
	}
	return manifest
}

// A new compressor allocates about a megabyte, and every pass packs a manifest.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func pack(content []byte) []byte {
	var packed bytes.Buffer
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&packed)
	_, _ = compressor.Write(content) // Writing to a buffer cannot fail.
	_ = compressor.Close()
	return packed.Bytes()
}

func unpack(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxUnpacked))
}
