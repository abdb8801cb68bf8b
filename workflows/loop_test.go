package workflows

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

func TestStepsRunInOrderAndTheirResultsAreReported(t *testing.T) {
	s := newScript(t)
	s.answers["EnsureRepo"] = func() (step.Result, *step.Failure) {
		result := step.Changed(step.Create, "repo org/c", "")
		result.Status = repoURL()
		return result, nil
	}
	s.wakeAt(0, "f1", nil)
	progress := s.mustRun()

	s.requireOrder("BeginPass", "AwaitClusterTenant", "EnsureAccount", "GrantAccess", "AwaitToken", "StoreClusterToken")
	s.requireOrder("AwaitClusterTenant", "EnsureRepo")
	s.requireOrder("AwaitClusterTenant", "SyncClusterBootstrapToken")
	report := s.lastReport()
	assert.Equal(t, run.Outcome{State: run.Ready, Reason: "Succeeded", Message: "Up to date"}, report.Outcome)
	assert.Equal(t, "f1", report.Wake.Fingerprint)
	assert.Equal(t, repoURL(), report.Fields)
	assert.Equal(t, []string{"created repo org/c"}, lineOf(progress, "Create repo org/c").Changes)
}

func TestNudgeLetsAPassFinishAndThenMakesAnother(t *testing.T) {
	s := newScript(t)
	s.OnActivity("EnsureRepo", mock.Anything, mock.Anything).
		After(time.Minute).
		Return(step.Changed(step.Create, "repo", ""), nil)
	s.RegisterDelayedCallback(func() { s.SignalWorkflow(run.SignalNudge, run.Wake{Reason: "a recount"}) },
		time.Minute/2)
	assert.Equal(t, "a recount", s.mustRun().Reason)
	assert.Equal(t, []time.Duration{0, time.Minute}, s.passes)
}

// awaitsCancellation does for an activity's WaitForCancellation what the server does, and the test environment omits.
type awaitsCancellation struct {
	interceptor.WorkerInterceptorBase
	interceptor.WorkflowOutboundInterceptorBase
	// cancelled is set once the workflow has asked to cancel an activity under way.
	cancelled bool
}

type awaitingWorkflow struct {
	interceptor.WorkflowInboundInterceptorBase
	outbound *awaitsCancellation
}

func (a *awaitsCancellation) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	return &awaitingWorkflow{interceptor.WorkflowInboundInterceptorBase{Next: next}, a}
}

func (w *awaitingWorkflow) Init(next interceptor.WorkflowOutboundInterceptor) error {
	w.outbound.Next = next
	return w.Next.Init(w.outbound)
}

func (a *awaitsCancellation) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	if !workflow.GetActivityOptions(ctx).WaitForCancellation {
		return a.Next.ExecuteActivity(ctx, name, args...)
	}
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	answer := a.Next.ExecuteActivity(lasting, name, args...)
	workflow.Go(lasting, func(lasting workflow.Context) {
		_ = workflow.Await(lasting, func() bool { return answer.IsReady() || ctx.Err() != nil })
		a.cancelled = a.cancelled || !answer.IsReady()
	})
	return answer
}

func TestChangesOfAnInterruptedStepAreReported(t *testing.T) {
	s, server := newScript(t), &awaitsCancellation{}
	s.SetWorkerOptions(
		worker.Options{DeadlockDetectionTimeout: time.Minute, Interceptors: []interceptor.WorkerInterceptor{server}})
	// That is what the worker's boundary returns. The next pass finds the repo, and changes nothing.
	interrupted := temporal.NewCanceledError(step.Changed(step.Create, "repo org/c", ""))
	s.OnActivity("EnsureRepo", mock.Anything, mock.Anything).After(time.Minute).
		Return(step.Result{}, interrupted).Once()
	s.OnActivity("EnsureRepo", mock.Anything, mock.Anything).Return(step.Result{}, nil)
	s.wakeAt(time.Minute/2, "f2", nil)
	progress := s.mustRun()

	assert.True(t, server.cancelled)
	assert.Equal(t, []time.Duration{0, time.Minute}, s.passes, "the next pass waits for the step")
	assert.Equal(t, []string{"created repo org/c"}, lineOf(progress, "Create repo org/c").Changes)
	report := s.lastReport()
	event, worthIt := status.EventFor(v1alpha1.RunStatus{}, status.Apply(v1alpha1.RunStatus{}, report, s.Now()),
		report.Outcome)
	assert.True(t, worthIt)
	assert.Equal(t, "Up to date: created repo org/c", event.Message)
}

func TestNoRepoAndNoVaultMeanNoSuchSteps(t *testing.T) {
	s := newScript(t)
	s.outline.Repo, s.outline.VaultPath = "", ""
	progress := s.mustRun()
	assert.Zero(t, s.count("EnsureRepo")+s.count("StoreClusterToken"))
	assert.Equal(t, run.StepSkipped, lineOf(progress, "Store the token in Vault").State)
	assert.Contains(t, s.lastReport().Outcome.Message, "no Vault is configured")
}

