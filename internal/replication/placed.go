package replication

import (
	"maps"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// Placed is a Content for one namespace and owner.
type Placed struct {
	*Content
	Owner     Owner
	Namespace string
	Adopted   bool
}

// Body returns the request that applies the copy, if the object there has that version.
func (p Placed) Body(resourceVersion string) ([]byte, error) {
	metadata := p.markedMetadata()
	metadata["name"], metadata["namespace"] = p.Name, p.Namespace
	if resourceVersion != "" {
		metadata["resourceVersion"] = resourceVersion
	}
	encoded, err := encode(metadata)
	return slices.Concat([]byte(`{"metadata":`), encoded, []byte(","), p.encoded[1:]), err
}

// FieldManager returns the name under which to apply it.
func (p Placed) FieldManager() string {
	if p.Adopted {
		return managerPrefix + p.Owner.key() + adoptedSuffix
	}
	return managerPrefix + p.Owner.key()
}

func (p Placed) stamp() string {
	return placeOf(p.Namespace, p.Name) + "." + p.hash + p.Owner.proofAt(p.Namespace, p.Name)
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
