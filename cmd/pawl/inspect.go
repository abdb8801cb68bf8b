package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

// queryTimeout is how long a worker has to answer a query.
const queryTimeout = 4 * time.Second

// These are the tabs of a run's page in Temporal's UI.
const (
	// historyTab opens on the error of a failed run, and needs no worker.
	historyTab = "history?sort=ascending"
	// checklistTab opens on the steps that block an open run. The UI queries a worker for them.
	checklistTab = "user-metadata"
	// pendingTab opens on the last failure of an activity that Temporal is still retrying.
	pendingTab = "pending-activities"
)

// description is an object and one of its runs, as `describe -o json` prints it.
type description struct {
	object.Ref
	// Exists is false for an object that was deleted, whose runs Temporal may still remember.
	Exists  bool                   `json:"exists"`
	Ready   metav1.ConditionStatus `json:"ready"`
	Reason  string                 `json:"reason,omitempty"`
	Message string                 `json:"message,omitempty"`
	// Settled is true when the status reflects the latest spec and requests, and no run is open.
	Settled bool `json:"settled"`

	// asks is set for an AutomationRun that goes no further until someone approves its plan.
	asks bool

	// Problems lists the first errors that keep copies from being made.
	Problems []string `json:"problems,omitempty"`

	Run *describedRun `json:"run,omitempty"`
	// Replication is the latest run that keeps a Tenant's copies.
	Replication *describedRun `json:"replication,omitempty"`
	// Automations are the AutomationRuns for the object.
	Automations []describedAutomation `json:"automations,omitempty"`
}

type describedRun struct {
	runSummary
	URL      string          `json:"url,omitempty"`
	Passes   int             `json:"passes,omitempty"`
	NextPass time.Time       `json:"nextPass,omitzero"`
	Steps    []describedStep `json:"steps"`
	// Incomplete says why the steps are not all there.
	Incomplete string `json:"incomplete,omitempty"`
}

type describedStep struct {
	Summary   string        `json:"summary"`
	State     run.StepState `json:"state"`
	Seconds   float64       `json:"durationSeconds"`
	Attempts  int           `json:"attempts"`
	LastError string        `json:"lastError,omitempty"`
	Changes   []string      `json:"changes,omitempty"`
	Note      string        `json:"note,omitempty"`
	// Progress is set while a long step is running.
	Progress *step.Meter `json:"progress,omitempty"`
}

// inspector reads one object from Kubernetes, and its runs from Temporal.
type inspector struct {
	*globals
	followOptions
	kube     *kube.Client
	temporal temporalClient
	ref      object.Ref
}

func (g *globals) newInspector(ctx context.Context, ref object.Ref, o followOptions) (inspector, error) {
	kubeClient, err := g.kubeClient()
	if err != nil {
		return inspector{}, err
	}
	temporalClient, err := g.connectTemporal(ctx)
	return inspector{globals: g, followOptions: o, kube: kubeClient, temporal: temporalClient, ref: ref}, err
}

// inspect takes the object's latest run if runID is empty.
func (i inspector) inspect(ctx context.Context, runID string) (description, error) {
	ref := i.ref
	if ref.Kind == object.Namespace.Name || ref.Kind == object.Resolution.Name {
		return i.describeStandalone(ctx, runID)
	}
	// The object is read first, so that the run is never older than the status.
	obj, err := i.kube.GetObject(ctx, ref)
	if err != nil {
		return description{}, err
	}
	d := description{Ref: ref, Exists: obj != nil, Ready: metav1.ConditionUnknown, Settled: true}
	if obj != nil {
		ready := status.Ready(*ref.StatusOf(obj))
		d.Ready, d.Reason, d.Message, d.Settled = ready.Status, ready.Reason, ready.Message, status.Answered(obj, ref)
		d.asks = automations.AsksForApproval(obj)
	}
	if owner, keepsCopies := obj.(v1alpha1.Replicator); keepsCopies && owner.GetReplicationStatus().Failed > 1 {
		d.Problems = owner.GetReplicationStatus().Problems
	}
	if part := replication.RunFor(ref); part != ref && runID == "" {
		if d.Replication, err = i.describeRun(ctx, part, ""); err != nil {
			return d, i.temporal.explain(err)
		}
	}
	d.Run, err = i.describeRun(ctx, ref, runID)
	d.Settled = d.Settled && !d.hasOpenRun()
	return d, i.temporal.explain(err)
}

