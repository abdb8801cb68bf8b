package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/cmd/pawl/internal/fleet"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
)

const (
	writesAtOnce = 8
	// A question shows this many of the objects. A dry run shows all.
	namedInQuestion = 20
)

// manyOptions let a command that acts on one object act on a selection.
type manyOptions struct {
	selectorFlags
	all, dryRun, yes bool
	// selects is set if the command line has a selector or --all.
	selects bool
}

// action is what such a command does to each object.
type action struct {
	// verb and done are as in "Replay" and "replayed".
	verb, done string
	note       func(metav1.Object)
	// goal is the state in which it should leave an object.
	goal status.State
}

func (o *manyOptions) addFlags(g *globals, cmd *cobra.Command) {
	o.selectorFlags.addFlags(g, cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "Every object, or every one of the kinds and the namespace that are named")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "List the objects that a selector picks, and do nothing")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Act on all that a selector picks without asking")
}

// oneOrMany accepts one object, or else kinds with a selector. A kind alone is more likely a name that was forgotten.
func (o *manyOptions) oneOrMany(cmd *cobra.Command, args []string) (err error) {
	if o.selects, err = hasSelector(cmd); err != nil {
		return err
	}
	switch o.selects = o.selects || o.all; {
	case o.selects:
		return refuseEmpty(cmd, "namespace")
	case o.dryRun:
		return errors.New("--dry-run goes with a selector or --all")
	case len(args) == 0 || len(args) == 1 && !strings.Contains(args[0], "/"):
		return errors.New("name one object as KIND/NAME, as in cluster/c-prod; or select many with --state, --tenant, -l or --all")
	}
	return oneObject(cmd, args)
}

// actOnMany needs only Kubernetes. It fails unless each object reaches the goal or is deleted.
func (g *globals) actOnMany(ctx context.Context, args []string, o manyOptions, follow followOptions, a action) error {
	selector, err := g.selector(o.selectorFlags, args)
	if err != nil {
		return err
	}
	items, err := g.selectObjects(ctx, o.selectorFlags, selector)
	if err != nil {
		return err
	}
	if len(items) == 0 || o.dryRun {
		defer fmt.Fprintf(g.stderr, "%s would be %s.\n", countObjects(len(items)), a.done)
		return follow.output.print(g.stdout, statusOf(items), func() error { return printSelection(g.stdout, items, len(items)) })
	}
	if err := g.confirmSelection(ctx, items, a, o.yes); err != nil {
		return err
	}
	if err := g.noteOnEach(ctx, items, a); err != nil {
		return err
	}
	items, waitErr := g.awaitAnswers(ctx, o.selectorFlags, items, follow.timeout)
	if items == nil {
		return waitErr
	}
	missed := slices.DeleteFunc(slices.Clone(items), func(i fleet.Item) bool { return i.State == a.goal })
	err = follow.output.print(g.stdout, statusOf(items), func() error {
		if len(missed) > 0 {
			return statusOf(items).print(g.stdout, 3, false, time.Now())
		}
		_, err := fmt.Fprintf(g.stdout, "%s %s\n", countObjects(len(items)), strings.ToLower(string(a.goal)))
		return err
	})
	if err = errors.Join(err, waitErr); err == nil && len(missed) > 0 {
		return fail(exitNo, "%d of %s did not end up %s", len(missed), countObjects(len(items)), a.goal)
	}
	return err
}

func printSelection(out io.Writer, items []fleet.Item, limit int) error {
	if len(items) == 0 {
		return nil
	}
	rows := [][]string{{"OBJECT", "TENANT", "STATE", "REASON"}}
	for _, item := range items[:min(len(items), limit)] {
		rows = append(rows, []string{item.ID(), item.Tenant, string(item.State), item.Reason})
	}
	err := printTable(out, rows)
	if len(items) > limit {
		fmt.Fprintf(out, "and %d more, which --dry-run lists\n", len(items)-limit)
	}
	return err
}

func (g *globals) confirmSelection(ctx context.Context, items []fleet.Item, a action, yes bool) error {
	if err := printSelection(g.stderr, items, namedInQuestion); err != nil || yes {
		return err
	}
	return g.ask(ctx, a.verb+" "+countObjects(len(items))+"?", "--yes")
}

// noteOnEach leaves out an object that has gone or been replaced since it was selected, and goes on after a failure.
func (g *globals) noteOnEach(ctx context.Context, items []fleet.Item, a action) error {
	client, err := g.kubeClient()
	if err != nil {
		return err
	}
	var noted atomic.Int64
	var group errgroup.Group
	group.SetLimit(writesAtOnce)
	for _, item := range items {
		group.Go(func() error {
			_, err := annotate(ctx, client, item.Target(), a.note)
			if err == nil {
				noted.Add(1)
			} else if exitCodeOf(err) == exitNotFound {
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	fmt.Fprintf(g.stderr, "The request is stored on %d of %s.\n", noted.Load(), countObjects(len(items)))
	return err
}

// awaitAnswers returns how the objects are doing once each has answered or gone, or when the time is up.
func (g *globals) awaitAnswers(ctx context.Context, f selectorFlags, asked []fleet.Item, timeout time.Duration) ([]fleet.Item, error) {
	var selector fleet.Selector
	selected, namespaces := map[types.UID]bool{}, map[string]bool{}
	for _, item := range asked {
		selected[item.UID], namespaces[item.Namespace] = true, true
	}
	for _, kind := range object.Kinds {
		if slices.ContainsFunc(asked, func(i fleet.Item) bool { return i.Kind == kind.Name }) {
			selector.Kinds = append(selector.Kinds, kind)
		}
	}
	if len(namespaces) == 1 {
		selector.Namespace = asked[0].Namespace
	}
	for started, told := time.Now(), time.Now(); ; {
		listing := time.Now()
		items, err := g.selectObjects(ctx, f, selector)
		if err != nil {
			return nil, err
		}
		items = slices.DeleteFunc(items, func(i fleet.Item) bool { return !selected[i.UID] })
		open := len(slices.DeleteFunc(slices.Clone(items), func(i fleet.Item) bool { return i.Answered }))
		switch {
		case open == 0:
			return items, nil
		case timeout > 0 && time.Since(started) > timeout:
			return items, fail(exitTimeout, "after %s, %d of %s had not settled. The request holds", timeout, open, countObjects(len(asked)))
		case time.Since(told) > patience:
			told = time.Now()
			fmt.Fprintf(g.stderr, "Waiting for %d of %s.\n", open, countObjects(len(asked)))
		}
		sleep(ctx, max(4*followInterval, 4*time.Since(listing))) // A large fleet is listed less often.
	}
}
