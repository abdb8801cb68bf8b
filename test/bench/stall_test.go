package bench

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"google.golang.org/protobuf/types/known/timestamppb"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/test/stack"
)

var (
	freshStarts = flag.Int("starts", 2, "how often BenchmarkProductionTemporal starts afresh")
	otherPawl   = flag.String("pawl", "", "the absolute path of another build, for the benchmarks of new Clusters")
)

const (
	burstSize  = 200
	targetIdle = 10 * time.Second
)

// BenchmarkProductionTemporal looks for runs that sit idle on a Temporal with PostgreSQL and default settings.
func BenchmarkProductionTemporal(b *testing.B) {
	for i := range *freshStarts {
		b.Run(fmt.Sprint("start", i+1), func(b *testing.B) {
			assert.Less(b, burstAfterSingles(b, func(*environment, []string) {}).idle, targetIdle)
		})
	}
	b.Run("kill", func(b *testing.B) {
		longest := burstAfterSingles(b, func(e *environment, burst []string) {
			e.awaitSomeReady(b, burst, len(burst)/2)
			require.NoError(b, e.Kill(stack.Pawl))
			require.NoError(b, e.StartPawl(b.Context(), stack.PawlProcess{Binary: *otherPawl}))
		})
		assert.Less(b, longest.idle, targetIdle)
	})
}

// burstAfterSingles starts a stack, and creates seven Clusters one by one and then a burst of them.
func burstAfterSingles(b *testing.B, meanwhile func(e *environment, burst []string)) delays {
	ctx, e := b.Context(), start(b, func(s *stack.Stack) { s.ProductionTemporal = true })
	create := func(name string) error { return e.kube.Create(ctx, newCluster(name)) }
	require.NoError(b, e.StartPawl(ctx, stack.PawlProcess{Binary: *otherPawl}))
	e.createTenant(b, tenant)
	singles, burst := names("single", 7), names("burst", burstSize)
	pace := time.Tick(1500 * time.Millisecond)
	for _, name := range singles {
		require.NoError(b, create(name))
		<-pace
	}
	began := time.Now()
	require.NoError(b, inParallel(burst, create))
	meanwhile(e, burst)
	e.awaitSomeReady(b, burst, len(burst))
	took := time.Since(began)

	longest := delaysOf(e.histories(b, slices.Concat(singles, burst)))
	b.Logf("the burst took %.1f s; the longest wait was %.1f s, and the longest idle time %.1f s",
		took.Seconds(), longest.wait.Seconds(), longest.idle.Seconds())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds(), "burst-s")
	b.ReportMetric(longest.wait.Seconds(), "wait-s")
	b.ReportMetric(longest.idle.Seconds(), "idle-s")
	return longest
}

// awaitSomeReady waits until that many of the Clusters are Ready.
func (e *environment) awaitSomeReady(b *testing.B, names []string, count int) {
	require.EventuallyWithT(b, func(t *assert.CollectT) {
		var all v1alpha1.ClusterList
		require.NoError(t, e.kube.List(b.Context(), &all))
		ready := slices.DeleteFunc(all.Items, func(c v1alpha1.Cluster) bool {
			return status.Ready(c.Status.RunStatus).Reason != "Succeeded" || !slices.Contains(names, c.Name)
		})
		require.GreaterOrEqual(t, len(ready), count)
	}, 5*time.Minute, 500*time.Millisecond)
}

