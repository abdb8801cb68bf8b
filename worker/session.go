package worker

import (
	"context"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"pawl.dev/pawl/activities/clients/kube"
)

const (
	// headerSince carries kube.Session.Since to a local activity, as the time since processStart. No history has it.
	headerSince = "pawl-since"
	// firstTaskLength is the length of a history in its first workflow task, if only one signal has come.
	firstTaskLength = 4
	beginPass       = "BeginPass"
)

var processStart = time.Now()

// sessions gives each step a kube.Session. The local activities of one pass in one workflow task share their reads,
// because no step can end on another worker meanwhile. A regular activity and a retry begin afresh.
type sessions struct {
	interceptor.WorkerInterceptorBase
}

func (*sessions) InterceptActivity(_ context.Context, next inbound) inbound {
	return &activityInSession{interceptor.ActivityInboundInterceptorBase{Next: next}}
}

func (*sessions) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	return &workflowWithSessions{interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

type activityInSession struct {
	interceptor.ActivityInboundInterceptorBase
}

func (a *activityInSession) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	session := &kube.Session{Since: time.Now(), Local: info.IsLocalActivity}
	since, err := time.ParseDuration(string(interceptor.Header(ctx)[headerSince].GetData()))
	if err == nil && info.Attempt == 1 {
		session.Since = processStart.Add(since)
	}
	defer session.End()
	return a.Next.ExecuteActivity(session.Begin(ctx), in)
}

type workflowWithSessions struct {
	interceptor.WorkflowInboundInterceptorBase
}

func (w *workflowWithSessions) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return w.Next.Init(&localSessions{WorkflowOutboundInterceptorBase: interceptor.WorkflowOutboundInterceptorBase{
		Next: next,
	}})
}

type localSessions struct {
	interceptor.WorkflowOutboundInterceptorBase
	// historyLength tells one workflow task from the next.
	historyLength int
	since         time.Duration
}

func (s *localSessions) ExecuteLocalActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	info := workflow.GetInfo(ctx)
	if length := info.GetCurrentHistoryLength(); length != s.historyLength || name == beginPass {
		s.since = time.Since(processStart)
		// While the run waited for a worker, other passes may have read its Tenant. Both times are the server's.
		startedBySignal := info.ContinuedExecutionRunID == "" && info.ParentWorkflowExecution == nil
		if s.historyLength == 0 && length == firstTaskLength && startedBySignal {
			s.since -= max(workflow.Now(ctx).Sub(info.WorkflowStartTime), 0)
		}
		s.historyLength = length
	}
	interceptor.WorkflowHeader(ctx)[headerSince] = &common.Payload{Data: []byte(s.since.String())}
	return s.Next.ExecuteLocalActivity(ctx, name, args...)
}
