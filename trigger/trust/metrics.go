// Package trust makes the trigger follow the public roots, and adds the expiry of Bundles to its metrics.
package trust

import (
	"cmp"
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
				if b, ok := obj.(*v1alpha1.Bundle); ok && ownExpiry(b) != nil {
					expires := float64(ownExpiry(b).Unix())
					send(trigger.CertificateExpiry, expires, object.Bundle.Name, b.Name, "")
				}
			}
		},
	}
}

// ownExpiry leaves out the public roots. Some root is always about to expire, and nobody need act on that.
func ownExpiry(b *v1alpha1.Bundle) *metav1.Time {
	isOwn := func(source v1alpha1.BundleSource) bool { return source.UseDefaultCAs == nil }
	if !slices.ContainsFunc(b.Spec.Sources, isOwn) {
		return nil
	}
	// A stored build may have only the expiry of all its certificates.
	return cmp.Or(b.Status.EarliestOwnExpiry, b.Status.EarliestExpiry)
}
