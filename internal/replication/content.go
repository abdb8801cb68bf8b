package replication

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// Key identifies a copy in its namespace. It has no API version or list index, so changing either deletes nothing.
type Key struct {
	Kind schema.GroupKind
	Name string
}

// In names the copy in a namespace.
func (k Key) In(namespace string) object.Ref {
	return object.Ref{Kind: k.Kind.Kind, Namespace: namespace, Name: k.Name}
}

// IsBinding reports whether the copy is a RoleBinding, which holds no data, and so may always be recreated.
func (k Key) IsBinding() bool { return k.Kind == RoleBinding }

// Content is what a copy should hold. The copies in all namespaces share one Content.
type Content struct {
	Key
	Version string
	// Recreate allows deleting a copy that cannot be edited to match.
	Recreate bool
	// FromSource is set for the content of a live object, which no spec spells out.
	FromSource bool
	// Encoded is the object as JSON, without its metadata.
	Encoded []byte

	// fields is the object without its kind and metadata.
	fields, metadata map[string]any
	hash             string
}

// The API server sets these, or they tie an object to one namespace.
var localMetadata = []string{
	"namespace", "generateName", "uid", "resourceVersion", "generation", "selfLink", "creationTimestamp",
	"deletionTimestamp", "deletionGracePeriodSeconds", "ownerReferences", "managedFields",
}

var marks = []string{v1alpha1.LabelManaged, v1alpha1.LabelCopiedFor, v1alpha1.AnnotationOwner,
	v1alpha1.AnnotationStamp, v1alpha1.AnnotationAdopted}

// newContent modifies obj, and keeps it. The salt keeps the hash of a secret from confirming a guess.
func newContent(obj map[string]any, defaultName, salt string) (*Content, error) {
	dropNulls(obj)
	kind, err := kindOf(obj["apiVersion"], obj["kind"])
	if err != nil {
		return nil, err
	}
	c := &Content{Key: Key{Kind: kind.GroupKind()}, Version: kind.Version, fields: obj}
	if err := c.takeMetadata(obj["metadata"], defaultName); err != nil {
		return nil, err
	}
	if err := object.CheckManifest(&unstructured.Unstructured{Object: obj}); err != nil {
		return nil, err
	}
	if c.Kind == (schema.GroupKind{Kind: "Secret"}) {
		if err := encodeStringData(obj); err != nil {
			return nil, err
		}
	}
	delete(obj, "metadata")
	delete(obj, "status")
	if c.Encoded, err = object.Encode(obj); err != nil {
		return nil, err
	}
	delete(obj, "apiVersion")
	delete(obj, "kind")
	c.hash = text.Hash(string(c.Encoded), c.Name, fmt.Sprintf("%q", c.metadata), salt)
	return c, nil
}

func (c *Content) takeMetadata(value any, defaultName string) error {
	metadata, isMap := value.(map[string]any)
	if value != nil && !isMap {
		return errors.New("metadata must be an object")
	}
	name, isText := metadata["name"].(string)
	if metadata["name"] != nil && !isText {
		return errors.New("metadata.name must be a string: put it in quotes")
	}
	c.Name, c.metadata = cmp.Or(name, defaultName), map[string]any{}
	maps.Copy(c.metadata, metadata)
	maps.DeleteFunc(c.metadata, func(k string, _ any) bool { return k == "name" || slices.Contains(localMetadata, k) })
	for _, field := range []string{"labels", "annotations"} {
		entries, isMap := c.metadata[field].(map[string]any)
		if c.metadata[field] != nil && !isMap {
			return fmt.Errorf("metadata.%s must be a map", field)
		}
		delete(entries, corev1.LastAppliedConfigAnnotation)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if slices.Contains(marks, key) {
				return fmt.Errorf("metadata.%s: %s is Pawl's own mark: remove it", field, key)
			}
			if _, isText := entries[key].(string); !isText {
				return fmt.Errorf("metadata.%s: the value of %s must be a string: put it in quotes", field, key)
			}
		}
		if len(entries) == 0 {
			delete(c.metadata, field)
		}
	}
	return checkName(c.Name)
}

// encodeStringData moves stringData into data, so that the API server notes the keys of data as Pawl's.
func encodeStringData(secret map[string]any) error {
	plain, isMap := secret["stringData"].(map[string]any)
	if !isMap {
		return nil
	}
	data, _ := secret["data"].(map[string]any)
	if data == nil {
		data = map[string]any{}
	}
	for _, key := range slices.Sorted(maps.Keys(plain)) {
		value, isText := plain[key].(string)
		if !isText {
			return fmt.Errorf("stringData: the value of %s must be a string: put it in quotes", key)
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	secret["data"] = data
	delete(secret, "stringData")
	return nil
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, entry any) bool {
			dropNulls(entry)
			return entry == nil
		})
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// Placed is a Content for one namespace and owner.
type Placed struct {
	*Content
	Owner     Owner
	Namespace string
	Adopted   bool
	// Ignored is set if the API server has stored something other than the content.
	Ignored bool
}

// Object returns the copy as it should be. Only its metadata may be changed, since all namespaces share the rest.
func (p Placed) Object() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: maps.Clone(p.fields)}
	obj.Object["metadata"] = p.markedMetadata()
	obj.SetGroupVersionKind(p.Kind.WithVersion(p.Version))
	obj.SetNamespace(p.Namespace)
	obj.SetName(p.Name)
	return obj
}

// FieldManager returns the name under which to apply it.
func (p Placed) FieldManager() string {
	if p.Adopted {
		return managerPrefix + p.Owner.key() + adoptedSuffix
	}
	return managerPrefix + p.Owner.key()
}

func (p Placed) stamp() string {
	hash := p.hash
	if p.Ignored {
		hash = "ignored"
	}
	return placeOf(p.Namespace, p.Name) + "." + hash + p.Owner.proofAt(p.Namespace, p.Name)
}

func (o Owner) proofAt(namespace, name string) string {
	if o.Nonce == "" {
		return ""
	}
	return "." + text.Hash(o.Nonce, namespace, name)
}

func placeOf(namespace, name string) string { return text.Hash(namespace, name) }

func (p Placed) markedMetadata() map[string]any {
	metadata := maps.Clone(p.metadata)
	add := func(field string, entries map[string]any) {
		own, _ := metadata[field].(map[string]any)
		maps.Copy(entries, own)
		metadata[field] = entries
	}
	annotations := map[string]any{v1alpha1.AnnotationOwner: p.Owner.Ref.ID(), v1alpha1.AnnotationStamp: p.stamp()}
	if p.Adopted {
		annotations[v1alpha1.AnnotationAdopted] = "true"
	}
	add("annotations", annotations)
	add("labels", map[string]any{v1alpha1.LabelManaged: object.ManagedAsCopy, v1alpha1.LabelCopiedFor: p.Owner.key()})
	return metadata
}
