package trust

import (
	"fmt"
	"slices"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/replication"
)

// BundleKind is the kind Bundle.
var BundleKind = kind.Kind{
	Kind:   object.Bundle,
	Inputs: kind.WithView(bundleInputs),
	Reads: []kind.Resource{
		kind.ConfigMaps, kind.Namespaces,
		kind.Secrets.In(func(s settings.Settings) []string { return []string{s.TrustNamespace()} }),
	},
	HasRecord: replication.HasCopies,
}

func bundleInputs(b *v1alpha1.Bundle, view *kind.View) kind.Inputs {
	s := view.Settings
	sources, _ := Sources(b, s.TrustNamespace()) // The run reports an invalid source.
	in := replication.ReplicatorIn(view, object.Bundle.RefTo(b), b).Inputs(view, sources)
	in.Settings = []string{s.TrustNamespace(), fmt.Sprint(s.Trust.FilterExpired, s.Trust.FilterNonCA)}
	if slices.ContainsFunc(b.Spec.Sources, func(s v1alpha1.BundleSource) bool { return s.UseDefaultCAs != nil }) {
		in.Settings = append(in.Settings, s.Trust.DefaultVersion)
	}
	if b.Status.NextChange != nil {
		in.Deadlines = []kind.Deadline{{At: b.Status.NextChange.Time, Reason: "a certificate is due to be dropped"}}
	}
	return in
}
