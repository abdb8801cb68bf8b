package steps

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"k8s.io/apimachinery/pkg/util/wait"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

// reconcile makes passes for an object until a real run would end, or until an outcome is enough for the test.
func (s *scene) reconcile(obj v1alpha1.Object, enough func(run.Outcome) bool) (outcome run.Outcome) {
	s.Helper()
	ref := s.ref(obj)
	err := wait.PollUntilContextTimeout(s.Ctx, glance, patience, true, func(context.Context) (bool, error) {
		if ref.Kind == object.Tenant.Name {
			s.pass(object.TenantReplication.RefTo(obj)) // The Tenant's own pass reports how this went.
		}
		outcome = s.pass(ref)
		require.NotEqual(s, "InternalError", outcome.Reason, outcome.Message)
		return !outcome.State.Unfinished() || enough(outcome), nil
	})
	require.NoError(s, err, "%s: %+v", ref, outcome)
	return outcome
}

// pass calls an object's steps once. The kind's own workflow chooses them, in the test environment of Temporal's SDK,
// so that no test keeps a copy of their order.
func (s *scene) pass(ref object.Ref) run.Outcome {
	s.Helper()
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.Default()))
	temporal := suite.NewTestWorkflowEnvironment().SetTestTimeout(patience).SetWorkerOptions(worker.Options{
		Interceptors:             []interceptor.WorkerInterceptor{&boundary{}},
		DeadlockDetectionTimeout: patience, // The default mistakes a busy machine for a deadlock.
	})
	s.activities.Register(temporal)
	for _, activities := range reflect.ValueOf(s.activities).Fields() {
		temporal.RegisterActivity(activities.Interface())
	}
	// A run that backs off ends there, since its simulated clock would make pass after pass without a pause.
	temporal.SetOnTimerScheduledListener(func(string, time.Duration) { temporal.SetContinueAsNewSuggested(true) })
	temporal.ExecuteWorkflow(ref.Kind, run.Request{Object: ref})

	answer, err := temporal.QueryWorkflow(run.QueryProgress)
	require.NoError(s, err)
	var progress run.Progress
	require.NoError(s, answer.Get(&progress))
	require.NotEmpty(s, progress.Outcome.State, "%s: %v", ref, temporal.GetWorkflowError())
	if progress.Outcome.Reason == run.ReasonSucceeded {
		require.NoError(s, temporal.GetWorkflowError(), "%s has succeeded, so its run must complete", ref)
	}
	return progress.Outcome
}

// boundary stands in for the worker's: it sends heartbeats and encodes failures. It also records each step.
type boundary struct {
	interceptor.WorkerInterceptorBase
}

type inbound = interceptor.ActivityInboundInterceptor

func (*boundary) InterceptActivity(_ context.Context, next inbound) inbound {
	return &boundedStep{interceptor.ActivityInboundInterceptorBase{Next: next}}
}

type boundedStep struct {
	interceptor.ActivityInboundInterceptorBase
}

func (b *boundedStep) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	if !activity.GetInfo(ctx).IsLocalActivity {
		running, stop := context.WithCancel(ctx)
		defer stop()
		go wait.UntilWithContext(running, func(context.Context) { activity.RecordHeartbeat(ctx) }, time.Second)
	}
	env.output.add(in.Args...)
	returned, err := b.Next.ExecuteActivity(ctx, in)
	result, _ := returned.(step.Result)
	// The test environment has already encoded the result of a local activity.
	if encoded, isEncoded := returned.(*common.Payloads); isEncoded {
		if err := converter.GetDefaultDataConverter().FromPayloads(encoded, &result); err != nil {
			return nil, err
		}
	}
	if _, err := recorded(result, err); err == nil {
		return returned, nil
	}
	failure, classified := errors.AsType[*step.Failure](err)
	if !classified {
		failure = step.Transient("InternalError", "%v", err)
	}
	result.Output = nil
	failure.Partial = result
	return nil, failure.Encode()
}
