// Package trust makes the trigger follow the public roots, and adds the expiry of Bundles to its metrics.
package trust

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/trigger"
)

// Extend returns the feature's extension.
func Extend(t *trigger.Trigger) trigger.Extension {
	roots := &publicRoots{trigger: t}
	return trigger.Extension{
		Run: roots.poll, Finish: roots.compare,
		Gone:   func(_ context.Context, ref object.Ref) { roots.lagging.Delete(ref) },
		Gauges: []*prometheus.Desc{trigger.CertificateExpiry},
		Collect: func(send trigger.Gauge) {
			for _, obj := range t.View().List(object.Bundle.Name, "") {
				if b, ok := obj.(*v1alpha1.Bundle); ok && b.Status.EarliestExpiry != nil {
					expires := float64(b.Status.EarliestExpiry.Unix())
					send(trigger.CertificateExpiry, expires, object.Bundle.Name, b.Name, "")
				}
			}
		},
	}
}
