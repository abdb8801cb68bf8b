package trigger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
)

const period, turn = 3 * time.Hour, 3 * time.Hour / turnsPerPeriod

// batches is a trigger's schedule on a simulated clock. It takes Temporal's place, and keeps the batches.
type batches struct {
	client.Client
	trigger *Trigger
	size    int
	now     time.Time

	down    bool
	endsAs  enums.WorkflowExecutionStatus
	latest  map[string]*client.WorkflowExecutionDescription
	started []run.Batch
}

func newBatches(size int) *batches {
	b := &batches{
		size: size, now: start, endsAs: enums.WORKFLOW_EXECUTION_STATUS_COMPLETED,
		latest: map[string]*client.WorkflowExecutionDescription{},
	}
	b.restart()
	return b
}

func memberNamed(name string, period time.Duration) member {
	return member{
		BatchObject: run.BatchObject{Ref: object.Cluster.Ref("", name)},
		period:      period, slot: slotOf(&metav1.ObjectMeta{UID: types.UID(name)}, max(period, 1)),
	}
}

func (b *batches) add(m member) { b.trigger.resyncs.set(m.Ref, m, b.now) }

func (b *batches) restart() {
	b.trigger = &Trigger{Options: Options{Temporal: b}, resyncs: resyncs{schedules: map[time.Duration]*schedule{}}}
	for i := range b.size {
		b.add(memberNamed(fmt.Sprint(i), period))
	}
}

func (b *batches) run(duration time.Duration) {
	for end := b.now.Add(duration); b.now.Before(end); b.now = b.now.Add(time.Second) {
		b.trigger.resyncs.startDue(b.now, func(due dueBatch) error {
			return b.trigger.ensureBatch(context.Background(), due)
		})
	}
}

// checks counts how often each object was in a batch.
func (b *batches) checks() map[string]int {
	counts := map[string]int{}
	for _, batch := range b.started {
		for _, obj := range batch.Objects {
			counts[obj.Name]++
		}
	}
	return counts
}

func (b *batches) requireEachChecked(t *testing.T, times int) {
	t.Helper()
	counts := slices.Sorted(maps.Values(b.checks()))
	require.Len(t, counts, b.size)
	require.Equal(t, []int{times}, slices.Compact(counts))
}

func (b *batches) DescribeWorkflow(_ context.Context, id, _ string) (*client.WorkflowExecutionDescription, error) {
	switch {
	case b.down:
		return nil, errors.New("Temporal is down")
	case b.latest[id] == nil:
		return nil, serviceerror.NewNotFound("no such workflow")
	}
	return b.latest[id], nil
}

func (b *batches) ExecuteWorkflow(
	_ context.Context, options client.StartWorkflowOptions, _ any, args ...any,
) (client.WorkflowRun, error) {
	due, err := converter.GetDefaultDataConverter().ToPayload(options.Memo[run.MemoDue])
	described := &client.WorkflowExecutionDescription{}
	described.Status, described.Memo = b.endsAs, &common.Memo{Fields: map[string]*common.Payload{run.MemoDue: due}}
	described.TaskQueueName = options.TaskQueue
	b.latest[options.ID], b.started = described, append(b.started, args[0].(run.Batch))
	return startedBatch{}, err
}

func (b *batches) TerminateWorkflow(_ context.Context, id, _, _ string, _ ...any) error {
	b.latest[id].Status = enums.WORKFLOW_EXECUTION_STATUS_TERMINATED
	return nil
}

type startedBatch struct{ client.WorkflowRun }

func (startedBatch) GetRunID() string { return "" }

func TestThousandObjectsTakeSixteenBatchesInEachPeriod(t *testing.T) {
	b := newBatches(1000)
	b.run(2 * period)
	b.requireEachChecked(t, 2)
	require.Len(t, b.started, 2*16)
	for _, batch := range b.started {
		assert.InDelta(t, 1000/16, len(batch.Objects), 25)
		assert.InDelta(t, turn, batch.Spread, float64(time.Second))
	}
}

