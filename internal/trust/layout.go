package trust

import (
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// Pawl's own marks on a copy need room too.
const maxAnnotations = apivalidation.TotalAnnotationSizeLimitB - 1024

// layout says where the content goes in a copy. It holds no password.
type layout struct {
	ConfigMap *v1alpha1.BundleTargetObject `json:"configMap,omitempty"`
	Secret    *v1alpha1.BundleTargetObject `json:"secret,omitempty"`
	// Stores maps keys of the prototype to keys of a copy.
	Stores map[string]v1alpha1.DataKey `json:"stores,omitempty"`
}

func layoutOf(target v1alpha1.BundleTarget, formats v1alpha1.BundleFormats) (layout, error) {
	l := layout{Stores: map[string]v1alpha1.DataKey{}}
	if formats.JKS != nil {
		l.Stores[keyJKS] = formats.JKS.Key
	}
	if formats.PKCS12 != nil {
		l.Stores[keyPKCS12] = formats.PKCS12.Key
	}
	l.ConfigMap, l.Secret = target.ConfigMap, target.Secret
	if err := checkMetadata("spec.target.configMap.metadata", l.ConfigMap); err != nil {
		return l, err
	}
	return l, checkMetadata("spec.target.secret.metadata", l.Secret)
}

func checkMetadata(field string, target *v1alpha1.BundleTargetObject) error {
	if target == nil || target.Metadata == nil {
		return nil
	}
	labels, annotations := target.Metadata.Labels, target.Metadata.Annotations
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if err := checkKey(field+".labels", key); err != nil {
			return err
		}
		if faults := validation.IsValidLabelValue(labels[key]); len(faults) > 0 {
			return step.Permanent(reasonInvalidSpec, "%s.labels: the value of %s is not valid: %s", field, key, faults[0])
		}
	}
	size := 0
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		// Kubernetes lets an annotation's prefix have capitals.
		if err := checkKey(field+".annotations", strings.ToLower(key)); err != nil {
			return err
		}
		size += len(key) + len(annotations[key])
	}
	if size > maxAnnotations {
		return step.Permanent(reasonTooLarge, "%s.annotations take %d bytes, and at most %d fit: shorten them", field, size, maxAnnotations)
	}
	return nil
}

func checkKey(field, key string) error {
	if prefix := v1alpha1.GroupVersion.Group + "/"; strings.HasPrefix(key, prefix) {
		return step.Permanent(reasonInvalidSpec, "%s: the key %.320q begins with %s, which is kept for Pawl: use another prefix", field, key, prefix)
	}
	if faults := validation.IsQualifiedName(key); len(faults) > 0 {
		return step.Permanent(reasonInvalidSpec, "%s: the key %.320q is not valid: %s", field, key, faults[0])
	}
	return nil
}
