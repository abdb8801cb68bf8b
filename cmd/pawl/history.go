package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/serviceerror"
	"golang.org/x/sync/errgroup"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/replication"
)

const historiesAtOnce = 8

type historyOptions struct {
	since  time.Duration
	limit  int
	output format
}

func newHistoryCommand(g *globals) *cobra.Command {
	var o historyOptions
	cmd := &cobra.Command{
		Use:   "history KIND/NAME",
		Short: "Show who changed an object, and what Pawl then did",
		Long: `Show an object's runs, oldest first: which fields changed and which field manager changed them, who
approved, what Pawl did, and how each run ended. The runs of its Automations are included. No field's value is shown.
It works for as long as Temporal keeps the runs, also after the object is deleted. Times are in UTC.`,
		Example: `  # Who changed this Cluster last week?
  pawl history cluster/c-prod --since 168h

  # What Automations did for another project's object
  pawl history configmap/settings -n web`,
		Args:              oneObject,
		ValidArgsFunction: g.completeObject,
		RunE:              func(cmd *cobra.Command, args []string) error { return g.history(cmd.Context(), args, o) },
	}
	cmd.Flags().Var(durationFlag{&o.since}, "since", "Only runs that were open within this time, such as 24h")
	cmd.Flags().IntVar(&o.limit, "limit", 50, "The most runs to show, from the latest; 0 for all")
	o.output.addFlag(cmd)
	return cmd
}

func (g *globals) history(ctx context.Context, args []string, o historyOptions) error {
	if o.limit < 0 {
		return fail(exitUsage, "--limit cannot be negative")
	}
	var ids []string
	matched, isForeign := g.parseForeign(args)
	if !isForeign {
		ref, err := g.parseRef(args)
		if err != nil {
			return err
		}
		matched, ids = matchedAs(ref), slices.Compact([]string{ref.ID(), replication.RunFor(ref).ID()})
	}
	i, err := g.newInspector(ctx, automations.RefOf(matched), followOptions{})
	if err != nil {
		return err
	}
	defer i.temporal.Close()
	automationOf, err := i.automationsFor(ctx, matched)
	if err != nil {
		return err
	}
	for id := range automationOf {
		ids = append(ids, id)
	}
	conditions := []string{run.AttributeKind.GetName() + " IS NOT NULL"}
	if o.since > 0 {
		from := time.Now().Add(-o.since).UTC().Format(time.RFC3339Nano)
		conditions = append(conditions, "(ExecutionStatus = 'Running' OR CloseTime >= '"+from+"')")
	}
	listed, more, err := i.temporal.listRuns(ctx, append([]string{}, ids...), conditions, o.limit)
	if err != nil {
		return err
	}
	if len(listed) == 0 && o.since == 0 {
		return fail(exitNotFound, "Temporal remembers no run for %s", i.ref)
	}
	runs, err := i.temporal.pastRuns(ctx, listed, automationOf)
	if err != nil {
		return err
	}
	if more {
		defer fmt.Fprintf(g.stderr, "Earlier runs are left out at --limit %d: raise that to see them.\n", o.limit)
	}
	if len(runs) == 0 && !o.output.structured() {
		fmt.Fprintln(g.stderr, "No runs found.")
	}
	return o.output.print(g.stdout, map[string]any{"items": runs}, historyText(runs))
}

// automationsFor returns the name of each Automation by the workflow ID that its run for an object has, or would have.
// An AutomationRun that is gone is found through its Automation, which had a run of its own when that one went.
func (i inspector) automationsFor(ctx context.Context, matched v1alpha1.MatchedObject) (map[string]string, error) {
	names, err := i.temporal.automationNames(ctx)
	if err != nil {
		return nil, err
	}
	present, err := runsFor(ctx, i.kube, matched)
	if err != nil && !step.HasReason(err, kube.ReasonDenied) && !step.HasReason(err, kube.ReasonNotInstalled) {
		return nil, err
	}
	for _, r := range present {
		names = append(names, r.Spec.Automation)
	}
	automationOf := map[string]string{}
	for _, name := range names {
		automationOf[object.AutomationRun.Ref("", automations.RunName(name, matched)).ID()] = name
	}
	return automationOf, nil
}

// automationNames returns the Automations of which Temporal has a run. Each query leaves out those that it has found,
// so an Automation with many runs costs one page.
func (t temporalClient) automationNames(ctx context.Context) (names []string, _ error) {
	for {
		conditions := []string{equals(run.AttributeKind.GetName(), object.Automation.Name)}
		if len(names) > 0 {
			conditions = append(conditions, run.AttributeName.GetName()+" NOT IN ('"+strings.Join(names, "', '")+"')")
		}
		runs, _, err := t.listRuns(ctx, nil, conditions, runsPerPage-1)
		known := len(names)
		for _, r := range runs {
			// Anyone with access to Temporal can start a workflow, so a name is checked before it goes into a query.
			if _, err := object.ParseID(
				object.Automation.Ref("", r.Name).ID(),
			); err == nil &&
				!slices.Contains(names, r.Name) {
				names = append(names, r.Name)
			}
		}
		if len(names) == known {
			return names, err
		}
	}
}

// pastRuns reads the histories of some runs, and returns them oldest first.
func (t temporalClient) pastRuns(
	ctx context.Context, listed []runSummary, automationOf map[string]string,
) ([]pastRun, error) {
	slices.SortStableFunc(listed, func(a, b runSummary) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.WorkflowID, b.WorkflowID))
	})
	runs := make([]pastRun, len(listed))
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(historiesAtOnce)
	for n, summary := range listed {
		reading.Go(func() error {
			recorded, err := t.history(ctx, summary)
			if _, expired := errors.AsType[*serviceerror.NotFound](err); expired {
				err = nil // Its retention has just ended, and the summary is all that is left.
			}
			runs[n] = pastRun{summary, automationOf[summary.WorkflowID], eventsOf(recorded)}
			return err
		})
	}
	err := reading.Wait()
	dropRepeatedEdits(runs)
	return runs, err
}
