package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/replication"
)

type runsOptions struct {
	selectorFlags
	status    choice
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
		Long:  "List the runs that Temporal remembers: open ones first, then the most recent.\n--status is that of a run. --state, --reason and -l pick objects as they are now, and so need Kubernetes too.",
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
	addChoiceFlag(cmd, &o.status, "status", "", "Only runs with this status", slices.Sorted(maps.Keys(statusFilters))...)
	cmd.Flags().Var(span{&o.since}, "since", "Only runs that started within this time, such as 30m")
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
	runs, more, err := temporal.listRunsOf(ctx, ids, conditions, o.limit)
	if err != nil {
		return err
	}
	if more {
		defer fmt.Fprintf(g.stderr, "The list stops at --limit %d: raise that, or narrow the list.\n", o.limit)
	}
	return o.output.print(g.stdout, map[string]any{"items": runs}, func() error {
		if len(runs) == 0 {
			fmt.Fprintln(g.stderr, "No runs found.")
			return nil
		}
		rows := runRows(runs, o.output.value, time.Now())
		if o.noHeaders || o.output.value == "name" {
			rows = rows[1:]
		}
		return printTable(g.stdout, rows)
	})
}

// workflowsOf returns the IDs of the workflows of the objects that are selected. It is not nil even if there are none.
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

// runConditions builds Temporal's query only from names that have been validated, so that none can break out of its quotes.
func (g *globals) runConditions(args []string, o runsOptions) ([]string, error) {
	conditions, err := g.objectConditions(args)
	if err != nil {
		return nil, err
	}
	// Unlike kubectl it lists every namespace by default, as the cluster-scoped kinds are in none.
	if namespace := g.kubeOverrides.Context.Namespace; namespace != "" && !strings.Contains(strings.Join(args, "/"), "/") {
		if err := object.CheckNamespace(namespace); err != nil {
			return nil, misused(err)
		}
		conditions = append(conditions, equals(run.AttributeNamespace.GetName(), namespace))
	}
	if o.limit < 0 {
		return nil, fail(exitUsage, "--limit cannot be negative")
	}
	if err := o.check(); err != nil {
		return nil, misused(err)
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
		if err != nil {
			return nil, misused(err)
		}
		return []string{equals(run.AttributeKind.GetName(), kind.Name)}, nil
	}
	ref, err := g.parseRef(args)
	return []string{equals("WorkflowId", ref.ID())}, err
}

func equals(attribute, value string) string { return attribute + " = '" + value + "'" }

func runRows(runs []runSummary, format string, now time.Time) [][]string {
	rows := [][]string{{"OBJECT", "TENANT", "STATUS", "STARTED", "DURATION", "WHY", "RUN"}}
	for _, r := range runs {
		rows = append(rows, []string{r.WorkflowID, r.Tenant, r.Status, ago(r.Started, now), took(r.Seconds), r.Reason, r.RunID})
	}
	for i, row := range rows {
		switch format {
		case "name":
			rows[i] = row[:1]
		case "":
			rows[i] = row[:len(row)-1]
		}
	}
	return rows
}
