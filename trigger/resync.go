package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
)

const (
	// A resync period has this many turns, unless they would be shorter than shortestTurn.
	turnsPerPeriod, shortestTurn = 16, time.Second
	// largestBatch keeps a history small, even if every object needs a run.
	largestBatch = 500

	// While a turn lasts, its batches are looked at this often. That replaces one that has failed or is lost.
	batchRecheck, batchRetry = time.Minute, 5 * time.Second
	// A new schedule waits until objects have stopped joining, as they do when the trigger starts.
	joinQuiet, longestJoin = time.Second, time.Minute
)

// member is a Ready object, whose resync is a check in a batch.
type member struct {
	run.BatchObject
	period time.Duration
	// slot is from slotOf. Before firstAt the object is too new for a resync.
	slot    time.Duration
	firstAt time.Time
}

// schedule has the members with one resync period. Turns are fixed on the clock and counted from 1970, and a member is
// checked in the turn that has its slot. So nothing has to be stored, and a restart moves no check.
type schedule struct {
	period  time.Duration
	members map[object.Ref]member

	opened, joined time.Time
	// next is the first turn whose batches have not been started, and lookAt when to look at Temporal again.
	next   int64
	lookAt time.Time
}

func (s *schedule) turns() int64 { return max(min(turnsPerPeriod, int64(s.period/shortestTurn)), 1) }

func (s *schedule) turnLength() time.Duration { return s.period / time.Duration(s.turns()) }

func (s *schedule) turnAt(now time.Time) int64 { return now.UnixNano() / int64(s.turnLength()) }

func (s *schedule) startOf(turn int64) time.Time {
	return time.Unix(0, turn*int64(s.turnLength())).UTC()
}

// dueBatch is a batch and its workflow. Each turn of a period has its own IDs, so that batches cannot pile up.
type dueBatch struct {
	run.Batch
	id  string
	due time.Time
}

// batchesOf shares out a turn among the batches of its members.
func (s *schedule) batchesOf(turn int64) (batches []dueBatch) {
	due, place := s.startOf(turn), turn%s.turns()
	var members []member
	for _, m := range s.members {
		if min(int64(m.slot/s.turnLength()), s.turns()-1) == place && !due.Before(m.firstAt) {
			members = append(members, m)
		}
	}
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.slot, b.slot), cmp.Compare(a.Kind, b.Kind))
	})
	each := s.turnLength() / time.Duration(max(len(members), 1))
	for part := range slices.Chunk(members, largestBatch) {
		b := dueBatch{id: fmt.Sprintf("resync/%s/%d-of-%d", s.period, place+1, s.turns()), due: due}
		if len(batches) > 0 {
			b.id += fmt.Sprint("/", len(batches)+1)
		}
		b.Delay, b.Spread = each*time.Duration(len(batches)*largestBatch), each*time.Duration(len(part))
		for _, m := range part {
			b.Objects = append(b.Objects, m.BatchObject)
		}
		batches = append(batches, b)
	}
	return batches
}

// dueAt returns the batches that should have been started by now. Those are the present turn's, and those of the turns
// that a pause or an outage of Temporal has held up.
func (s *schedule) dueAt(now time.Time) (batches []dueBatch, isTime bool) {
	if now.Before(s.lookAt) || now.Before(earlier(s.joined.Add(joinQuiet), s.opened.Add(longestJoin))) {
		return nil, false
	}
	present := s.turnAt(now)
	for turn := max(min(s.next, present), present-s.turns()+1); turn <= present; turn++ {
		batches = append(batches, s.batchesOf(turn)...)
	}
	return batches, true
}

// resyncs has a schedule for each resync period that a Ready object has.
type resyncs struct {
	mu        sync.Mutex
	schedules map[time.Duration]*schedule
}

