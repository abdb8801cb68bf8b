package trigger

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
)

var (
	objectCount  = NewGauge("pawl_objects", "Pawl's objects, by the state that `pawl status` shows.", "kind", "state")
	waitingSince = NewGauge("pawl_objects_waiting_since_timestamp_seconds",
		"Since when the object that has waited longest has been blocked or pending.", "kind", "state")
	paused  = NewGauge("pawl_paused", "1 while Pawl is paused.")
	orphans = NewGauge("pawl_orphaned_records", "Records whose object vanished without a teardown.")
	lag     = NewGauge("pawl_trigger_lag_seconds",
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
type collector struct {
	*Trigger
	waits *waits
}

func newCollector(t *Trigger) collector { return collector{Trigger: t, waits: &waits{}} }

func (c collector) Describe(descriptions chan<- *prometheus.Desc) {
	c.wakes.Describe(descriptions)
	all := []*prometheus.Desc{objectCount, waitingSince, paused, orphans, lag, watchesDown}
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
	c.collectObjects(send, time.Now())
	for _, e := range c.extensions {
		if e.Collect != nil {
			e.Collect(send)
		}
	}
}

func (c collector) collectObjects(send Gauge, now time.Time) {
	c.waits.Lock()
	defer c.waits.Unlock()
	c.waits.nextScrape()
	for _, k := range object.Kinds {
		counts, oldest := map[status.State]float64{}, map[status.State]time.Time{}
		for _, cached := range c.objects[k.Name].All() {
			if obj, ok := cached.(v1alpha1.Object); ok && !object.Released(obj) {
				state := status.StateOf(obj, k.RefTo(obj))
				counts[state]++
				oldest[state] = earlier(oldest[state], c.waits.since(obj, state, now))
			}
		}
		for _, state := range status.States {
			send(objectCount, counts[state], k.Name, strings.ToLower(string(state)))
			if since := oldest[state]; !since.IsZero() {
				send(waitingSince, float64(since.Unix()), k.Name, strings.ToLower(string(state)))
			}
		}
	}
}

// waits tells one object that is stuck from a busy fleet, in which some object is waiting at every scrape.
// No status says since when an object has been pending, so waits remembers the first scrape that found it so.
type waits struct {
	sync.Mutex
	pending, pendingBefore map[revision]time.Time
}

type revision struct {
	uid        types.UID
	generation int64
}

func (w *waits) nextScrape() { w.pending, w.pendingBefore = map[revision]time.Time{}, w.pending }

// since returns the zero time for an object that does not wait. A wait with a known end counts from that end.
func (w *waits) since(obj v1alpha1.Object, state status.State, now time.Time) time.Time {
	switch state {
	case status.StateBlocked:
		return status.BlockedSince(*obj.GetRunStatus())
	case status.StatePending:
		key := revision{obj.GetUID(), obj.GetGeneration()}
		w.pending[key] = cmp.Or(w.pendingBefore[key], now)
		return w.pending[key]
	default:
		return time.Time{}
	}
}

// backlog knows since when each object has been due for a reconciliation that has not yet succeeded.
type backlog struct {
	due sync.Map // object.Ref → time.Time
}

// add keeps the earliest time, as the queue does.
func (b *backlog) add(ref object.Ref, due time.Time) {
	if known, found := b.due.LoadOrStore(ref, due); found && due.Before(known.(time.Time)) {
		b.due.CompareAndSwap(ref, known, due)
	}
}

func (b *backlog) remove(ref object.Ref) { b.due.Delete(ref) }

func (b *backlog) lag(now time.Time) (longest time.Duration) {
	for _, due := range b.due.Range {
		longest = max(longest, now.Sub(due.(time.Time)))
	}
	return longest
}
