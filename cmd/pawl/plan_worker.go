package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"

	"pawl.dev/pawl/activities/engine/preview"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// workerGrace is how long a plan waits for a worker that has only just started.
const workerGrace = 3 * time.Second

// askWorker has the plan worked out where the settings, the credentials and the network's reach are those of a real run.
func (g *globals) askWorker(ctx context.Context, request plan.Request, s settings.Settings) (plan.Plan, error) {
	kubeClient, err := g.kubeClient()
	if err != nil {
		return plan.Plan{}, err
	}
	key, err := preview.Key(ctx, kubeClient, s.SystemNamespace)
	if err != nil {
		return plan.Plan{}, fmt.Errorf("a plan needs the key that seals it: %w", err)
	}
	sealed, err := key.SealRequest(request)
	if err != nil {
		return plan.Plan{}, fail(exitUsage, "the request cannot be sent: %w", err)
	}
	temporal, err := g.connectTemporal(ctx)
	if err != nil {
		return plan.Plan{}, err
	}
	defer temporal.Close()
	answer, err := temporal.runPlan(ctx, sealed, s.TaskQueue)
	if err != nil {
		return plan.Plan{}, err
	}
	return key.OpenAnswer(answer, sealed)
}

func (t temporalClient) runPlan(ctx context.Context, sealed []byte, taskQueue string) (answer []byte, err error) {
	// The run ends by itself, should this process be killed.
	options := client.StartWorkflowOptions{ID: "plan/" + strings.ToLower(rand.Text()), TaskQueue: taskQueue, WorkflowExecutionTimeout: time.Hour}
	if deadline, ok := ctx.Deadline(); ok {
		options.WorkflowExecutionTimeout = time.Until(deadline) + temporalTimeout
	}
	started, err := t.ExecuteWorkflow(ctx, options, plan.Workflow, sealed)
	if err != nil {
		return nil, t.explain(err)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	errNoWorker := fmt.Errorf("no worker polls the task queue %q, and a worker makes the plan: start `pawl run`, or set --task-queue", taskQueue)
	defer time.AfterFunc(workerGrace, func() {
		if queue, err := t.DescribeTaskQueue(ctx, taskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW); err == nil && len(queue.GetPollers()) == 0 {
			giveUp(errNoWorker)
		}
	}).Stop()
	err = started.Get(ctx, &answer)
	if _, failed := errors.AsType[*sdk.WorkflowExecutionError](err); failed {
		return nil, step.Decode(err)
	}
	if err == nil || ctx.Err() == nil {
		return answer, t.explain(err)
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), temporalTimeout)
	defer cancel()
	_ = t.TerminateWorkflow(ending, started.GetID(), "", "nobody waits for the plan") // Otherwise its timeout ends it.
	return nil, context.Cause(ctx)
}
