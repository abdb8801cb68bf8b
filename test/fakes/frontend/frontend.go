// Package frontend fakes Temporal's side of a worker's calls. It gives on demand the answers that a real server gives
// only under load.
package frontend

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/taskqueue/v1"
	service "go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Server hands the tasks that a test sends to the polls that wait, and passes on what the worker reports.
type Server struct {
	service.UnimplementedWorkflowServiceServer

	// Shared is the queue of new runs, and Sticky the worker's own queue.
	Shared, Sticky chan *service.PollWorkflowTaskQueueResponse
	Activities     chan *service.PollActivityTaskQueueResponse
	// Throttles turns down one heartbeat for each value, and tells the worker to wait that long.
	Throttles chan time.Duration

	WorkflowTasksCompleted chan *service.RespondWorkflowTaskCompletedRequest
	Heartbeats             chan *service.RecordActivityTaskHeartbeatRequest
	// ActivitiesEnded has the message of each activity's failure, or "" for a success.
	ActivitiesEnded chan string
}

// New starts a server, and returns it with a client.
func New(tb testing.TB) (*Server, client.Client) {
	const room = 100
	s := &Server{
		Shared:                 make(chan *service.PollWorkflowTaskQueueResponse, room),
		Sticky:                 make(chan *service.PollWorkflowTaskQueueResponse, room),
		Activities:             make(chan *service.PollActivityTaskQueueResponse, room),
		Throttles:              make(chan time.Duration, room),
		WorkflowTasksCompleted: make(chan *service.RespondWorkflowTaskCompletedRequest, room),
		Heartbeats:             make(chan *service.RecordActivityTaskHeartbeatRequest, room),
		ActivitiesEnded:        make(chan string, room),
	}
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	server := grpc.NewServer()
	service.RegisterWorkflowServiceServer(server, s)
	go func() { _ = server.Serve(listener) }() // It returns once the server is stopped.
	tb.Cleanup(server.Stop)
	temporal, err := client.DialContext(tb.Context(), client.Options{
		HostPort: listener.Addr().String(), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	require.NoError(tb, err)
	tb.Cleanup(temporal.Close)
	return s, temporal
}

// WorkflowTask returns the first task of a new run.
func WorkflowTask(workflowType string, timeout time.Duration) *service.PollWorkflowTaskQueueResponse {
	kind := &common.WorkflowType{Name: workflowType}
	events := []*history.HistoryEvent{{
		EventId: 1, EventType: enums.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED,
		Attributes: &history.HistoryEvent_WorkflowExecutionStartedEventAttributes{
			WorkflowExecutionStartedEventAttributes: &history.WorkflowExecutionStartedEventAttributes{
				WorkflowType: kind, TaskQueue: &taskqueue.TaskQueue{Name: "pawl"},
				WorkflowTaskTimeout: durationpb.New(timeout),
			},
		},
	}, {
		EventId: 2, EventType: enums.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED,
	}, {
		EventId: 3, EventType: enums.EVENT_TYPE_WORKFLOW_TASK_STARTED, EventTime: timestamppb.Now(),
	}}
	return &service.PollWorkflowTaskQueueResponse{
		TaskToken: []byte(rand.Text()), WorkflowExecution: newRun(), WorkflowType: kind,
		StartedEventId: int64(len(events)), Attempt: 1, History: &history.History{Events: events},
	}
}

// ActivityTask returns the first attempt at an activity that has an hour to run.
func ActivityTask(activityType string, heartbeatTimeout time.Duration) *service.PollActivityTaskQueueResponse {
	return &service.PollActivityTaskQueueResponse{
		TaskToken: []byte(rand.Text()), WorkflowExecution: newRun(), WorkflowType: &common.WorkflowType{Name: "Any"},
		WorkflowNamespace: client.DefaultNamespace, ActivityType: &common.ActivityType{Name: activityType},
		ActivityId: "1", Attempt: 1, ScheduledTime: timestamppb.Now(), StartedTime: timestamppb.Now(),
		StartToCloseTimeout: durationpb.New(time.Hour), HeartbeatTimeout: durationpb.New(heartbeatTimeout),
	}
}

func newRun() *common.WorkflowExecution {
	return &common.WorkflowExecution{WorkflowId: rand.Text(), RunId: rand.Text()}
}

func longPoll[Task any](ctx context.Context, queue chan *Task) (*Task, error) {
	select {
	case task := <-queue:
		return task, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// DescribeNamespace says that every namespace exists.
func (*Server) DescribeNamespace(
	context.Context, *service.DescribeNamespaceRequest,
) (*service.DescribeNamespaceResponse, error) {
	return &service.DescribeNamespaceResponse{}, nil
}

// PollWorkflowTaskQueue waits for a task of Shared or Sticky.
func (s *Server) PollWorkflowTaskQueue(
	ctx context.Context, poll *service.PollWorkflowTaskQueueRequest,
) (*service.PollWorkflowTaskQueueResponse, error) {
	if poll.GetTaskQueue().GetKind() == enums.TASK_QUEUE_KIND_STICKY {
		return longPoll(ctx, s.Sticky)
	}
	return longPoll(ctx, s.Shared)
}

// PollActivityTaskQueue waits for a task of Activities.
func (s *Server) PollActivityTaskQueue(
	ctx context.Context, _ *service.PollActivityTaskQueueRequest,
) (*service.PollActivityTaskQueueResponse, error) {
	return longPoll(ctx, s.Activities)
}

// RespondWorkflowTaskCompleted feeds WorkflowTasksCompleted.
func (s *Server) RespondWorkflowTaskCompleted(
	_ context.Context, report *service.RespondWorkflowTaskCompletedRequest,
) (*service.RespondWorkflowTaskCompletedResponse, error) {
	s.WorkflowTasksCompleted <- report
	return &service.RespondWorkflowTaskCompletedResponse{}, nil
}

// RecordActivityTaskHeartbeat feeds Heartbeats, unless Throttles has a value.
func (s *Server) RecordActivityTaskHeartbeat(
	_ context.Context, heartbeat *service.RecordActivityTaskHeartbeatRequest,
) (*service.RecordActivityTaskHeartbeatResponse, error) {
	select {
	case delay := <-s.Throttles:
		refusal, _ := status.New(codes.ResourceExhausted, "namespace rate limit exceeded").
			WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(delay)}) // It fails only for the code OK.
		return nil, refusal.Err()
	default:
		s.Heartbeats <- heartbeat
		return &service.RecordActivityTaskHeartbeatResponse{}, nil
	}
}

// RespondActivityTaskCompleted feeds ActivitiesEnded.
func (s *Server) RespondActivityTaskCompleted(
	context.Context, *service.RespondActivityTaskCompletedRequest,
) (*service.RespondActivityTaskCompletedResponse, error) {
	s.ActivitiesEnded <- ""
	return &service.RespondActivityTaskCompletedResponse{}, nil
}

// RespondActivityTaskFailed feeds ActivitiesEnded.
func (s *Server) RespondActivityTaskFailed(
	_ context.Context, report *service.RespondActivityTaskFailedRequest,
) (*service.RespondActivityTaskFailedResponse, error) {
	s.ActivitiesEnded <- report.GetFailure().GetMessage()
	return &service.RespondActivityTaskFailedResponse{}, nil
}
