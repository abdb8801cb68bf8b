package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/step"
)

const (
	followInterval = 150 * time.Millisecond
	// hintAfter is how long a wait may last before the user is told its cause.
	hintAfter = 5 * time.Second
)

type followOptions struct {
	output  format
	timeout time.Duration
	ui      string
	// untilAsked also ends the following at a request for approval, which may stay open for days.
	untilAsked bool
}

func (o *followOptions) addFlags(cmd *cobra.Command, timeout time.Duration) {
	o.output.addFlag(cmd)
	o.timeout = timeout
	cmd.Flags().Var(durationFlag{&o.timeout}, "timeout", "How long to follow the run; 0 for no limit")
	cmd.Flags().StringVar(&o.ui, "ui-url", "", "Address of Temporal's web UI, for links, or none")
	fromEnvironment(cmd.Flags().Lookup("ui-url"))
}

// follow prints an object's steps as they end, and then its state. It fails unless the object is Ready or deleted.
func (i inspector) follow(ctx context.Context) error {
	live := newChecklist(i.stdout)
	if i.output.structured() {
		live = newChecklist(i.stderr)
	}
	d, err := i.awaitSettled(ctx, live.update)
	live.bar.clear()
	if err != nil {
		return err
	}
	err = i.output.print(i.stdout, d, "\n"+table(summaryRows(d, time.Now())))
	if err == nil && d.Exists && d.Ready != metav1.ConditionTrue {
		return fail(exitNo, "%s is not ready (%s)", i.ref, d.Reason)
	}
	return err
}

// awaitSettled polls the object until it is settled, and calls seen with each description.
func (i inspector) awaitSettled(ctx context.Context, seen func(description)) (description, error) {
	if i.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, i.timeout)
		defer cancel()
	}
	var last description
	for hintAt := time.Now().Add(hintAfter); ctx.Err() == nil; sleep(ctx, followInterval) {
		d, err := i.inspect(ctx, "")
		if deadline, bounded := ctx.Deadline(); ctx.Err() != nil || (bounded && !time.Now().Before(deadline)) {
			break
		}
		if err != nil {
			return last, err
		}
		last = d
		seen(d)
		if d.Settled || d.asks && i.untilAsked {
			return d, nil
		}
		if hint := whyIdle(d); hint != "" && !hintAt.IsZero() && time.Now().After(hintAt) {
			fmt.Fprintln(i.stderr, "Still waiting:", hint)
			hintAt = time.Time{}
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return last, ctx.Err()
	}
	cause := cmp.Or(whyIdle(last), last.Message, "its run is still at work")
	return last, fail(exitTimeout, "%s has not settled after %s: %s", i.ref, i.timeout, cause)
}

// whyIdle returns what keeps an unsettled object from being worked on, or "" if it is being worked on.
func whyIdle(d description) string {
	switch {
	case d.Name == "":
		return "no worker answered: check that `pawl run` or `pawl worker` is running"
	case d.Run == nil || !d.hasOpenRun():
		return "no run has started: check that `pawl run` or `pawl trigger` is running, " +
			"and that `pawl status` shows no pause"
	}
	return d.Run.Incomplete
}

// checklist prints the steps of a run as their states change.
type checklist struct {
	out io.Writer
	bar *bar
	// printed holds the state and the error last printed for each step of each run.
	printed map[string]string
	// followed holds the runs that were seen open.
	followed map[string]bool
	// announced is the time of the next pass that was last printed.
	announced time.Time
}

func newChecklist(out io.Writer) *checklist {
	progress := &bar{out: out, inPlace: isTerminal(out)}
	return &checklist{out: out, bar: progress, printed: map[string]string{}, followed: map[string]bool{}}
}

func (c *checklist) update(d description) {
	for _, r := range d.runs() {
		// While the object is unsettled, a run that was never seen open is older than the awaited change.
		if !r.open() && !d.Settled && !c.followed[r.RunID] {
			continue
		}
		c.followed[r.RunID] = true
		for _, step := range r.Steps {
			c.updateStep(r.RunID+step.Summary, step)
		}
	}
	// A Tenant that only waits for its rollout has nothing to announce.
	if d.Run == nil || d.Replication != nil && d.Replication.open() && d.Replication.NextPass.IsZero() {
		return
	}
	if wait := time.Until(d.Run.NextPass); wait > 0 && !d.Run.NextPass.Equal(c.announced) {
		c.announced = d.Run.NextPass
		c.print(fmt.Sprintf("Pass %d ended with %s. The next is in %s, or as soon as something changes.\n",
			d.Run.Passes, d.Reason, shortDuration(wait.Seconds())))
	}
}

func (c *checklist) updateStep(key string, step describedStep) {
	latest := string(step.State) + step.LastError
	if step.State == run.StepDone {
		latest = string(step.State)
	}
	// A running step is printed once, and only if it takes a second or reports progress.
	quiet := step.State == run.StepRunning && (step.Seconds < 1 && step.Progress == nil || c.printed[key] != "")
	if !quiet && c.printed[key] != latest {
		if len(c.printed) == 0 {
			c.print(stepsHeading)
		}
		c.printed[key] = latest
		c.print(stepLines(step))
	}
	if step.Progress != nil {
		c.bar.show(*step.Progress)
	}
}

func (c *checklist) print(lines string) {
	c.bar.clear()
	fmt.Fprint(c.out, lines)
}

const barWidth = 20

// bar is the progress bar of a long step. On a terminal it is redrawn in place. Elsewhere each new mark prints a line.
type bar struct {
	out     io.Writer
	inPlace bool
	shown   step.Meter
}

func (b *bar) show(m step.Meter) {
	switch {
	case b.inPlace && m != b.shown:
		fmt.Fprint(b.out, "\r\x1b[K"+barLine(m))
	case !b.inPlace && (b.shown.Total == 0 || marks(m) != marks(b.shown)):
		fmt.Fprintln(b.out, barLine(m))
	}
	b.shown = m
}

func (b *bar) clear() {
	if b.inPlace && b.shown.Total > 0 {
		fmt.Fprint(b.out, "\r\x1b[K")
		b.shown = step.Meter{}
	}
}

func marks(m step.Meter) int { return min(max(barWidth*m.Done/max(m.Total, 1), 0), barWidth) }

// barLine is short enough for 80 columns, as a line that wraps cannot be redrawn.
func barLine(m step.Meter) string {
	drawn := fmt.Sprintf("[%-*s] %d/%d %s", barWidth, strings.Repeat("#", marks(m)), m.Done, m.Total, m.Unit)
	return fmt.Sprintf("%-12s %s", "", drawn)
}
