package bench

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/stack"
)

// BenchmarkActions counts what Temporal Cloud would bill for one new Cluster, and for its Tenant's run that follows.
func BenchmarkActions(b *testing.B) {
	e := start(b, (*stack.Stack).AuditReads)
	e.createTenant(b, tenant)
	require.NoError(b, e.StartPawl(b.Context(), stack.PawlProcess{}))
	e.createAndAwait(b, []string{"warm"}, withRepo(stack.GiteaSecret))
	e.awaitSilence(b)

	sorts := map[string]func(string) *v1alpha1.Cluster{"no-repo": newCluster, "repo": withRepo(stack.GiteaSecret)}
	own, all, before := map[string][]float64{}, map[string][]float64{}, e.actionsSoFar(b)
	for round := range roundsOr(3) {
		for _, sort := range slices.Sorted(maps.Keys(sorts)) {
			e.createAndAwait(b, []string{fmt.Sprint(sort, round)}, sorts[sort])
			e.awaitSilence(b)
			after := e.actionsSoFar(b)
			var lines []string
			var ofCluster, total int
			for _, what := range slices.Sorted(maps.Keys(after)) {
				count := after[what] - before[what]
				if count > 0 {
					lines, total = append(lines, fmt.Sprintf("%3d %s", count, what)), total+count
				}
				if !strings.HasPrefix(what, "Tenant") {
					ofCluster += count
				}
			}
			b.Logf("round %d: %s:\n%s", round+1, sort, strings.Join(lines, "\n"))
			own[sort], all[sort] = append(own[sort], float64(ofCluster)), append(all[sort], float64(total))
			before = after
		}
	}
	b.ReportMetric(0, "ns/op")
	for sort := range sorts {
		b.ReportMetric(median(own[sort]), "actions/"+sort)
		b.ReportMetric(median(all[sort]), "actions/"+sort+"-and-tenant")
	}
}

var temporalMetrics = regexp.MustCompile(`(http://\S+)/metrics`)

// actionsSoFar counts the actions of all runs, by the type of the workflow and the sort of action.
func (e *environment) actionsSoFar(b *testing.B) map[string]int {
	temporal, err := e.DialTemporal(b.Context())
	require.NoError(b, err)
	defer temporal.Close()
	listed, err := temporal.ListWorkflow(b.Context(), &workflowservice.ListWorkflowExecutionsRequest{})
	require.NoError(b, err)
	require.Empty(b, listed.GetNextPageToken())
	counts := map[string]int{}
	for _, run := range listed.GetExecutions() {
		history := e.history(b, run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId())
		for sort, count := range actionsIn(history) {
			counts[run.GetType().GetName()+": "+sort] += count
		}
	}

	// These are in no history. The dev server prints where its metrics are.
	log, err := os.ReadFile(e.LogFile(stack.Temporal))
	require.NoError(b, err)
	address := temporalMetrics.FindSubmatch(log)
	require.NotNil(b, address)
	metrics := metricsAt(b, string(address[1]))
	requests := func(operation string) int {
		return int(sumOf(b, metrics, `service_requests\{.*operation="`+operation+`".*service_name="frontend".*\}`))
	}
	require.Positive(b, requests("SignalWithStartWorkflowExecution"), "the server's metrics have other names now")
	counts["heartbeats"], counts["queries"] = requests("RecordActivityTaskHeartbeat"), requests("QueryWorkflow")
	return counts
}

// actionsIn follows https://docs.temporal.io/cloud/actions, for the events that the run of an object can have.
func actionsIn(history []*historypb.HistoryEvent) map[string]int {
	counts, tasksWithMarkers := map[string]int{}, map[int64]bool{}
	for i, event := range history {
		switch event.GetEventType() {
		case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED:
			counts["starts"]++
		case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED:
			if i > 1 { // The signal of a SignalWithStart is one action with the start.
				counts["signals"]++
			}
		case enumspb.EVENT_TYPE_TIMER_STARTED:
			counts["timers"]++
		case enumspb.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES:
			counts["upserts"]++
		case enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
			counts["activities"]++
		case enumspb.EVENT_TYPE_ACTIVITY_TASK_STARTED:
			counts["retries"] += int(event.GetActivityTaskStartedEventAttributes().GetAttempt()) - 1
		case enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED:
			metering := event.GetWorkflowTaskCompletedEventAttributes().GetMeteringMetadata()
			counts["retries"] += int(metering.GetNonfirstLocalActivityExecutionAttempts())
		case enumspb.EVENT_TYPE_MARKER_RECORDED:
			tasksWithMarkers[event.GetMarkerRecordedEventAttributes().GetWorkflowTaskCompletedEventId()] = true
		}
	}
	counts["workflow tasks with local activities"] = len(tasksWithMarkers)
	return counts
}

// history returns that of a workflow's latest run if runID is empty.
func (e *environment) history(b *testing.B, workflowID, runID string) (events []*historypb.HistoryEvent) {
	temporal, err := e.DialTemporal(b.Context())
	require.NoError(b, err)
	defer temporal.Close()
	all := enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT
	for pages := temporal.GetWorkflowHistory(b.Context(), workflowID, runID, false, all); pages.HasNext(); {
		event, err := pages.Next()
		require.NoError(b, err)
		events = append(events, event)
	}
	return events
}
