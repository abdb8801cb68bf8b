package trust

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

const (
	kindConfigMap = "ConfigMap"
	kindSecret    = "Secret"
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
			Field: fmt.Sprintf("spec.sources[%d].%s", i, field), Kind: corev1.SchemeGroupVersion.WithKind(kind), Namespace: namespace, Name: objects.Name,
		}
		if objects.Selector != nil {
			selector := objects.Selector.DeepCopy()
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: v1alpha1.LabelManaged, Operator: metav1.LabelSelectorOpDoesNotExist})
			var err error
			if source.Selector, err = metav1.LabelSelectorAsSelector(selector); err != nil {
				return nil, step.Permanent(reasonInvalidSpec, "%s.selector is not valid: %v", source.Field, err)
			}
		}
		sources = append(sources, objectSource{Source: source, key: string(objects.Key)})
	}
	return sources, nil
}
