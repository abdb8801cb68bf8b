package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/replication"
)

type runsOptions struct {
	selectorFlags
	status    choiceFlag
	since     time.Duration
	limit     int
	output    format
	noHeaders bool
}

func newRunsCommand(g *globals) *cobra.Command {
	var o runsOptions
	cmd := &cobra.Command{
		Use:   "runs [KIND[/NAME]]",
		Short: "List runs",
		Long: `List the runs that Temporal remembers: open ones first, then the most recent.
--status selects by the run. --state, --reason and -l select objects as they are now, so they need Kubernetes too.`,
		Example: `  # The latest runs of all objects
  pawl runs

  # Every run of one Cluster, with run IDs
  pawl runs cluster/c-prod -o wide

  # The runs of one namespace's homeservers and bridges
  pawl runs -n matrix

  # What failed for a tenant today
  pawl runs --tenant t-acme --status failed --since 24h

  # The runs of the production Clusters that are stuck now
  pawl runs clusters -l tier=prod --state stuck`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: g.completeObject,
		RunE:              func(cmd *cobra.Command, args []string) error { return g.runs(cmd.Context(), args, o) },
	}
	o.addFlags(g, cmd)
	statuses := slices.Sorted(maps.Keys(statusFilters))
	addChoiceFlag(cmd, &o.status, "status", "", "Only runs with this status", statuses...)
	cmd.Flags().Var(durationFlag{&o.since}, "since", "Only runs that started within this time, such as 30m")
	cmd.Flags().IntVar(&o.limit, "limit", 50, "The most runs to list; 0 for all")
	o.output.addFlag(cmd, "wide", "name")
	cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Leave out the table's heading")
	return cmd
}

// statusFilters holds Temporal's name for each value of --status.
var statusFilters = map[string]string{
	"running": "Running", "completed": "Completed", "failed": "Failed",
	"cancelled": "Canceled", "terminated": "Terminated", "continued": "ContinuedAsNew",
}

func (g *globals) runs(ctx context.Context, args []string, o runsOptions) error {
	conditions, err := g.runConditions(args, o)
	if err != nil {
		return err
	}
	var ids []string
	if o.labels != "" || o.reason != "" || len(o.states) > 0 {
		if ids, err = g.workflowsOf(ctx, args, o.selectorFlags); err != nil {
			return err
		}
	}
	temporal, err := g.connectTemporal(ctx)
	if err != nil {
		return err
	}
	defer temporal.Close()
	runs, more, err := temporal.listRuns(ctx, ids, conditions, o.limit)
	if err != nil {
		return err
	}
	if more {
		defer fmt.Fprintf(g.stderr, "The list stops at --limit %d: raise that, or narrow the list.\n", o.limit)
	}
	if len(runs) == 0 && !o.output.structured() {
		fmt.Fprintln(g.stderr, "No runs found.")
		return nil
	}
	rows := runRows(runs, o.output.value, time.Now())
	if o.noHeaders || o.output.value == "name" {
		rows = rows[1:]
	}
	return o.output.print(g.stdout, map[string]any{"items": runs}, table(rows))
}

// workflowsOf returns the workflow IDs of the selected objects. The result is never nil, which would mean all.
func (g *globals) workflowsOf(ctx context.Context, args []string, f selectorFlags) ([]string, error) {
	selector, err := g.selector(f, args)
	if err != nil {
		return nil, err
	}
	items, err := g.selectObjects(ctx, f, selector)
	ids := []string{}
	for _, item := range items {
		ids = append(ids, item.ID(), replication.RunFor(item.Ref).ID())
	}
	return slices.Compact(ids), err
}

// runConditions builds Temporal's query from validated names only, so that no name can break out of its quotes.
func (g *globals) runConditions(args []string, o runsOptions) ([]string, error) {
	conditions, err := g.objectConditions(args)
	if err != nil {
		return nil, err
	}
	// Unlike kubectl, the default is every namespace, because the cluster-scoped kinds are in none.
	namespace := g.kubeOverrides.Context.Namespace
	if namespace != "" && !strings.Contains(strings.Join(args, "/"), "/") {
		if err := object.CheckNamespace(namespace); err != nil {
			return nil, usageError(err)
		}
		conditions = append(conditions, equals(run.AttributeNamespace.GetName(), namespace))
	}
	if o.limit < 0 {
		return nil, fail(exitUsage, "--limit cannot be negative")
	}
	if err := o.check(); err != nil {
		return nil, usageError(err)
	}
	if o.tenant != "" {
		conditions = append(conditions, equals(run.AttributeTenant.GetName(), o.tenant))
	}
	if o.status.value != "" {
		conditions = append(conditions, equals("ExecutionStatus", statusFilters[o.status.value]))
	}
	if o.since > 0 {
		conditions = append(conditions, "StartTime >= '"+time.Now().Add(-o.since).UTC().Format(time.RFC3339Nano)+"'")
	}
	return conditions, nil
}

