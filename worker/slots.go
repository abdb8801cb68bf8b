package worker

import (
	"context"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"pawl.dev/pawl/internal/core/limiter"
)

const (
	// Local activities run within a workflow task, so this bounds the load on the API server,
	// and keeps each task of a burst well inside its timeout.
	workflowTaskSlots = 16
	// The workflow tasks bound the local activities, so this is never reached.
	localActivitySlots = 20_000
)

// slots are those of one task queue. A step that is stuck in a call to Kubernetes lends its slot to other steps.
type slots struct{ workflowTasks, activities *limiter.Slots }

func newSlots(maxSteps int) slots {
	return slots{workflowTasks: limiter.NewSlots(workflowTaskSlots), activities: limiter.NewSlots(maxSteps)}
}

// occupy tells a step's caller which slot it runs in. The local activities of a run share their workflow task's slot.
func (s slots) occupy(caller *limiter.Caller, info activity.Info) {
	if info.IsLocalActivity {
		caller.Hold(s.workflowTasks, info.WorkflowExecution.RunID)
	} else {
		caller.Hold(s.activities, caller)
	}
}

func (s slots) tuner() worker.WorkerTuner {
	unused := supplier{limiter.NewSlots(1)}
	tuner, _ := worker.NewCompositeTuner(worker.CompositeTunerOptions{ // It only stores its arguments.
		WorkflowSlotSupplier: supplier{s.workflowTasks}, ActivitySlotSupplier: supplier{s.activities},
		LocalActivitySlotSupplier: supplier{limiter.NewSlots(localActivitySlots)},
		NexusSlotSupplier:         unused, SessionActivitySlotSupplier: unused,
	})
	return tuner
}

// supplier is the SDK's view of the slots.
type supplier struct{ slots *limiter.Slots }

func (s supplier) ReserveSlot(ctx context.Context, _ worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	if err := s.slots.Acquire(ctx); err != nil {
		return nil, err
	}
	return &worker.SlotPermit{}, nil
}

func (s supplier) TryReserveSlot(worker.SlotReservationInfo) *worker.SlotPermit {
	if !s.slots.TryAcquire() {
		return nil
	}
	return &worker.SlotPermit{}
}

func (s supplier) MarkSlotUsed(worker.SlotMarkUsedInfo) {}

func (s supplier) ReleaseSlot(worker.SlotReleaseInfo) { s.slots.Release() }

// MaxSlots returns 0, which stands for a number that varies.
func (s supplier) MaxSlots() int { return 0 }
