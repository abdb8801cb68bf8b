package workflows

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"pawl.dev/pawl/activities/engine/lifecycle"
	"pawl.dev/pawl/activities/onboarding"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

var ref = object.Cluster.Ref("", "c")

// script runs the Cluster workflow on a simulated clock, with scripted activities.
type script struct {
	*testsuite.TestWorkflowEnvironment
	t       *testing.T
	started time.Time

	mu       sync.Mutex
	snapshot lifecycle.Snapshot
	outline  onboarding.ClusterOutline
	answers  map[string]func() (step.Result, *step.Failure)
	called   []string
	passes   []time.Duration
	reports  []status.Report
}

func newScript(t *testing.T) *script {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	s := &script{
		TestWorkflowEnvironment: suite.NewTestWorkflowEnvironment(),
		t:                       t,
		snapshot:                lifecycle.Snapshot{Target: step.Target{Ref: ref, UID: "uid", Generation: 1}},
		outline: onboarding.ClusterOutline{
			Tenant:    "t",
			Outline:   onboarding.Outline{Repo: "org/c"},
			VaultPath: "kv/t/c/steward",
		},
		answers: map[string]func() (step.Result, *step.Failure){},
	}
	s.SetTestTimeout(time.Minute)
	s.SetWorkerOptions(
		worker.Options{DeadlockDetectionTimeout: time.Minute},
	) // The default mistakes a busy machine for a deadlock.
	s.started = s.Now()
	Activities{}.Register(s)
	s.answers["BeginPass"] = func() (step.Result, *step.Failure) {
		s.passes = append(s.passes, s.Now().Sub(s.started))
		return step.Result{Output: s.snapshot}, nil
	}
	outline := func() (step.Result, *step.Failure) { return step.Result{Output: s.outline}, nil }
	s.answers["OutlineCluster"], s.answers["OutlineClusterTeardown"] = outline, outline
	for _, activities := range []any{Activities{}.Onboarding, Activities{}.Lifecycle} {
		for method := range reflect.TypeOf(activities).Methods() {
			s.RegisterActivityWithOptions(s.scripted(method.Name), activity.RegisterOptions{Name: method.Name})
		}
	}
	return s
}

func (s *script) scripted(name string) any {
	play := func() (step.Result, error) {
		s.called = append(s.called, name)
		if s.answers[name] == nil {
			return step.Result{}, nil
		}
		result, failure := s.answers[name]()
		if failure != nil {
			return step.Result{}, failure.Encode()
		}
		return result, nil
	}
	if name == "ReportStatus" || name == "ReleaseObject" {
		return func(_ context.Context, report status.Report) (step.Result, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.reports = append(s.reports, report)
			return play()
		}
	}
	return func(context.Context, step.Input) (step.Result, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return play()
	}
}

// failUntil makes an activity fail until so much simulated time has passed.
func (s *script) failUntil(name string, until time.Duration, failure *step.Failure) {
	s.answers[name] = func() (step.Result, *step.Failure) {
		if s.Now().Sub(s.started) < until {
			return step.Result{}, failure
		}
		return step.Result{}, nil
	}
}

func (s *script) wakeAt(at time.Duration, fingerprint string, change func()) {
	s.RegisterDelayedCallback(func() {
		if change != nil {
			s.mu.Lock()
			change()
			s.mu.Unlock()
		}
		s.SignalWorkflow(run.SignalWake, run.Wake{Reason: "because " + fingerprint, Fingerprint: fingerprint})
	}, at)
}

func (s *script) run() (run.Progress, error) {
	s.ExecuteWorkflow(ref.Kind, run.Request{Object: ref})
	require.True(s.t, s.IsWorkflowCompleted())
	var progress run.Progress
	err := s.GetWorkflowResult(&progress)
	return progress, err
}

func (s *script) mustRun() run.Progress {
	progress, err := s.run()
	require.NoError(s.t, err)
	return progress
}

func (s *script) lastReport() status.Report { return s.reports[len(s.reports)-1] }

func (s *script) count(name string) int {
	return len(slices.DeleteFunc(slices.Clone(s.called), func(called string) bool { return called != name }))
}

func (s *script) requireOrder(names ...string) {
	require.Equal(s.t, names,
		slices.DeleteFunc(slices.Clone(s.called), func(called string) bool { return !slices.Contains(names, called) }))
}

func lineOf(progress run.Progress, summary string) run.Step {
	return progress.Steps[slices.IndexFunc(progress.Steps, func(line run.Step) bool { return line.Summary == summary })]
}