func TestPermanentFailureStallsWithoutRetryAndStopsNoOtherBranch(t *testing.T) {
	s := newScript(t)
	s.failUntil("EnsureRepo", time.Hour, step.Permanent("Conflict", "not ours"))
	_, err := s.run()

	var failed *temporal.ApplicationError
	require.ErrorAs(t, err, &failed)
	assert.Equal(t, "Conflict", failed.Type())
	assert.Equal(t, run.Outcome{State: run.Stalled, Reason: "Conflict", Message: "Create repo org/c: not ours"},
		s.lastReport().Outcome)
	assert.Equal(t, 1, s.count("EnsureRepo"))
	assert.Equal(t, 1, s.count("StoreClusterToken"))
}

func TestTransientFailureBacksOffAndRecovers(t *testing.T) {
	s := newScript(t)
	s.failUntil("StoreClusterToken", 2*time.Hour, step.Transient("VaultUnavailable", "sealed"))
	progress := s.mustRun()

	assert.Equal(t, run.Retrying, s.reports[0].Outcome.State)
	assert.Equal(t, run.Ready, s.lastReport().Outcome.State)
	assert.Less(t, s.passes[1], 5*time.Second)
	assert.Less(t, len(s.passes), 60)
	assert.Less(t, s.passes[len(s.passes)-1], 2*time.Hour+5*time.Minute+time.Minute)
	line := lineOf(progress, "Store the token in Vault at kv/t/c/steward")
	assert.Equal(t, run.StepDone, line.State)
	assert.Equal(t, "sealed", line.LastError)
}

func TestRunGoesOnWhileAnyStepCanStillSucceed(t *testing.T) {
	s := newScript(t)
	s.failUntil("EnsureRepo", time.Hour, step.Permanent("Conflict", "not ours"))
	s.failUntil("StoreClusterToken", time.Minute, step.Transient("VaultUnavailable", "sealed"))
	_, err := s.run()

	require.Error(t, err)
	assert.Equal(t, run.Outcome{
		State:   run.Retrying,
		Reason:  "VaultUnavailable",
		Message: "Store the token in Vault at kv/t/c/steward: sealed. Create repo org/c: not ours",
	}, s.reports[0].Outcome)
	assert.Equal(t, run.Stalled, s.lastReport().Outcome.State)
}

func TestRetryAfterIsObeyed(t *testing.T) {
	s := newScript(t)
	limited := step.Transient("GitHostRateLimited", "slow down")
	limited.RetryAfter = 20 * time.Minute
	s.failUntil("EnsureRepo", time.Minute, limited)
	s.mustRun()
	assert.Equal(t, 2, s.count("EnsureRepo"))
	assert.GreaterOrEqual(t, s.passes[1], 20*time.Minute)
}

func (s *script) waitForTenant() (arrive func()) {
	s.answers["AwaitClusterTenant"] = func() (step.Result, *step.Failure) {
		return step.Result{Waiting: &step.Wait{Reason: "WaitingForTenant", Message: "absent"}}, nil
	}
	return func() { delete(s.answers, "AwaitClusterTenant") }
}

func TestSignalEndsAWait(t *testing.T) {
	s := newScript(t)
	s.wakeAt(7*time.Second, "f2", s.waitForTenant())
	s.mustRun()
	assert.Equal(t, run.Waiting, s.reports[0].Outcome.State)
	require.Len(t, s.passes, 2)
	assert.Less(t, s.passes[1], 30*time.Second)
	assert.Equal(t, "f2", s.lastReport().Wake.Fingerprint)
	assert.Equal(t, 1, s.count("EnsureRepo"))
}

func TestTimerEndsAWaitWhoseSignalIsLost(t *testing.T) {
	s := newScript(t)
	s.RegisterDelayedCallback(s.waitForTenant(), 7*time.Second)
	s.mustRun()
	assert.Len(t, s.passes, 2)
}

func TestSignalDuringTheLastStepIsNotLost(t *testing.T) {
	for _, failure := range []*step.Failure{nil, step.Permanent("Conflict", "not ours")} {
		s := newScript(t)
		s.answers["EnsureRepo"] = func() (step.Result, *step.Failure) { return step.Result{}, failure }
		s.answers["ReportStatus"] = func() (step.Result, *step.Failure) {
			if len(s.reports) == 1 {
				for i := range 3 {
					s.SignalWorkflow(run.SignalWake, run.Wake{Fingerprint: fmt.Sprint("late", i)})
				}
			}
			return step.Result{}, nil
		}
		_, err := s.run()
		assert.Equal(t, failure != nil, err != nil)
		assert.Len(t, s.passes, 2, "three signals make one more pass")
		assert.Equal(t, "late2", s.lastReport().Wake.Fingerprint)
	}
}