// set puts an object in the schedule of its period, or with the zero member in none.
func (r *resyncs) set(ref object.Ref, m member, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for period, s := range r.schedules {
		if period != m.period {
			delete(s.members, ref)
		}
	}
	if m.period <= 0 {
		return
	}
	s := r.schedules[m.period]
	if s == nil {
		s = &schedule{period: m.period, members: map[object.Ref]member{}, opened: now}
		s.next, r.schedules[m.period] = s.turnAt(now), s
	}
	if _, known := s.members[ref]; !known {
		s.joined = now
	}
	s.members[ref] = m
}

// startDue calls ensure for each batch that is due. If that fails, it tries again soon.
func (r *resyncs) startDue(now time.Time, ensure func(dueBatch) error) {
	r.mu.Lock()
	maps.DeleteFunc(r.schedules, func(_ time.Duration, s *schedule) bool { return len(s.members) == 0 })
	due := map[*schedule][]dueBatch{}
	for _, s := range r.schedules {
		if batches, isTime := s.dueAt(now); isTime {
			due[s] = batches
		}
	}
	r.mu.Unlock()
	// Only this goroutine uses next and lookAt once a schedule is listed.
	for s, batches := range due {
		if slices.ContainsFunc(batches, func(b dueBatch) bool { return ensure(b) != nil }) {
			s.lookAt = now.Add(batchRetry)
			continue
		}
		s.next = s.turnAt(now) + 1
		s.lookAt = earlier(s.startOf(s.next), now.Add(batchRecheck))
	}
}

// startResyncs starts the batches that are due, unless Pawl is paused.
func (t *Trigger) startResyncs(ctx context.Context) {
	if t.Paused() {
		return
	}
	t.resyncs.startDue(time.Now(), func(b dueBatch) error {
		err := t.ensureBatch(ctx, b)
		if err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "Cannot start a resync, and will keep trying",
				"batch", b.id, "error", t.ExplainTemporal(err))
		}
		return err
	})
}

// ensureBatch asks Temporal what has become of a batch, so a restart or a second trigger repeats none.
func (t *Trigger) ensureBatch(ctx context.Context, b dueBatch) error {
	ctx, cancel := context.WithTimeout(ctx, ReconcileTimeout)
	defer cancel()
	latest, err := t.Temporal.DescribeWorkflow(ctx, b.id, "")
	switch _, missing := errors.AsType[*serviceerror.NotFound](err); {
	case missing:
	case err != nil:
		return err
	case isAbandoned(latest, t.Settings.TaskQueue):
		const why = "Pawl has moved to another task queue"
		if err := t.Temporal.TerminateWorkflow(ctx, b.id, latest.WorkflowExecution.RunID, why); err != nil {
			return err
		}
	case covers(latest, b.due):
		return nil
	}
	b.Settings, b.TaskTimeout = t.settingsDigest, workflowTaskTimeout
	started, err := t.Temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: b.id, TaskQueue: t.Settings.TaskQueue, WorkflowTaskTimeout: workflowTaskTimeout,
		StaticSummary: fmt.Sprintf("Check objects for drift: %d in all", len(b.Objects)),
		Memo:          map[string]any{run.MemoDue: b.due},
	}, run.ResyncWorkflow, b.Batch)
	if err == nil {
		slog.InfoContext(ctx, "Started a resync", "batch", b.id, "run", started.GetRunID(), "objects", len(b.Objects))
	}
	return err
}

// isAbandoned reports whether a batch is open on a task queue that Pawl has left, where it would never end.
func isAbandoned(latest *client.WorkflowExecutionDescription, taskQueue string) bool {
	return latest.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING && latest.TaskQueueName != taskQueue
}

// covers reports whether a batch's latest workflow is still at work, or has dealt with the turn that began at due.
func covers(latest *client.WorkflowExecutionDescription, due time.Time) bool {
	switch latest.Status {
	case enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
		return true
	case enums.WORKFLOW_EXECUTION_STATUS_COMPLETED, enums.WORKFLOW_EXECUTION_STATUS_CANCELED:
		var was time.Time
		err := converter.GetDefaultDataConverter().FromPayload(latest.Memo.GetFields()[run.MemoDue], &was)
		return err == nil && !was.Before(due)
	default:
		return false
	}
}
