// Package operators has the trigger wake the resolution, which belongs to no one object.
package operators

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"pawl.dev/pawl/internal/core/kind"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/internal/operators/olm"
	"pawl.dev/pawl/trigger"
)

// The resolution waits this long for a new Catalog, so that what is applied together is resolved together.
const catalogPatience = 30 * time.Second

// Extend returns the feature's extension.
func Extend(t *trigger.Trigger) trigger.Extension {
	if !t.Settings.Serves(object.Resolution.Name) {
		return trigger.Extension{}
	}
	t.Enqueue(object.TheResolution)
	return trigger.Extension{
		Standalone: map[object.Ref]trigger.Standalone{object.TheResolution: resolutionNeed},
		Gauges:     []*prometheus.Desc{trigger.CertificateExpiry},
		Collect: func(send trigger.Gauge) {
			for pkg, installed := range operators.WorldIn(t.View()).Installations {
				namespace := installed.Current.Placement.Namespace
				secret := object.Ref{Kind: "Secret", Namespace: namespace, Name: olm.CertificateSecret(pkg)}
				if expires := t.CertificateExpiry(secret); expires != 0 {
					send(trigger.CertificateExpiry, float64(expires), object.Operator.Name, installed.Keeper(), pkg)
				}
			}
		},
	}
}

// resolutionNeed wakes the resolution if the Operators, Catalogs and packages differ from those it last resolved.
func resolutionNeed(view *kind.View, now time.Time) (_ trigger.Need, notBefore time.Time) {
	w := operators.WorldIn(view)
	for name, c := range w.Catalogs {
		until := c.CreationTimestamp.Add(catalogPatience)
		if w.Revisions[name] == nil && c.Status.Fingerprint == "" && now.Before(until) {
			return trigger.Need{}, until
		}
	}
	asked, answered := w.Question().Digest(), w.Resolution.Question
	if asked == answered {
		return trigger.Need{}, notBefore
	}
	const reason = "the Operators, the Catalogs or what is installed changed"
	return trigger.Need{Reason: reason, Cause: asked + "/" + answered, Batched: true}, notBefore
}
