package trust

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// Targets returns what each namespace should hold: the ConfigMap, then the Secret, where the Bundle has them.
func Targets(bundle string, prototype *corev1.Secret) ([]*unstructured.Unstructured, error) {
	m, intact := verify(bundle, prototype)
	if !intact {
		return nil, step.Permanent("PrototypeDamaged", "the Secret %s was edited or deleted, so nothing is copied "+
			"from it. It is built again as soon as the Bundle's spec and sources are valid", PrototypeName(bundle))
	}
	stores := func() map[string]any {
		encoded := map[string]any{}
		for from, to := range m.Layout.Stores {
			encoded[string(to)] = base64.StdEncoding.EncodeToString(prototype.Data[from])
		}
		return encoded
	}
	var targets []*unstructured.Unstructured
	if spec := m.Layout.ConfigMap; spec != nil {
		configMap := newTarget(kindConfigMap, bundle, spec.Metadata)
		configMap.Object["data"] = map[string]any{string(spec.Key): string(prototype.Data[keyPEM])}
		if len(m.Layout.Stores) > 0 {
			configMap.Object["binaryData"] = stores()
		}
		targets = append(targets, configMap)
	}
	if spec := m.Layout.Secret; spec != nil {
		data := stores()
		data[string(spec.Key)] = base64.StdEncoding.EncodeToString(prototype.Data[keyPEM])
		secret := newTarget(kindSecret, bundle, spec.Metadata)
		secret.Object["type"], secret.Object["data"] = string(corev1.SecretTypeOpaque), data
		targets = append(targets, secret)
	}
	return targets, nil
}

func newTarget(kind, name string, metadata *v1alpha1.ExtraMetadata) *unstructured.Unstructured {
	target := &unstructured.Unstructured{}
	target.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	target.SetName(name)
	if metadata != nil {
		// An empty map has become nil in the manifest, and nil sets no field.
		target.SetLabels(metadata.Labels)
		target.SetAnnotations(metadata.Annotations)
	}
	return target
}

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
	l := layout{ConfigMap: target.ConfigMap, Secret: target.Secret, Stores: map[string]v1alpha1.DataKey{}}
	if formats.JKS != nil {
		l.Stores[keyJKS] = formats.JKS.Key
	}
	if formats.PKCS12 != nil {
		l.Stores[keyPKCS12] = formats.PKCS12.Key
	}
	return l, cmp.Or(checkMetadata("configMap", l.ConfigMap), checkMetadata("secret", l.Secret))
}

func checkMetadata(name string, target *v1alpha1.BundleTargetObject) error {
	if target == nil || target.Metadata == nil {
		return nil
	}
	field := "spec.target." + name + ".metadata"
	labels, annotations := target.Metadata.Labels, target.Metadata.Annotations
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if err := checkKey(field+".labels", key); err != nil {
			return err
		}
		if faults := validation.IsValidLabelValue(labels[key]); len(faults) > 0 {
			return step.Permanent(reasonInvalidSpec, "%s.labels: the value of %s is not valid: %s",
				field, key, faults[0])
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
		return step.Permanent(reasonTooLarge, "%s.annotations take %d bytes, and at most %d fit: shorten them",
			field, size, maxAnnotations)
	}
	return nil
}

func checkKey(field, key string) error {
	if prefix := v1alpha1.GroupVersion.Group + "/"; strings.HasPrefix(key, prefix) {
		return step.Permanent(reasonInvalidSpec, "%s: the key %.320q begins with %s, which is kept for Pawl: "+
			"use another prefix", field, key, prefix)
	}
	if faults := validation.IsQualifiedName(key); len(faults) > 0 {
		return step.Permanent(reasonInvalidSpec, "%s: the key %.320q is not valid: %s", field, key, faults[0])
	}
	return nil
}
