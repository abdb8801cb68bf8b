package trust

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

const (
	kindConfigMap = "ConfigMap"
	kindSecret    = "Secret"

	maxObjects = 1000
	maxInput   = 8 << 20
)

// objectSource is a source that reads ConfigMaps or Secrets.
type objectSource struct {
	replication.Source
	// key is empty for a source that reads all keys.
	key string
}

// Sources returns the ConfigMaps and Secrets that a Bundle reads, given the namespace of Bundle sources.
func Sources(b *v1alpha1.Bundle, namespace string) ([]replication.Source, error) {
	all, err := objectSources(b, namespace)
	var sources []replication.Source
	for _, source := range all {
		sources = append(sources, source.Source)
	}
	return sources, err
}

func objectSources(b *v1alpha1.Bundle, namespace string) ([]objectSource, error) {
	var sources []objectSource
	for i, entry := range b.Spec.Sources {
		objects, kind, field := entry.ConfigMap, kindConfigMap, "configMap"
		if objects == nil {
			objects, kind, field = entry.Secret, kindSecret, "secret"
		}
		if objects == nil {
			continue
		}
		source := replication.Source{
			Field: fmt.Sprintf("spec.sources[%d].%s", i, field), Kind: corev1.SchemeGroupVersion.WithKind(kind),
			Namespace: namespace, Name: objects.Name,
		}
		if objects.Selector != nil {
			selector := objects.Selector.DeepCopy()
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
				Key: v1alpha1.LabelManaged, Operator: metav1.LabelSelectorOpDoesNotExist,
			})
			var err error
			if source.Selector, err = metav1.LabelSelectorAsSelector(selector); err != nil {
				return nil, step.Permanent(reasonInvalidSpec, "%s.selector is not valid: %v", source.Field, err)
			}
		}
		sources = append(sources, objectSource{Source: source, key: string(objects.Key)})
	}
	return sources, nil
}

// Objects is how a Builder reaches the ConfigMaps and Secrets that hold certificates.
type Objects interface {
	// FindSource returns the metadata of the objects that a source picks, which may be none.
	FindSource(ctx context.Context, source replication.Source) ([]metav1.PartialObjectMetadata, error)
	// ReadSource returns a Secret, or a ConfigMap's keys as a Secret without a type. It returns nil if there is none.
	ReadSource(ctx context.Context, ref object.Ref) (*corev1.Secret, error)
}

// pick is one version of an object that a source reads.
type pick struct {
	Ref     object.Ref
	UID     types.UID
	Version string
	source  objectSource
}

// find returns the objects that a Bundle's sources pick. It reads only their metadata.
func (b Builder) find(ctx context.Context, bundle *v1alpha1.Bundle) ([]pick, error) {
	sources, err := objectSources(bundle, b.Settings.TrustNamespace())
	if err != nil {
		return nil, err
	}
	var picks []pick
	for _, source := range sources {
		ref := object.Ref{Kind: source.Kind.Kind, Namespace: source.Namespace, Name: source.Name}
		if err := b.checkNotOwn(bundle, source, ref); err != nil {
			return nil, err
		}
		found, err := b.Objects.FindSource(ctx, source.Source)
		switch {
		case err != nil:
			return nil, err
		case len(found) == 0 && source.Selector == nil:
			return nil, notFound(source, ref)
		case len(picks)+len(found) > maxObjects:
			return nil, step.Permanent(reasonTooLarge,
				"%s: the sources pick more than %d objects: narrow the selectors", source.Field, maxObjects)
		}
		slices.SortFunc(found, func(a, b metav1.PartialObjectMetadata) int { return strings.Compare(a.Name, b.Name) })
		for _, metadata := range found {
			ref.Name = metadata.Name
			if err := b.checkNotOwn(bundle, source, ref); err != nil {
				return nil, err
			}
			picks = append(picks, pick{Ref: ref, UID: metadata.UID, Version: metadata.ResourceVersion, source: source})
		}
	}
	return picks, nil
}

