package worker

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/labels"

	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// Metrics are a worker's metrics. Every label takes its values from the code or the settings, and none from an object.
type Metrics struct {
	runs, retries, failures         *prometheus.CounterVec
	runTimes, stepTimes, queueTimes *prometheus.HistogramVec
	running                         *prometheus.GaugeVec
	polling                         prometheus.Gauge
}

// NewMetrics registers the metrics, unless the registerer is nil.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	in := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return in.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := []float64{0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 1800}
		return in.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	running := prometheus.GaugeOpts{Name: "pawl_steps_running", Help: "Steps that this worker has under way."}
	polling := prometheus.GaugeOpts{Name: "pawl_worker_polling", Help: "1 while this worker takes work."}
	return &Metrics{
		runs: counter("pawl_runs_total",
			"Runs that have closed, by the status that `pawl runs` shows.", "kind", "status"),
		runTimes:   histogram("pawl_run_duration_seconds", "Time from the start of a run to its close.", "kind"),
		stepTimes:  histogram("pawl_step_duration_seconds", "Time of each attempt at a step.", "kind", "step"),
		retries:    counter("pawl_step_retries_total", "Attempts at a step after its first in a pass.", "kind", "step"),
		failures:   counter("pawl_step_failures_total", "Attempts at a step that failed.", "kind", "step", "reason"),
		queueTimes: histogram("pawl_queue_wait_seconds", "Time that work waited in Temporal for a worker.", "queue"),
		running:    in.NewGaugeVec(running, []string{"queue"}),
		polling:    in.NewGauge(polling),
	}
}

// countAttempt is called at the activity boundary, so a replay counts nothing.
func (m *Metrics) countAttempt(info activity.Info, took time.Duration, failure *step.Failure) {
	kind, name := info.WorkflowType.Name, info.ActivityType.Name
	m.stepTimes.WithLabelValues(kind, name).Observe(took.Seconds())
	if info.Attempt > 1 {
		m.retries.WithLabelValues(kind, name).Inc()
	}
	if failure != nil && failure.Class != step.ClassSuperseded {
		m.failures.WithLabelValues(kind, name, failure.Reason).Inc()
	}
}

// TemporalHandler returns the handler for the worker's client. The SDK counts a run once the server has accepted its
// close. The workflow itself cannot know that: a signal can undo a close, and a query replays the close.
func (m *Metrics) TemporalHandler() client.MetricsHandler {
	return sdkMetrics{MetricsHandler: client.MetricsNopHandler, metrics: m}
}

// runStatuses maps the SDK's counters to values of the label status.
var runStatuses = map[string]string{
	"temporal_workflow_completed": "completed", "temporal_workflow_failed": "failed",
	"temporal_workflow_canceled": "cancelled", "temporal_workflow_continue_as_new": "continued",
}

// sdkMetrics passes on a few of the SDK's metrics under Pawl's names, and drops the rest.
type sdkMetrics struct {
	client.MetricsHandler
	metrics *Metrics
	tags    map[string]string
}

func (s sdkMetrics) WithTags(tags map[string]string) client.MetricsHandler {
	s.tags = labels.Merge(s.tags, tags)
	return s
}

// isRun leaves out the batches of a resync, which take minutes on purpose.
func (s sdkMetrics) isRun() bool { return s.tags["workflow_type"] != run.ResyncWorkflow }

func (s sdkMetrics) Counter(name string) client.MetricsCounter {
	if status, ok := runStatuses[name]; ok && s.isRun() {
		return sdkCounter{s.metrics.runs.WithLabelValues(s.tags["workflow_type"], status)}
	}
	return s.MetricsHandler.Counter(name)
}

func (s sdkMetrics) Timer(name string) client.MetricsTimer {
	switch name {
	case "temporal_workflow_endtoend_latency":
		if s.isRun() {
			return sdkTimer{s.metrics.runTimes.WithLabelValues(s.tags["workflow_type"])}
		}
	case "temporal_workflow_task_schedule_to_start_latency", "temporal_activity_schedule_to_start_latency":
		return sdkTimer{s.metrics.queueTimes.WithLabelValues(s.tags["task_queue"])}
	}
	return s.MetricsHandler.Timer(name)
}

type sdkCounter struct{ counter prometheus.Counter }

func (c sdkCounter) Inc(by int64) { c.counter.Add(float64(by)) }

type sdkTimer struct{ prometheus.Observer }

func (t sdkTimer) Record(took time.Duration) { t.Observe(took.Seconds()) }