func TestStepThatFindsANewerObjectRestartsThePass(t *testing.T) {
	s := newScript(t)
	s.answers["GrantAccess"] = func() (step.Result, *step.Failure) {
		delete(s.answers, "GrantAccess")
		s.snapshot.Target.Generation = 2
		return step.Result{}, step.Superseded()
	}
	s.mustRun()
	require.Len(t, s.reports, 1)
	assert.EqualValues(t, 2, s.reports[0].Target.Generation)
	assert.Equal(t, 1, s.count("AwaitToken"))
}

func TestDeletionInterruptsRetriesAndTearsDownInReverse(t *testing.T) {
	s := newScript(t)
	s.failUntil("EnsureRepo", time.Hour, step.Transient("GitHostUnavailable", "down"))
	s.wakeAt(20*time.Minute, "deleted", func() {
		s.snapshot.Deleting = true
		s.outline.RepoPolicy, s.outline.VaultPolicy = v1alpha1.DeletionPolicyRetain, v1alpha1.DeletionPolicyArchive
	})
	progress := s.mustRun()

	assert.Equal(t, run.Gone, progress.Outcome.State)
	assert.InDelta(t, 20, s.passes[len(s.passes)-1].Minutes(), 0.1)
	s.requireOrder("RetireClusterSecrets", "RemoveAccount", "ReleaseObject")
	assert.Zero(t, s.count("RetireRepo"))
}

func TestFailedTeardownKeepsTheFinalizer(t *testing.T) {
	s := newScript(t)
	s.snapshot.Deleting = true
	s.failUntil("RetireRepo", time.Hour, step.Permanent("GitHostDenied", "no"))
	_, err := s.run()
	require.Error(t, err)
	assert.Zero(t, s.count("ReleaseObject"))
}

func TestPanicInTheTriggerStallsTheObjectButNotItsTeardown(t *testing.T) {
	for deleting, want := range map[bool]string{false: "InternalError", true: run.ReasonDeleted} {
		s := newScript(t)
		s.snapshot.Deleting = deleting
		s.RegisterDelayedCallback(func() {
			s.SignalWorkflow(run.SignalWake, run.Wake{Fingerprint: "a", Panicked: true})
		}, 0)
		progress, err := s.run()
		if deleting {
			assert.Equal(t, want, progress.Outcome.Reason)
			continue
		}
		assert.ErrorContains(t, err, "the trigger's log has the details")
		assert.Equal(t, want, s.lastReport().Outcome.Reason)
	}
}

func TestHoldRunsNoStep(t *testing.T) {
	for hold, state := range map[object.Hold]run.State{object.Suspended: run.Suspended, object.Cancelled: run.Cancelled, object.Protected: run.Stalled} {
		s := newScript(t)
		s.snapshot.Hold, s.snapshot.Deleting = hold, true
		_, err := s.run()
		assert.Equal(t, hold == object.Cancelled, temporal.IsCanceledError(err))
		assert.Equal(t, []string{"BeginPass", "ReportStatus"}, s.called)
		assert.Equal(t, run.Outcome{State: state, Reason: string(hold)}, s.lastReport().Outcome)
	}
}

func TestCancellationInTemporalIsStoredEvenThroughAnOutage(t *testing.T) {
	s := newScript(t)
	s.waitForTenant()
	s.answers["StoreCancellation"] = func() (step.Result, *step.Failure) {
		if s.Now().Sub(s.started) < time.Minute {
			return step.Result{}, step.Transient("KubernetesUnavailable", "down")
		}
		s.snapshot.Hold = object.Cancelled
		return step.Result{}, nil
	}
	s.RegisterDelayedCallback(s.CancelWorkflow, time.Second)
	_, err := s.run()
	assert.True(t, temporal.IsCanceledError(err))
	assert.Equal(t, run.Cancelled, s.lastReport().Outcome.State)
	assert.Less(t, s.count("StoreCancellation"), 100)
}

func TestStatusThatCannotBeWrittenIsTriedAgain(t *testing.T) {
	s := newScript(t)
	s.failUntil("ReportStatus", time.Minute, step.Transient("KubernetesUnavailable", "down"))
	assert.Equal(t, run.Ready, s.mustRun().Outcome.State)
	assert.GreaterOrEqual(t, s.Now().Sub(s.started), time.Minute)
}

func TestLongHistoryContinuesAsNewWithTheLatestSignal(t *testing.T) {
	s := newScript(t)
	s.waitForTenant()
	s.wakeAt(time.Hour, "latest", func() { s.SetCurrentHistoryLength(500 + 1) })
	_, err := s.run()

	continued, ok := errors.AsType[*workflow.ContinueAsNewError](err)
	require.True(t, ok, err)
	var request run.Request
	require.NoError(t, converter.GetDefaultDataConverter().FromPayloads(continued.Input, &request))
	assert.Equal(t, ref, request.Object)
	assert.Equal(t, "latest", request.Wake.Fingerprint)
	assert.Equal(t, run.Waiting, request.Progress.Outcome.State)
}

func repoURL() step.Status {
	s := v1alpha1.ClusterStatus{GitRepoURL: "ssh://repo"}
	return step.StatusOf(&s, &s.GitRepoURL)
}
