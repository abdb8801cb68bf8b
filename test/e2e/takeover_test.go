package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/stack"
)

func TestNothingIsChangedWhileTheTriggerAndAWorkerDisagree(t *testing.T) {
	e := withNamespaces(alone(t))
	e.Namespace("one")
	const spec = `additionalResources: {items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {a: %s}}]}`
	e.Set(e.owner, fmt.Sprintf(spec, "b"))
	e.awaitCounts(e.owner, 1, 1)

	outdated := stack.PawlProcess{Command: "worker", Env: []string{"VAULT_ADDR=", "PAWL_TENANT_LABEL=team"}}
	e.restartPawl(stack.PawlProcess{Command: "trigger"}, outdated)
	c := e.Cluster("c", noRepo)
	e.Set(e.owner, fmt.Sprintf(spec, "c"))
	e.awaitMessage(c, step.ReasonSettingsDiffer, "disagree about VAULT_ADDR, --tenant-label")
	e.await(e.owner, step.ReasonSettingsDiffer)
	assert.Empty(t, c.Status.Fingerprint)
	assert.Equal(t, map[string]string{"a": "b"}, e.Data("one", "kept"))

	require.NoError(t, env.Stop(outdated.Name()))
	require.NoError(t, env.StartPawl(e.Ctx, configured(stack.PawlProcess{Command: "worker"})))
	e.awaitReady(c, e.owner)
	e.RequireTokenInVault(c, 1)
	e.awaitData("one", "kept", map[string]string{"a": "c"})
}

func TestRunThatNoLongerReplaysGivesWayToANewRun(t *testing.T) {
	s := alone(t)
	c := s.Draft("c", noRepo)
	ref := object.Cluster.RefTo(c)
	s.restartPawl()
	other := worker.New(env.temporal, "pawl", worker.Options{})
	other.RegisterWorkflowWithOptions(
		func(ctx workflow.Context, _ run.Request) error { return workflow.Sleep(ctx, time.Hour) },
		workflow.RegisterOptions{Name: ref.Kind},
	)
	require.NoError(t, other.Start())
	options := temporalclient.StartWorkflowOptions{ID: ref.ID(), TaskQueue: "pawl"}
	broken, err := env.temporal.ExecuteWorkflow(s.Ctx, options, ref.Kind, run.Request{Object: ref})
	require.NoError(t, err)
	for events := env.temporal.GetWorkflowHistory(s.Ctx, ref.ID(), "", true, 0); events.HasNext(); {
		event, err := events.Next()
		require.NoError(t, err)
		if event.GetEventType() == enums.EVENT_TYPE_TIMER_STARTED {
			break
		}
	}
	other.Stop()

	s.revive()
	s.Create(c)
	s.awaitReady(c)
	require.ErrorContains(t, broken.Get(s.Ctx, nil), "TMPRL1100")
	assert.Contains(t, s.AwaitEvent(c, "RunFailed").Message, broken.GetRunID())

	// Every history that is left must replay.
	_, err = env.temporal.WorkflowService().
		DeleteWorkflowExecution(s.Ctx, &workflowservice.DeleteWorkflowExecutionRequest{
			Namespace:         "default",
			WorkflowExecution: &common.WorkflowExecution{WorkflowId: ref.ID(), RunId: broken.GetRunID()},
		})
	require.NoError(t, err)
	s.eventually(func(t *assert.CollectT) {
		listed, err := env.temporal.ListWorkflow(s.Ctx,
			&workflowservice.ListWorkflowExecutionsRequest{Query: "RunId = '" + broken.GetRunID() + "'"})
		require.NoError(t, err)
		require.Empty(t, listed.GetExecutions())
	})
}