// describeStandalone describes a workflow that has no object, and so no status. Readiness follows from the run.
func (i inspector) describeStandalone(ctx context.Context, runID string) (description, error) {
	latest, err := i.describeRun(ctx, i.ref, runID)
	d := description{Ref: i.ref, Run: latest, Exists: latest != nil, Ready: metav1.ConditionUnknown}
	d.Settled = !d.hasOpenRun()
	if d.Exists && latest.Status == "Completed" {
		d.Ready = metav1.ConditionTrue
	} else if d.Exists && d.Settled {
		d.Ready = metav1.ConditionFalse
	}
	return d, i.temporal.explain(err)
}

// runs returns the runs that exist, in the order in which they end.
func (d description) runs() []*describedRun {
	return slices.DeleteFunc([]*describedRun{d.Replication, d.Run}, func(r *describedRun) bool { return r == nil })
}

func (d description) hasOpenRun() bool { return slices.ContainsFunc(d.runs(), (*describedRun).open) }

func (i inspector) describeRun(ctx context.Context, ref object.Ref, runID string) (*describedRun, error) {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	answer, err := i.temporal.DescribeWorkflow(ctx, ref.ID(), runID)
	if _, missing := errors.AsType[*serviceerror.NotFound](err); missing {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	execution := answer.RawResponse
	summary := summarise(execution.GetWorkflowExecutionInfo())
	progress, known := i.progressOf(ctx, summary)
	described := &describedRun{runSummary: summary, Passes: progress.Passes, Steps: []describedStep{}}
	if !known {
		described.Incomplete = "no worker answers for this run: check that `pawl run` or `pawl worker` is running"
	}
	if summary.open() {
		described.NextPass = progress.NextPass
	}
	for _, line := range progress.Steps {
		described.Steps = append(described.Steps, describeStep(line, execution.GetPendingActivities(), time.Now()))
	}
	described.URL = i.temporal.link(i.ui, summary, described.tab(progress.Steps))
	return described, nil
}

// tab returns the tab of the UI that shows what blocks the run. The checklist is what the workflow itself knows.
func (r *describedRun) tab(checklist []run.Step) string {
	// The workflow learns of an activity's error only after the last attempt. Quick retries are over before anyone
	// can follow the link, and would leave the pending tab empty.
	inChecklist := func(s run.Step) bool { return s.LastError != "" && s.State != run.StepDone }
	retriesSlowly := func(s describedStep) bool {
		return s.State == run.StepRunning && s.LastError != "" && s.Seconds > hintAfter.Seconds()
	}
	switch {
	case !r.open() || r.Incomplete != "":
		return historyTab
	case slices.ContainsFunc(r.Steps, retriesSlowly) && !slices.ContainsFunc(checklist, inChecklist):
		return pendingTab
	}
	return checklistTab
}

// progressOf reads the checklist from a closed run's result, which needs no worker. Otherwise it queries the run.
func (i inspector) progressOf(ctx context.Context, summary runSummary) (progress run.Progress, known bool) {
	if !summary.open() && summary.Status != "Continued" {
		err := i.temporal.GetWorkflow(ctx, summary.WorkflowID, summary.RunID).Get(ctx, &progress)
		if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && failed.HasDetails() {
			err = failed.Details(&progress)
		} else if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok && cancelled.HasDetails() {
			err = cancelled.Details(&progress)
		}
		if err == nil {
			return progress, true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	answer, err := i.temporal.QueryWorkflow(ctx, summary.WorkflowID, summary.RunID, run.QueryProgress)
	known = err == nil && answer.Get(&progress) == nil
	return progress, known
}

// describeStep adds what only the server knows about a running step: Temporal's own retries, and the heartbeat.
func describeStep(line run.Step, pending []*workflow.PendingActivityInfo, now time.Time) describedStep {
	var progress *step.Meter
	if line.State == run.StepRunning {
		line.Duration = now.Sub(line.Started)
		attempts := 1
		for _, activity := range pending {
			if activity.GetActivityId() != line.ActivityID {
				continue
			}
			if activity.GetLastFailure() != nil {
				attempts, line.LastError = int(activity.GetAttempt()), activity.GetLastFailure().GetMessage()
			}
			// Most steps report no progress, so a failure to decode it is normal.
			_ = converter.GetDefaultDataConverter().FromPayloads(activity.GetHeartbeatDetails(), &progress)
		}
		line.Attempts += attempts
	}
	return describedStep{
		Summary: line.Summary, State: line.State, Seconds: max(line.Duration, 0).Round(time.Millisecond).Seconds(),
		Attempts: line.Attempts, LastError: line.LastError, Changes: line.Changes, Note: line.Note, Progress: progress,
	}
}
