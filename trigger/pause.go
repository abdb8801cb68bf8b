package trigger

import (
	"log/slog"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/internal/brake"
	"pawl.dev/pawl/internal/object"
)

// pause follows `pawl pause`. While that lasts the trigger looks at nothing, and afterwards at everything.
type pause struct {
	cache.SharedIndexInformer
	// ends counts the pauses that have ended.
	ends atomic.Int64
}

func (p *pause) holds() bool { return len(p.GetStore().ListKeys()) > 0 }

func (p *pause) gauge() prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "pawl_paused", Help: "1 while Pawl is paused."}, func() float64 {
		return float64(len(p.GetStore().ListKeys()))
	})
}

func (t *Trigger) watchPause() error {
	p := &t.caches.pause
	p.SharedIndexInformer = t.caches.metadataOnly(watched{resource: configMaps, namespace: t.settings.SystemNamespace, name: brake.PauseName})
	return handle(p, keepVersion, func(before, after metav1.Object, _ bool) {
		switch {
		case before == nil:
			slog.Warn("Pawl is paused")
		case after == nil:
			slog.Info("Pawl is resumed")
			p.ends.Add(1)
			for ref := range t.tracked.Range {
				t.queue.Add(ref.(object.Ref))
			}
		}
	})
}
