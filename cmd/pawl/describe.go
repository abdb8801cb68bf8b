package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
)

type describeOptions struct {
	followOptions
	watch bool
	runID string
}

func newDescribeCommand(g *globals) *cobra.Command {
	var o describeOptions
	cmd := &cobra.Command{
		Use:   "describe KIND/NAME",
		Short: "Show the steps of an object's latest run",
		Long: `Show an object's state, and the steps of its latest run with their state, duration, attempts
and last error. The steps of its Automations follow. For another project's object, only its Automations are shown.
With --watch, follow the run to its end, and exit 1 unless it leaves the object Ready or deleted.`,
		Example: `  # Why is this Cluster not ready?
  pawl describe cluster/c-prod

  # Follow a run as it happens
  kubectl apply -f cluster.yaml && pawl describe cluster/c-prod --watch`,
		Args:              oneObject,
		ValidArgsFunction: g.completeObject,
		RunE:              func(cmd *cobra.Command, args []string) error { return g.describe(cmd.Context(), args, o) },
	}
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "Follow the run until it ends")
	cmd.Flags().StringVar(&o.runID, "run", "", "Show the run with this `ID`, from pawl runs -o wide")
	o.addFlags(cmd, 0)
	return cmd
}

func (g *globals) describe(ctx context.Context, args []string, o describeOptions) error {
	if matched, isForeign := g.parseForeign(args); isForeign {
		return g.describeForeign(ctx, matched, o)
	}
	ref, err := g.parseRef(args)
	if err != nil {
		return err
	}
	if o.runID != "" && (o.watch || uuid.Validate(o.runID) != nil) {
		return fail(exitUsage, "--run takes a whole run ID from `pawl runs -o wide`, and does not go with --watch")
	}
	i, err := g.newInspector(ctx, ref, o.followOptions)
	if err != nil {
		return err
	}
	defer i.temporal.Close()
	d, err := i.inspect(ctx, o.runID)
	if err == nil {
		d.Automations, err = describeAutomations(ctx, i.kube, matchedAs(ref))
	}
	if err != nil {
		return err
	}
	return i.show(ctx, d, o)
}

func (i inspector) show(ctx context.Context, d description, o describeOptions) error {
	switch {
	case d.Run == nil && o.runID != "":
		return fail(exitNotFound, "Temporal remembers no run %s of %s", o.runID, i.ref)
	case d.Run == nil && i.ref.Kind == object.Namespace.Name && len(d.Automations) > 0:
		return i.describeForeign(ctx, matchedAs(i.ref), o)
	case d.Run == nil && i.ref.Kind == object.Namespace.Name:
		return fail(exitNotFound, "Temporal remembers no run of %s: "+
			"a namespace has one only when it is filled or repaired", i.ref)
	case d.Run == nil && !d.Exists:
		return notFound(i.ref)
	case o.watch:
		return i.follow(ctx)
	}
	if err := o.output.print(i.stdout, d, d.text(time.Now())); err != nil {
		return err
	}
	if !d.Exists && o.runID == "" {
		return fail(exitNotFound, "%s no longer exists; that was its last run", i.ref)
	}
	return nil
}

func (d description) text(now time.Time) string {
	lines := table(summaryRows(d, now))
	if d.Run != nil && len(d.Run.Steps) > 0 {
		lines += "\n" + stepsHeading
	}
	for _, r := range d.runs() {
		for _, step := range r.Steps {
			lines += stepLines(step)
			if step.Progress != nil {
				lines += barLine(*step.Progress) + "\n"
			}
		}
	}
	return lines + automationLines(d.Automations)
}

func summaryRows(d description, now time.Time) [][]string {
	ready := string(d.Ready)
	switch {
	case !d.Exists:
		ready = "Deleted"
	case d.Reason != "":
		ready += " (" + d.Reason + ")"
	}
	rows := [][]string{{"Object:", d.ID()}, {"Ready:", ready}}
	add := func(label, value string) {
		if value != "" {
			rows = append(rows, []string{label, value})
		}
	}
	add("Message:", d.Message)
	for _, problem := range d.Problems {
		add("Problem:", problem)
	}
	if !d.Settled && !d.hasOpenRun() {
		add("Waiting:", whyIdle(d))
	}
	if d.Run == nil {
		add("Run:", "none that Temporal remembers")
		return rows
	}
	add("Run:", runSentence(d.Run, now))
	if d.Run.NextPass.After(now) {
		wait := shortDuration(d.Run.NextPass.Sub(now).Seconds())
		add("Next pass:", "in "+wait+", or as soon as something changes")
	}
	add("Steps:", d.Run.Incomplete)
	add("Temporal UI:", d.Run.URL)
	if r := d.Replication; r != nil {
		add("Copies' run:", runSentence(r, now))
		add("Temporal UI:", r.URL)
	}
	return rows
}

func runSentence(r *describedRun, now time.Time) string {
	return fmt.Sprintf("%s, started %s because %s (%s)",
		r.Status, ago(r.Started, now), cmp.Or(r.Reason, "someone started it"), shortDuration(r.Seconds))
}

// The columns have fixed widths, so that lines which are printed one by one line up.
const stepColumns = "%-12s %-9s %-9s %s\n"

var stepsHeading = fmt.Sprintf(stepColumns, "STATE", "DURATION", "ATTEMPTS", "STEP")

func stepLines(step describedStep) string {
	duration, attempts := shortDuration(step.Seconds), fmt.Sprint(step.Attempts)
	if step.State == run.StepSkipped {
		duration, attempts = "-", "-"
	}
	lines := fmt.Sprintf(stepColumns, step.State, duration, attempts, step.Summary)
	for _, detail := range (run.Step{Changes: step.Changes, Note: step.Note, LastError: step.LastError}).Details() {
		lines += fmt.Sprintf(stepColumns, "", "", "", "  "+detail)
	}
	return lines
}
