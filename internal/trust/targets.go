package trust

import (
	"encoding/base64"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
)

// Targets returns what each namespace should hold: the ConfigMap, then the Secret, where the Bundle has them.
func Targets(bundle string, prototype *corev1.Secret) ([]*unstructured.Unstructured, error) {
	m, intact := open(bundle, prototype)
	if !intact {
		return nil, step.Permanent("PrototypeDamaged", "the Secret %s was edited or deleted, so nothing is copied from it. "+
			"It is built again as soon as the Bundle's spec and sources are valid", PrototypeName(bundle))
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
