package main

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/types/known/timestamppb"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
)

const recordedHistories = "../../workflows/testdata/histories/"

func TestHistoryShowsRunsThatNameNoEdits(t *testing.T) {
	var runs []pastRun
	for _, name := range []string{
		"001/automationrun-approved", "001/cluster-retried-and-cancelled", "001/cluster-stalled", "005/cluster-resynced",
		"005/cluster-archived",
	} {
		recorded, err := readHistory(recordedHistories + name + ".json")
		require.NoError(t, err)
		runs = append(
			runs,
			pastRun{runSummary{WorkflowID: name, RunID: "id", Status: "Closed"}, "", eventsOf(recorded)},
		)
	}
	assertGolden(t, "testdata/history.golden", historyText(runs))

	all, err := filepath.Glob(recordedHistories + "*/*.json")
	require.NoError(t, err)
	for _, file := range all {
		recorded, err := readHistory(file)
		require.NoError(t, err)
		events := eventsOf(recorded)
		require.NotEmpty(t, events, file)
		assert.Equal(t, eventEnd, events[len(events)-1].Type, file)
	}
}

func TestHistoryMarksTheGapOfARecordedRun(t *testing.T) {
	for name, gaps := range map[string]int{"002/cluster-token-expired": 1, "001/cluster-stalled": 0} {
		recorded, err := readHistory(recordedHistories + name + ".json")
		require.NoError(t, err)
		shown := historyText([]pastRun{{Events: eventsOf(recorded)}})
		assert.Equal(t, gaps, strings.Count(shown, "repeated some steps after an interruption"), shown)
	}
}

func TestHistoryMarksEachPlaceWhereStepsWereRepeated(t *testing.T) {
	input, err := converter.GetDefaultDataConverter().ToPayloads(run.Wake{Reason: "the spec changed"})
	require.NoError(t, err)
	woken := &history.HistoryEvent{Attributes: &history.HistoryEvent_WorkflowExecutionSignaledEventAttributes{
		WorkflowExecutionSignaledEventAttributes: &history.WorkflowExecutionSignaledEventAttributes{Input: input},
	}}
	failed := &history.HistoryEvent{Attributes: &history.HistoryEvent_WorkflowTaskFailedEventAttributes{
		WorkflowTaskFailedEventAttributes: &history.WorkflowTaskFailedEventAttributes{StartedEventId: 3},
	}}
	timedOut := func(started int64) *history.HistoryEvent {
		return &history.HistoryEvent{Attributes: &history.HistoryEvent_WorkflowTaskTimedOutEventAttributes{
			WorkflowTaskTimedOutEventAttributes: &history.WorkflowTaskTimedOutEventAttributes{StartedEventId: started},
		}}
	}
	for story, c := range map[string]struct {
		recorded []*history.HistoryEvent
		want     []string
	}{
		"a worker is killed in a task":    {[]*history.HistoryEvent{woken, timedOut(3)}, []string{"Wake", "Gap"}},
		"no worker has taken the task":    {[]*history.HistoryEvent{woken, timedOut(0)}, []string{"Wake"}},
		"one task is interrupted twice":   {[]*history.HistoryEvent{failed, timedOut(6)}, []string{"Gap"}},
		"a later pass is interrupted too": {[]*history.HistoryEvent{failed, woken, timedOut(9)}, []string{"Gap", "Wake", "Gap"}},
	} {
		var types []string
		for _, event := range eventsOf(&history.History{Events: c.recorded}) {
			types = append(types, event.Type)
		}
		assert.Equal(t, c.want, types, story)
	}
}

func TestHistorySaysNoMoreOfAnEditThanIsKnown(t *testing.T) {
	at, c := time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC), object.Cluster.Ref("", "c")
	seen := run.Edit{
		At: at, Object: c, Action: run.Changed, Generation: 2, Managers: []string{"evil\x1b[2J\n\tname"},
		Fields: []string{"spec.a", "spec.b"}, Removed: []string{"spec.c"}, MoreFields: 3,
	}
	missed := func(generation int64) run.Edit {
		return run.Edit{
			Object:     c,
			Action:     run.Changed,
			Generation: generation,
			Missed:     true,
			Managers:   []string{"helm"},
		}
	}
	recorded := &history.History{}
	for _, wake := range []run.Wake{
		{Reason: "the spec changed", Edits: []run.Edit{seen}},
		{Edits: []run.Edit{seen, missed(2)}},
		{Reason: "its host answers", RetryOnly: true},
		{Edits: []run.Edit{missed(4)}},
		{Edits: []run.Edit{{At: at, Object: c, Action: run.Changed, Managers: []string{"", "a"}, Fields: []string{"spec.a"}}}},
		{Edits: []run.Edit{{At: at, Object: c, Action: run.Deleted}, missed(2)}},
	} {
		input, err := converter.GetDefaultDataConverter().ToPayloads(wake)
		require.NoError(t, err)
		recorded.Events = append(recorded.Events, &history.HistoryEvent{
			EventTime: timestamppb.New(at.Add(time.Minute)),
			Attributes: &history.HistoryEvent_WorkflowExecutionSignaledEventAttributes{
				WorkflowExecutionSignaledEventAttributes: &history.WorkflowExecutionSignaledEventAttributes{
					Input: input,
				},
			},
		})
	}
	runs := []pastRun{{runSummary{WorkflowID: "cluster/c", RunID: "id", Status: "Running"}, "", eventsOf(recorded)}}
	dropRepeatedEdits(runs)
	assert.Equal(t, strings.TrimPrefix(`
cluster/c: Running, run id
  2027-01-04 09:00:00Z   evil [2J name   changed Cluster c: set spec.a, spec.b; removed spec.c; and 3 more
  2027-01-04 09:01:00Z   Pawl            woken because the spec changed
  2027-01-04 09:01:00Z   (unknown)       changed Cluster c while Pawl was not watching. Among those who wrote to it meanwhile: helm
  2027-01-04 09:00:00Z   (unknown)       changed Cluster c: set spec.a. These are several edits, by unknown, a
  2027-01-04 09:00:00Z   (unknown)       deleted Cluster c
  2027-01-04 09:01:00Z   (unknown)       changed Cluster c while Pawl was not watching. Among those who wrote to it meanwhile: helm
`, "\n"), historyText(runs))
}
