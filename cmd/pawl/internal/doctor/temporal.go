package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/duration"

	"pawl.dev/pawl/cmd/pawl/internal/install"
	"pawl.dev/pawl/internal/core/run"
)

func (d Doctor) checkTemporal(ctx context.Context, r *report) {
	reading, cancel := context.WithTimeout(ctx, 3*callTimeout)
	defer cancel()
	err := d.PingTemporal(reading)
	var namespace *workflowservice.DescribeNamespaceResponse
	if err == nil {
		request := &workflowservice.DescribeNamespaceRequest{Namespace: d.TemporalNamespace}
		namespace, err = d.Temporal.WorkflowService().DescribeNamespace(reading, request)
		err = d.ExplainTemporal(err)
	}
	if r.failed("namespace", err) {
		return
	}
	r.add("namespace", OK, "%s", d.TemporalNamespace)
	checkRetention(namespace.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration(), r)
	d.checkAttributes(reading, r)
	d.checkWorkflow(ctx, r)
}

func checkRetention(retention time.Duration, r *report) {
	kept := "closed runs are kept for " + duration.HumanDuration(retention)
	if retention >= install.Retention {
		r.add("retention", OK, "%s", kept)
		return
	}
	r.add("retention", Warning, "%s, so `pawl runs` shows no older ones. For 30 days, run "+
		"`pawl install --retention %.0fh`, or ask an operator of Temporal", kept, install.Retention.Hours())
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

// checkWorkflow runs a workflow, because no read shows that one can run. Temporal answers reads while its database
// takes no writes, and lists a worker for minutes after its death.
func (d Doctor) checkWorkflow(ctx context.Context, r *report) {
	probe, err := d.startProbe(ctx)
	if r.failed("start a workflow", err) {
		return
	}
	r.add("start a workflow", OK, "%s", probe.GetID())

	ctx, cancel := context.WithTimeout(ctx, d.WorkerTimeout)
	defer cancel()
	check := "workflows on " + d.Settings.TaskQueue
	var failures run.ProbeResult
	if err := probe.Get(ctx, &failures); ctx.Err() != nil || isTimeout(err) {
		r.add(check, Failed, "no worker ran the workflow within %s: start `pawl worker` of this version, "+
			"or set --task-queue and TEMPORAL_NAMESPACE as the workers have them", d.WorkerTimeout)
		return
	} else if r.failed(check, d.ExplainTemporal(err)) {
		return
	}
	r.add(check, OK, "a worker ran it")
	for _, queue := range run.Queues {
		check := "steps on " + queue.Name(d.Settings.TaskQueue)
		if failure := failures[queue]; failure != "" {
			r.add(check, Failed, "%s", failure)
		} else {
			r.add(check, OK, "a worker took one")
		}
	}
}

func (d Doctor) startProbe(ctx context.Context) (client.WorkflowRun, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	options := client.StartWorkflowOptions{
		ID: "probe/" + strings.ToLower(rand.Text()), TaskQueue: d.Settings.TaskQueue,
		// This ends a probe that no worker takes.
		WorkflowExecutionTimeout: d.WorkerTimeout + callTimeout,
	}
	// Half of the time is left for the workflow to report on a step that took too long.
	probe, err := d.Temporal.ExecuteWorkflow(ctx, options, run.ProbeWorkflow, d.WorkerTimeout/2)
	if _, denied := errors.AsType[*serviceerror.PermissionDenied](err); denied || err == nil {
		return probe, d.ExplainTemporal(err)
	}
	return nil, fmt.Errorf("the server answers reads, but starts no workflow: check that Temporal's database "+
		"takes writes and is not full, and read Temporal's log. The error is: %w", err)
}

// isTimeout covers the server's own answer, which can come just before the caller's deadline.
func isTimeout(err error) bool {
	_, answered := errors.AsType[*serviceerror.DeadlineExceeded](err)
	return answered || errors.Is(err, context.DeadlineExceeded)
}