// histories returns the history of every run of the Clusters.
func (e *environment) histories(b *testing.B, clusters []string) (all [][]*history.HistoryEvent) {
	ctx := b.Context()
	temporal, err := e.DialTemporal(ctx)
	require.NoError(b, err)
	defer temporal.Close()
	// The database knows each run at once, where Temporal's list lags.
	rows, err := e.SQL(ctx, "temporal", "SELECT workflow_id, encode(run_id, 'hex')::uuid FROM executions")
	require.NoError(b, err)
	for row := range strings.SplitSeq(rows, "\n") {
		id, runID, _ := strings.Cut(row, "|")
		if !slices.ContainsFunc(clusters, func(name string) bool { return object.Cluster.Ref("", name).ID() == id }) {
			continue
		}
		var events []*history.HistoryEvent
		pages := temporal.GetWorkflowHistory(ctx, id, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for pages.HasNext() {
			event, err := pages.Next()
			require.NoError(b, err)
			events = append(events, event)
		}
		all = append(all, events)
	}
	require.GreaterOrEqual(b, len(all), len(clusters))
	return all
}

// delays are the longest times for which a task was due and no worker had it.
type delays struct {
	// wait includes the time in the queue behind other runs, so it can last nearly as long as the burst.
	wait time.Duration
	// idle is the part of a wait in which no other run began or ended a task either.
	idle time.Duration
}

type span struct{ from, to time.Time }

func delaysOf(histories [][]*history.HistoryEvent) (longest delays) {
	var waits []span
	var progress []time.Time
	for _, events := range histories {
		waits = append(waits, waitsIn(events)...)
		for _, event := range events {
			if kind := event.GetEventType(); kind == enums.EVENT_TYPE_WORKFLOW_TASK_STARTED ||
				kind == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
				progress = append(progress, event.GetEventTime().AsTime())
			}
		}
	}
	slices.SortFunc(progress, time.Time.Compare)
	for _, wait := range waits {
		longest.wait = max(longest.wait, wait.to.Sub(wait.from))
		last := wait.from
		for _, moment := range progress {
			if moment.After(last) && moment.Before(wait.to) {
				longest.idle, last = max(longest.idle, moment.Sub(last)), moment
			}
		}
		longest.idle = max(longest.idle, wait.to.Sub(last))
	}
	return longest
}

// waitsIn returns a span for each task, from when it was first due to the start of the attempt that ended it.
// So an attempt that a killed worker held counts as waiting.
func waitsIn(events []*history.HistoryEvent) (waits []span) {
	var task span
	for _, event := range events {
		switch at := event.GetEventTime().AsTime(); event.GetEventType() {
		case enums.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED:
			task.from = cmp.Or(task.from, at)
		case enums.EVENT_TYPE_WORKFLOW_TASK_STARTED:
			task.to = at
		case enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED:
			waits, task = append(waits, task), span{}
		case enums.EVENT_TYPE_ACTIVITY_TASK_STARTED: // A history has only the last attempt at an activity.
			scheduled := events[event.GetActivityTaskStartedEventAttributes().GetScheduledEventId()-1]
			waits = append(waits, span{scheduled.GetEventTime().AsTime(), at})
		default:
		}
	}
	return waits
}

// runWith returns a history with one workflow task, which is due at second 0. Each attempt but the last times out.
func runWith(attemptsAt ...int64) (events []*history.HistoryEvent) {
	add := func(second int64, event *history.HistoryEvent) {
		event.EventId, event.EventTime = int64(len(events)+1), timestamppb.New(time.Unix(second, 0))
		events = append(events, event)
	}
	var now int64
	for _, start := range attemptsAt {
		add(now, &history.HistoryEvent{EventType: enums.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED})
		add(start, &history.HistoryEvent{EventType: enums.EVENT_TYPE_WORKFLOW_TASK_STARTED})
		now = start + 1
	}
	add(now, &history.HistoryEvent{EventType: enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED})
	return events
}

func TestDelaysTellAQueueFromAStall(t *testing.T) {
	queue := [][]*history.HistoryEvent{runWith(0), runWith(3), runWith(6), runWith(9)}
	assert.Equal(t, delays{wait: 9 * time.Second, idle: 2 * time.Second}, delaysOf(queue))
	stall := slices.Concat(queue, [][]*history.HistoryEvent{runWith(70)})
	assert.Equal(t, delays{wait: 70 * time.Second, idle: time.Minute}, delaysOf(stall))
	assert.Equal(t, 7*time.Second, delaysOf([][]*history.HistoryEvent{runWith(1, 7)}).wait)
}