// checkNotOwn refuses a source that the Bundle itself writes. No certificate could ever leave such a Bundle.
func (b Builder) checkNotOwn(bundle *v1alpha1.Bundle, source objectSource, ref object.Ref) error {
	target := bundle.Spec.Target.ConfigMap
	if ref.Kind == kindSecret {
		target = bundle.Spec.Target.Secret
	}
	switch {
	case target != nil && ref.Name == bundle.Name:
		return step.Permanent(reasonInvalidSpec, "%s: %s has the kind and name of this Bundle's own target: "+
			"rename the source or the Bundle", source.Field, ref)
	case ref == PrototypeRef(bundle.Name, b.Settings.SystemNamespace):
		return step.Permanent(reasonInvalidSpec, "%s: %s is this Bundle's own prototype: name another source",
			source.Field, ref)
	}
	return nil
}

func notFound(source objectSource, ref object.Ref) error {
	return step.Permanent(reasonNotFound, "%s: %s does not exist: create it, or remove the source", source.Field, ref)
}

// collector adds up the certificates of all sources.
type collector struct {
	certificates pool
	size         int
}

// gather reads each object once, however many sources pick it.
func (b Builder) gather(ctx context.Context, bundle *v1alpha1.Bundle, r recipe) (pool, error) {
	g := collector{certificates: pool{}}
	for i, source := range bundle.Spec.Sources {
		if source.InLine != nil {
			if err := g.add(fmt.Sprintf("spec.sources[%d].inLine", i), []byte(*source.InLine)); err != nil {
				return nil, err
			}
		}
	}
	maps.Copy(g.certificates, r.roots)
	var refs []object.Ref
	readers := map[object.Ref][]objectSource{}
	for _, picked := range r.Picks {
		if readers[picked.Ref] == nil {
			refs = append(refs, picked.Ref)
		}
		readers[picked.Ref] = append(readers[picked.Ref], picked.source)
	}
	for _, ref := range refs {
		content, err := b.Objects.ReadSource(ctx, ref)
		if err != nil {
			return nil, err
		}
		for _, source := range readers[ref] {
			if err := g.addObject(source, ref, content); err != nil {
				return nil, err
			}
		}
	}
	return g.certificates, nil
}

func (g *collector) addObject(source objectSource, ref object.Ref, content *corev1.Secret) error {
	switch {
	case content == nil && source.Selector != nil:
		return nil // It was deleted after it was found.
	case content == nil:
		return notFound(source, ref)
	case source.key == "" && content.Type == corev1.SecretTypeTLS:
		return step.Permanent(reasonInvalidSource, "%s: %s has the type %s, so it holds a private key: "+
			"in place of includeAllKeys set a key, such as ca.crt", source.Field, ref, content.Type)
	}
	keys := slices.Sorted(maps.Keys(content.Data))
	if source.key != "" {
		if !slices.Contains(keys, source.key) {
			return step.Permanent(reasonNotFound, "%s: %s has no key %s: add it, or name one of its keys %v",
				source.Field, ref, source.key, keys)
		}
		keys = []string{source.key}
	}
	for _, key := range keys {
		if err := g.add(fmt.Sprintf("%s: %s, key %s", source.Field, ref, key), content.Data[key]); err != nil {
			return err
		}
	}
	return nil
}

func (g *collector) add(where string, file []byte) error {
	g.size += len(file)
	if g.size > maxInput {
		return step.Permanent(reasonTooLarge, "%s: the sources hold more than %d MiB together: remove some",
			where, maxInput>>20)
	}
	certificates, err := read(file)
	if err != nil {
		return step.Permanent(reasonInvalidSource, "%s, %v", where, err)
	}
	maps.Copy(g.certificates, poolOf(certificates))
	return nil
}

func usesDefaults(bundle *v1alpha1.Bundle) bool {
	return slices.ContainsFunc(bundle.Spec.Sources, func(source v1alpha1.BundleSource) bool {
		return source.UseDefaultCAs != nil && *source.UseDefaultCAs
	})
}
