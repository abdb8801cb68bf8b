package trigger

import (
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
)

var (
	objectCount = NewGauge("pawl_objects", "Pawl's objects, by the state that `pawl status` shows.", "kind", "state")
	paused      = NewGauge("pawl_paused", "1 while Pawl is paused.")
	orphans     = NewGauge("pawl_orphaned_records", "Records whose object vanished without a teardown.")
	lag         = NewGauge("pawl_trigger_lag_seconds",
		"Age of the oldest change that the trigger has not yet dealt with.")
	watchesDown = NewGauge("pawl_trigger_watches_down",
		"Watches that have been down for long enough to make the trigger unready.")

	// CertificateExpiry is shared by the features that keep certificates.
	CertificateExpiry = NewGauge("pawl_certificate_expiry_timestamp_seconds",
		"When the first certificate expires that an object keeps.", "kind", "name", "package")
)

// NewGauge describes a metric.
func NewGauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// Gauge sends one sample.
type Gauge func(description *prometheus.Desc, value float64, labels ...string)

// collector serves the metrics from the caches. It is registered only while the trigger leads and has seen everything,
// so a sum over all processes counts each object once.
type collector struct{ *Trigger }

func (c collector) Describe(descriptions chan<- *prometheus.Desc) {
	c.wakes.Describe(descriptions)
	all := []*prometheus.Desc{objectCount, paused, orphans, lag, watchesDown}
	for _, e := range c.extensions {
		all = append(all, e.Gauges...)
	}
	for _, description := range all {
		descriptions <- description
	}
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	send := func(description *prometheus.Desc, value float64, labels ...string) {
		// A sample whose labels are not UTF-8 is left out.
		if metric, err := prometheus.NewConstMetric(description, prometheus.GaugeValue, value, labels...); err == nil {
			metrics <- metric
		}
	}
	c.wakes.Collect(metrics)
	send(paused, float64(len(c.Informers.Get(brake.PauseName).All())))
	send(orphans, c.orphans())
	send(lag, c.backlog.lag(time.Now()).Seconds())
	send(watchesDown, float64(len(c.Informers.outages(time.Now()))))
	for _, k := range object.Kinds {
		counts := map[status.State]float64{}
		for _, cached := range c.objects[k.Name].All() {
			if obj, ok := cached.(v1alpha1.Object); ok && !object.Released(obj) {
				counts[status.StateOf(obj, k.RefTo(obj))]++
			}
		}
		for _, state := range status.States {
			send(objectCount, counts[state], k.Name, strings.ToLower(string(state)))
		}
	}
	for _, e := range c.extensions {
		if e.Collect != nil {
			e.Collect(send)
		}
	}
}

// backlog knows since when each object has been due for a reconciliation that has not yet succeeded.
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
