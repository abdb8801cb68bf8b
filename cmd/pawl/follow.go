package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/object"
)

const (
	followInterval = 150 * time.Millisecond
	// After this long without a run, or without a worker's answer, the user is told.
	patience = 5 * time.Second
)

type followOptions struct {
	output  format
	timeout time.Duration
	ui      string
}

func (o *followOptions) addFlags(cmd *cobra.Command, timeout time.Duration) {
	o.output.addFlag(cmd)
	o.timeout = timeout
	cmd.Flags().Var(span{&o.timeout}, "timeout", "How long to follow the run; 0 for no limit")
	addUIFlag(cmd.Flags(), &o.ui)
}

// follow prints an object's steps as they end, and then its state. It fails unless that is Ready or deleted.
func (g *globals) follow(ctx context.Context, i inspector, ref object.Ref, o followOptions) error {
	live := newChecklist(g.stdout)
	if o.output.structured() {
		live = newChecklist(g.stderr)
	}
	d, err := g.awaitSettled(ctx, i, ref, o.timeout, live.update)
	live.bar.clear()
	if err != nil {
		return err
	}
	err = o.output.print(g.stdout, d, func() error {
		fmt.Fprintln(g.stdout)
		return printTable(g.stdout, headRows(d, time.Now()))
	})
	if err == nil && d.Exists && d.Ready != metav1.ConditionTrue {
		return fail(exitNo, "%s is not ready (%s)", ref, d.Reason)
	}
	return err
}

// awaitSettled calls seen with each description of the object, until it is settled.
func (g *globals) awaitSettled(ctx context.Context, i inspector, ref object.Ref, timeout time.Duration, seen func(description)) (description, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	var last description
	for hintAt := time.Now().Add(patience); ctx.Err() == nil; sleep(ctx, followInterval) {
		d, err := i.describe(ctx, ref, "")
		if deadline, bounded := ctx.Deadline(); ctx.Err() != nil || (bounded && !time.Now().Before(deadline)) {
			break
		}
		if err != nil {
			return last, err
		}
		last = d
		seen(d)
		if d.Settled {
			return d, nil
		}
		if hint := whyIdle(d); hint != "" && !hintAt.IsZero() && time.Now().After(hintAt) {
			fmt.Fprintln(g.stderr, "Still waiting:", hint)
			hintAt = time.Time{}
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return last, ctx.Err()
	}
	return last, fail(exitTimeout, "%s has not settled after %s: %s", ref, timeout, cmp.Or(whyIdle(last), last.Message, "its run is still at work"))
}

// whyIdle returns what keeps an unsettled object from being worked on, or "" if it is being worked on.
func whyIdle(d description) string {
	switch {
	case d.Name == "":
		return "no worker answered: check that `pawl run` or `pawl worker` is running"
	case d.Run == nil || !d.isAtWork():
		return "no run has started: check that `pawl run` or `pawl trigger` is running, and that `pawl status` shows no pause"
	}
	return d.Run.Incomplete
}