// objectConditions selects the runs of all objects, of one KIND, or of one KIND/NAME.
func (g *globals) objectConditions(args []string) ([]string, error) {
	switch {
	case len(args) == 0:
		return []string{run.AttributeKind.GetName() + " IS NOT NULL"}, nil
	case len(args) == 1 && !strings.Contains(args[0], "/"):
		kind, err := object.FindKind(args[0])
		return []string{equals(run.AttributeKind.GetName(), kind.Name)}, usageError(err)
	}
	ref, err := g.parseRef(args)
	return []string{equals("WorkflowId", ref.ID())}, err
}

func equals(attribute, value string) string { return attribute + " = '" + value + "'" }

func runRows(runs []runSummary, format string, now time.Time) [][]string {
	rows := [][]string{{"OBJECT", "TENANT", "STATUS", "STARTED", "DURATION", "WHY", "RUN"}}
	for _, r := range runs {
		started, duration := ago(r.Started, now), shortDuration(r.Seconds)
		rows = append(rows, []string{r.WorkflowID, r.Tenant, r.Status, started, duration, r.Reason, r.RunID})
	}
	columns := map[string]int{"name": 1, "": len(rows[0]) - 1}
	for i, row := range rows {
		rows[i] = row[:cmp.Or(columns[format], len(row))]
	}
	return rows
}

const (
	runsPerPage = 500
	// A query names up to this many workflows. For more, all runs are listed and then filtered.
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

// statusNames holds Pawl's name for each status that Temporal spells differently.
var statusNames = map[string]string{"Canceled": "Cancelled", "ContinuedAsNew": "Continued"}

func summarise(info *workflow.WorkflowExecutionInfo) runSummary {
	attributes := info.GetSearchAttributes().GetIndexedFields()
	summary := runSummary{
		WorkflowID: info.GetExecution().GetWorkflowId(), RunID: info.GetExecution().GetRunId(),
		Kind: info.GetType().GetName(), Namespace: payloadText(attributes[run.AttributeNamespace.GetName()]),
		Name: payloadText(attributes[run.AttributeName.GetName()]), Started: info.GetStartTime().AsTime(),
		Tenant: payloadText(attributes[run.AttributeTenant.GetName()]),
		Status: info.GetStatus().String(), Reason: payloadText(info.GetMemo().GetFields()[run.MemoReason]),
	}
	summary.Status = cmp.Or(statusNames[summary.Status], summary.Status)
	if info.GetCloseTime() != nil {
		summary.Closed = info.GetCloseTime().AsTime()
	}
	end := cmp.Or(summary.Closed, time.Now())
	summary.Seconds = end.Sub(summary.Started).Round(time.Millisecond).Seconds()
	return summary
}

// payloadText returns "" for a payload that is absent or holds no string.
func payloadText(payload *common.Payload) (value string) {
	_ = converter.GetDefaultDataConverter().FromPayload(payload, &value)
	return value
}

// listRuns returns the runs that meet all conditions, and whether the limit left some out. A limit of 0 is no limit.
// Unless ids is nil, it returns only the runs of the workflows with those IDs.
func (t temporalClient) listRuns(ctx context.Context, ids, conditions []string, limit int) ([]runSummary, bool, error) {
	switch {
	case ids != nil && len(ids) == 0:
		return []runSummary{}, false, nil
	case ids != nil && len(ids) <= idsPerQuery:
		// The name of one of Pawl's objects cannot hold a quote.
		conditions = append(conditions, "WorkflowId IN ('"+strings.Join(ids, "', '")+"')")
	}
	wanted := sets.New(ids...)
	query := strings.Join(conditions, " AND ")
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: runsPerPage}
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
		request.NextPageToken = page.GetNextPageToken()
		if len(request.GetNextPageToken()) == 0 {
			return runs, false, nil
		}
	}
}