func TestLargeTurnIsSharedOutAmongBatchesThatFollowEachOther(t *testing.T) {
	b := newBatches(20_000)
	b.run(time.Minute)
	require.Len(t, b.started, 3)
	var end time.Duration
	for _, batch := range b.started {
		assert.LessOrEqual(t, len(batch.Objects), largestBatch)
		assert.Equal(t, end, batch.Delay)
		end += batch.Spread
	}
	assert.InDelta(t, turn, end, float64(time.Second))
	assert.Contains(t, b.latest, "resync/3h0m0s/1-of-16/3")
}

func TestRestartsNeitherRepeatNorSkipABatch(t *testing.T) {
	b := newBatches(200)
	for range 2 * turnsPerPeriod {
		b.now = b.now.Add(time.Minute) // The trigger is down whenever a turn begins.
		for range 3 {
			b.restart()
			b.run((turn - time.Minute) / 3)
		}
	}
	b.requireEachChecked(t, 2)
}

func TestBatchesThatWereHeldUpAreMadeUpForOnce(t *testing.T) {
	b := newBatches(200)
	b.run(turn)
	b.down = true
	b.run(period - 2*turn)
	b.down = false
	b.run(turn)
	b.requireEachChecked(t, 1)

	b.now = b.now.Add(10 * period) // As in a pause.
	b.run(time.Minute)
	b.requireEachChecked(t, 2)
}

func TestBatchThatFailedOrIsLostStartsAgain(t *testing.T) {
	for ending, starts := range map[enums.WorkflowExecutionStatus]int{
		enums.WORKFLOW_EXECUTION_STATUS_FAILED: 2, enums.WORKFLOW_EXECUTION_STATUS_TERMINATED: 2,
		enums.WORKFLOW_EXECUTION_STATUS_CANCELED: 1, enums.WORKFLOW_EXECUTION_STATUS_RUNNING: 1,
	} {
		b := newBatches(200)
		b.endsAs = ending
		b.run(batchRecheck + batchRecheck/2)
		assert.Len(t, b.started, starts, ending)
		clear(b.latest)
		b.run(batchRecheck)
		assert.Len(t, b.started, starts+1, ending)
	}
}

func TestBatchesDoNotPileUpWithoutAWorker(t *testing.T) {
	b := newBatches(200)
	b.endsAs = enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	b.run(3 * period)
	assert.Len(t, b.started, turnsPerPeriod)
}

func TestBatchOnAnEarlierTaskQueueIsReplaced(t *testing.T) {
	b := newBatches(200)
	b.endsAs = enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	b.run(batchRecheck / 2)
	b.trigger.Settings.TaskQueue = "another"
	b.run(2 * batchRecheck)
	assert.Len(t, b.started, 2)
}

func TestEachObjectIsCheckedAtItsOwnPeriod(t *testing.T) {
	b := newBatches(0)
	young, left := memberNamed("young", time.Minute), memberNamed("left", time.Minute)
	young.firstAt = start.Add(5 * time.Minute)
	for _, m := range []member{
		young, left, memberNamed("never", 0), memberNamed("edited", time.Minute), memberNamed("edited", 5*time.Minute),
		memberNamed("quick", 3*time.Second),
	} {
		b.add(m)
	}
	b.trigger.resyncs.set(left.Ref, member{}, b.now)
	b.run(10 * time.Minute)
	assert.Equal(t, map[string]int{"young": 5, "edited": 2, "quick": 200}, b.checks())
}

func TestOnlyAReadyObjectIsLeftToABatch(t *testing.T) {
	var state objectState
	schedule := func(reason string) member {
		b := &v1alpha1.Bundle{}
		b.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: reason}}
		r := &Request{Ref: object.Bundle.Ref("", "b"), Object: b, Now: start}
		scheduleResync(r, &state, period)
		return r.member
	}
	for _, reason := range []string{"SecretNotFound", run.ReasonRepairRepeats} {
		assert.Equal(t, period, schedule(run.ReasonSucceeded).period)
		assert.Zero(t, state.resyncAt)
		assert.Zero(t, schedule(reason))
		assert.WithinRange(t, state.resyncAt, start.Add(period/2), start.Add(period+period/2), reason)
	}
}
