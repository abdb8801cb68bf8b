package operators

import (
	"cmp"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// CatalogInputs returns the Secrets and ConfigMaps that loading a Catalog reads.
func CatalogInputs(c *v1alpha1.Catalog, systemNamespace string) []object.Ref {
	var inputs []object.Ref
	if source := c.Spec.Source.ConfigMap; source != nil {
		inputs = append(inputs, SourceRef("ConfigMap", source, systemNamespace))
	}
	if source := c.Spec.Source.HTTP; source != nil && source.SecretRef != nil {
		inputs = append(inputs, object.Ref{Kind: "Secret", Namespace: systemNamespace, Name: source.SecretRef.Name})
	}
	for _, secret := range c.Spec.PullSecrets {
		inputs = append(inputs, object.Ref{Kind: "Secret", Namespace: systemNamespace, Name: secret.Name})
	}
	if roots := c.Spec.CABundleRef; roots != nil {
		inputs = append(inputs, object.Ref{Kind: "ConfigMap", Namespace: systemNamespace, Name: roots.Name})
	}
	return inputs
}

// SourceRef names the object that a Catalog is read from.
func SourceRef(kind string, source *v1alpha1.SourceReference, systemNamespace string) object.Ref {
	return object.Ref{Kind: kind, Namespace: cmp.Or(string(source.Namespace), systemNamespace), Name: source.Name}
}

// PollInterval returns nil for a Catalog that sets none.
func PollInterval(c *v1alpha1.Catalog) *time.Duration {
	if image := c.Spec.Source.Image; image != nil && image.PollIntervalMinutes > 0 {
		return new(time.Duration(image.PollIntervalMinutes) * time.Minute)
	}
	if c.Spec.PollInterval != nil {
		return new(c.Spec.PollInterval.Duration)
	}
	return nil
}
