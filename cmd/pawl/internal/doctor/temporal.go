package doctor

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"pawl.dev/pawl/cmd/pawl/internal/install"
	"pawl.dev/pawl/internal/core/run"
)

// A poll lasts a minute, and Temporal lists a worker for some minutes after its last poll.
const maxPollAge = 90 * time.Second

func (d Doctor) checkTemporal(ctx context.Context, r *report) {
	ctx, cancel := context.WithTimeout(ctx, 3*callTimeout)
	defer cancel()
	err := d.PingTemporal(ctx)
	if err == nil {
		request := &workflowservice.DescribeNamespaceRequest{Namespace: d.TemporalNamespace}
		_, err = d.Temporal.WorkflowService().DescribeNamespace(ctx, request)
		err = d.ExplainTemporal(err)
	}
	if r.failed("namespace", err) {
		return
	}
	r.add("namespace", OK, "%s", d.TemporalNamespace)
	d.checkAttributes(ctx, r)
	d.checkPollers(ctx, r, "workflows", d.Settings.TaskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	for _, queue := range run.Queues {
		d.checkPollers(ctx, r, "steps", queue.Name(d.Settings.TaskQueue), enums.TASK_QUEUE_TYPE_ACTIVITY)
	}
}

// checkAttributes queries by each search attribute, because listing the attributes needs an operator's rights.
func (d Doctor) checkAttributes(ctx context.Context, r *report) {
	const check = "search attributes"
	var missing []string
	for _, attribute := range run.Attributes {
		err := install.UseAttribute(ctx, d.Temporal, d.TemporalNamespace, attribute.GetName())
		if _, unknown := errors.AsType[*serviceerror.InvalidArgument](err); unknown {
			missing = append(missing, attribute.GetName())
		} else if r.failed(check, d.ExplainTemporal(err)) {
			return
		}
	}
	if len(missing) > 0 {
		r.add(check, Failed, "missing: %s. Run `pawl install`, "+
			"or have an operator of Temporal add them with the type Keyword", some(missing))
		return
	}
	r.add(check, OK, "all %d are there", len(run.Attributes))
}

func (d Doctor) checkPollers(ctx context.Context, r *report, work, queue string, queueType enums.TaskQueueType) {
	check := work + " on " + queue
	described, err := d.Temporal.DescribeTaskQueue(ctx, queue, queueType)
	if r.failed(check, d.ExplainTemporal(err)) {
		return
	}
	var workers []string
	for _, poller := range described.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < maxPollAge {
			workers = append(workers, poller.GetIdentity())
		}
	}
	if len(workers) == 0 {
		r.add(check, Failed, "no worker polls: start `pawl worker`, "+
			"or set --task-queue and TEMPORAL_NAMESPACE as the workers have them")
		return
	}
	r.add(check, OK, "polled in the last %.0f seconds by %s", maxPollAge.Seconds(), some(workers))
}
