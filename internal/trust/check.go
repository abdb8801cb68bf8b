package trust

import (
	"fmt"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

// CheckSpec returns each fault that a build would find in the Bundle itself. An entry may be nil.
func CheckSpec(bundle *v1alpha1.Bundle, s settings.Settings) []error {
	formats := formatsOf(bundle.Spec.Target)
	_, layoutErr := layoutOf(bundle.Spec.Target, formats)
	_, policyErr := policyOf(bundle.Spec, s.Trust)
	sources, sourcesErr := objectSources(bundle, s.TrustNamespace())
	errs := []error{checkFormats(formats), layoutErr, policyErr, sourcesErr}
	for _, source := range sources {
		ref := object.Ref{Kind: source.Kind.Kind, Namespace: source.Namespace, Name: source.Name}
		errs = append(errs, Builder{Settings: s}.checkNotOwn(bundle, source, ref))
	}
	g := collector{certificates: pool{}}
	for i, source := range bundle.Spec.Sources {
		if source.InLine != nil {
			errs = append(errs, g.add(fmt.Sprintf("spec.sources[%d].inLine", i), []byte(*source.InLine)))
		}
	}
	return errs
}
