package trigger

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"pawl.dev/pawl/internal/object"
)

// serveMetrics registers them until the returned function is called. So only a trigger that
// leads and has seen everything reports, and a sum over all processes counts each object once.
func (t *Trigger) serveMetrics() (stop func(), err error) {
	gauge := func(name, help string, value func() float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	collectors := []prometheus.Collector{
		t.wakes, inventory{t.caches}, census{t.caches}, t.caches.pause.gauge(),
		gauge("pawl_orphaned_records", "Records whose object vanished without a teardown.", t.orphans),
		gauge("pawl_trigger_lag_seconds", "Age of the oldest change that the trigger has not yet dealt with.", func() float64 { return t.backlog.lag(time.Now()).Seconds() }),
		gauge("pawl_trigger_watches_down", "Watches that have been down for long enough to make the trigger unready.", func() float64 {
			return float64(len(t.caches.outages(time.Now())))
		}),
	}
	stop = func() {
		for _, collector := range collectors {
			t.metrics.Unregister(collector)
		}
	}
	for _, collector := range collectors {
		if err := t.metrics.Register(collector); err != nil {
			stop()
			return nil, err
		}
	}
	return stop, nil
}

// sendGauge leaves out one whose labels are not UTF-8.
func sendGauge(metrics chan<- prometheus.Metric, description *prometheus.Desc, value float64, labels ...string) {
	if metric, err := prometheus.NewConstMetric(description, prometheus.GaugeValue, value, labels...); err == nil {
		metrics <- metric
	}
}

// backlog knows since when each object has been due for a look that has not yet succeeded.
type backlog struct {
	due sync.Map // object.Ref → time.Time
}

func (b *backlog) add(ref object.Ref, due time.Time) { b.due.LoadOrStore(ref, due) }

func (b *backlog) remove(ref object.Ref) { b.due.Delete(ref) }

func (b *backlog) lag(now time.Time) (longest time.Duration) {
	for _, due := range b.due.Range {
		longest = max(longest, now.Sub(due.(time.Time)))
	}
	return longest
}
