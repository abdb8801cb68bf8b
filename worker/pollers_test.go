package worker

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/frontend"
	"pawl.dev/pawl/workflows/engine"
)

// pollFake starts a poller with Pawl's options, and returns its server. The workflow Quick ends at once. The activity
// Step is the given function, and the workflow Slow runs that as a local activity.
func pollFake(t *testing.T, do func(context.Context, *frontend.Server) error) *frontend.Server {
	t.Parallel()
	server, temporal := frontend.New(t)
	metrics := NewMetrics(nil)
	outer := &boundary{
		metrics: metrics, running: metrics.running.WithLabelValues("pawl"), stopping: t.Context(), slots: newSlots(20),
	}
	poller := worker.New(temporal, "pawl", pollerOptions(outer))
	poller.RegisterActivityWithOptions(func(ctx context.Context) (step.Result, error) {
		return step.Result{}, do(ctx, server)
	}, activity.RegisterOptions{Name: "Step"})
	poller.RegisterWorkflowWithOptions(func(workflow.Context) error { return nil },
		workflow.RegisterOptions{Name: "Quick"})
	poller.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Hour})
		return workflow.ExecuteLocalActivity(ctx, "Step").Get(ctx, nil)
	}, workflow.RegisterOptions{Name: "Slow"})
	poller.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		return workflow.NewContinueAsNewError(ctx, "Quick")
	}, workflow.RegisterOptions{Name: "Continued"})
	require.NoError(t, poller.Start())
	t.Cleanup(poller.Stop)
	return server
}

// next gives up before a long poll would expire.
func next[T any](t *testing.T, from chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(50 * time.Second):
		require.FailNow(t, "the worker has reported nothing")
	}
	return value
}

// untilHeartbeat is a step that lasts until the server has accepted a heartbeat.
func untilHeartbeat(ctx context.Context, server *frontend.Server) error {
	select {
	case <-server.Heartbeats:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestNewRunsAreTakenAfterAStickyPollReportsABacklog(t *testing.T) {
	server := pollFake(t, untilHeartbeat)
	forwarded := frontend.WorkflowTask("Quick", time.Minute)
	forwarded.BacklogCountHint = 50
	server.Sticky <- forwarded
	next(t, server.WorkflowTasksCompleted)

	for range 50 {
		server.Shared <- frontend.WorkflowTask("Quick", time.Minute)
		next(t, server.WorkflowTasksCompleted)
	}
}

func TestSlowLocalStepIsReportedLongBeforeItsTaskTimesOut(t *testing.T) {
	server := pollFake(t, untilHeartbeat)
	server.Shared <- frontend.WorkflowTask("Slow", time.Hour)
	assert.True(t, next(t, server.WorkflowTasksCompleted).GetForceCreateNewWorkflowTask())
}

func TestRunKeepsItsTaskTimeoutWhenItContinuesAsNew(t *testing.T) {
	server := pollFake(t, untilHeartbeat)
	server.Shared <- frontend.WorkflowTask("Continued", time.Hour)
	commands := next(t, server.WorkflowTasksCompleted).GetCommands()
	require.Len(t, commands, 1)
	continued := commands[0].GetContinueAsNewWorkflowExecutionCommandAttributes()
	assert.Equal(t, time.Hour, continued.GetWorkflowTaskTimeout().AsDuration())
}

func TestStepOutlastsAThrottledHeartbeat(t *testing.T) {
	server := pollFake(t, untilHeartbeat)
	server.Throttles <- 1100 * time.Millisecond
	server.Activities <- frontend.ActivityTask("Step", engine.HeartbeatTimeout)
	assert.Empty(t, next(t, server.ActivitiesEnded))
}

func TestStepThatThrottlingEndsSaysSo(t *testing.T) {
	server := pollFake(t, untilHeartbeat)
	server.Throttles <- time.Hour
	server.Activities <- frontend.ActivityTask("Step", engine.HeartbeatTimeout)
	assert.Contains(t, next(t, server.ActivitiesEnded), "Temporal is over its rate limit")
}
