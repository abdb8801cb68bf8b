package main

import (
	"context"
	"strings"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/internal/core/run"
)

const (
	runsPerPage = 500
	// A query names up to this many workflows. The runs of more are picked from all.
	idsPerQuery = 200
)

// runSummary is what Temporal knows of a run without reading its history.
type runSummary struct {
	WorkflowID string    `json:"workflowID"`
	RunID      string    `json:"runID"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace,omitempty"`
	Name       string    `json:"name"`
	Tenant     string    `json:"tenant,omitempty"`
	Status     string    `json:"status"`
	Reason     string    `json:"reason"`
	Started    time.Time `json:"started"`
	Closed     time.Time `json:"closed,omitzero"`
	Seconds    float64   `json:"durationSeconds"`
}

func (r runSummary) open() bool { return r.Closed.IsZero() }

func summarise(info *workflow.WorkflowExecutionInfo) runSummary {
	attributes := info.GetSearchAttributes().GetIndexedFields()
	summary := runSummary{
		WorkflowID: info.GetExecution().GetWorkflowId(), RunID: info.GetExecution().GetRunId(),
		Kind: info.GetType().GetName(), Namespace: payloadText(attributes[run.AttributeNamespace.GetName()]),
		Name: payloadText(attributes[run.AttributeName.GetName()]), Tenant: payloadText(attributes[run.AttributeTenant.GetName()]),
		Status: info.GetStatus().String(), Reason: payloadText(info.GetMemo().GetFields()[run.MemoReason]),
		Started: info.GetStartTime().AsTime(),
	}
	switch info.GetStatus() {
	case enums.WORKFLOW_EXECUTION_STATUS_CANCELED:
		summary.Status = "Cancelled"
	case enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
		summary.Status = "Continued"
	default:
	}
	end := time.Now()
	if info.GetCloseTime() != nil {
		summary.Closed = info.GetCloseTime().AsTime()
		end = summary.Closed
	}
	summary.Seconds = end.Sub(summary.Started).Round(time.Millisecond).Seconds()
	return summary
}

// payloadText returns "" for a payload that is absent or holds no string.
func payloadText(payload *common.Payload) string {
	var value string
	if payload == nil || converter.GetDefaultDataConverter().FromPayload(payload, &value) != nil {
		return ""
	}
	return value
}

// listRuns returns the runs that meet all conditions, and whether the limit left some out. A limit of 0 is none.
func (t temporalClient) listRuns(ctx context.Context, conditions []string, limit int) ([]runSummary, bool, error) {
	return t.listRunsOf(ctx, nil, conditions, limit)
}

// listRunsOf is listRuns for the workflows with those IDs, or for all if ids is nil.
func (t temporalClient) listRunsOf(ctx context.Context, ids, conditions []string, limit int) ([]runSummary, bool, error) {
	switch {
	case ids != nil && len(ids) == 0:
		return []runSummary{}, false, nil
	case ids != nil && len(ids) <= idsPerQuery:
		conditions = append(conditions, "WorkflowId IN ('"+strings.Join(ids, "', '")+"')") // The names of Pawl's kinds hold no quote.
	}
	wanted := sets.New(ids...)
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: strings.Join(conditions, " AND "), PageSize: runsPerPage}
	runs := []runSummary{}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, temporalTimeout)
		page, err := t.ListWorkflow(pageCtx, request)
		cancel()
		if err != nil {
			return nil, false, t.explain(err)
		}
		for _, info := range page.GetExecutions() {
			if ids != nil && !wanted.Has(info.GetExecution().GetWorkflowId()) {
				continue
			}
			if limit > 0 && len(runs) == limit {
				return runs, true, nil
			}
			runs = append(runs, summarise(info))
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.GetNextPageToken()) == 0 {
			return runs, false, nil
		}
	}
}
