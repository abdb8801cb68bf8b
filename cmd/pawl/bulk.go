package main

import (
	"context"
	"errors"
	"fmt"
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
	parallelWrites = 8
	// maxInPrompt is how many objects a prompt lists. A dry run lists all.
	maxInPrompt = 20
)

// bulkOptions let a command that acts on one object act on a selection.
type bulkOptions struct {
	followOptions
	selectorFlags
	all, dryRun, yes bool
	// selects is set if the command line has a selector or --all.
	selects bool
}

// bulkAction is what a command does to each selected object.
type bulkAction struct {
	// verb and done are as in "Replay" and "replayed".
	verb, done string
	annotate   func(metav1.Object)
	// goal is the state in which each object should end up.
	goal status.State
}

func (o *bulkOptions) addFlags(g *globals, cmd *cobra.Command, timeout time.Duration) {
	o.followOptions.addFlags(cmd, timeout)
	o.selectorFlags.addFlags(g, cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "Select every object, or all of the named kinds and namespace")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "List the objects that a selector picks, and do nothing")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Act on all that a selector picks without asking")
}

// oneOrMany accepts one object, or else kinds with a selector. A kind alone is refused, as the name may be forgotten.
func (o *bulkOptions) oneOrMany(cmd *cobra.Command, args []string) (err error) {
	if o.selects, err = hasSelector(cmd); err != nil {
		return err
	}
	o.selects = o.selects || o.all
	switch {
	case o.selects:
		return refuseEmpty(cmd, "namespace")
	case o.dryRun:
		return errors.New("--dry-run goes with a selector or --all")
	case len(args) == 0 || len(args) == 1 && !strings.Contains(args[0], "/"):
		return errors.New("name one object as KIND/NAME, as in cluster/c-prod; " +
			"or select many with --state, --tenant, -l or --all")
	}
	return oneObject(cmd, args)
}

// actOnMany needs only Kubernetes. It fails unless each object reaches the goal or is deleted.
func (g *globals) actOnMany(ctx context.Context, args []string, o bulkOptions, a bulkAction) error {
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
		return o.output.print(g.stdout, statusOf(items), selectionText(items, len(items)))
	}
	fmt.Fprint(g.stderr, selectionText(items, maxInPrompt))
	if !o.yes {
		if err := g.ask(ctx, a.verb+" "+countObjects(len(items))+"?", "--yes"); err != nil {
			return err
		}
	}
	if err := g.annotateEach(ctx, items, a); err != nil {
		return err
	}
	items, waitErr := g.awaitAllSettled(ctx, o, items)
	if items == nil {
		return waitErr
	}
	missed := slices.DeleteFunc(slices.Clone(items), func(i fleet.Item) bool { return i.State == a.goal })
	outcome := fmt.Sprintf("%s %s\n", countObjects(len(items)), strings.ToLower(string(a.goal)))
	if len(missed) > 0 {
		outcome = statusOf(items).text(3, false)
	}
	if err = errors.Join(o.output.print(g.stdout, statusOf(items), outcome), waitErr); err == nil && len(missed) > 0 {
		return fail(exitNo, "%d of %s did not end up %s", len(missed), countObjects(len(items)), a.goal)
	}
	return err
}

func selectionText(items []fleet.Item, limit int) string {
	if len(items) == 0 {
		return ""
	}
	rows := [][]string{{"OBJECT", "TENANT", "STATE", "REASON"}}
	for _, item := range items[:min(len(items), limit)] {
		rows = append(rows, []string{item.ID(), item.Tenant, string(item.State), item.Reason})
	}
	if len(items) > limit {
		return table(rows) + fmt.Sprintf("and %d more, which --dry-run lists\n", len(items)-limit)
	}
	return table(rows)
}

// annotateEach skips an object that was deleted or recreated since it was selected. It goes on after a failure.
func (g *globals) annotateEach(ctx context.Context, items []fleet.Item, a bulkAction) error {
	client, err := g.kubeClient()
	if err != nil {
		return err
	}
	var annotated atomic.Int64
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, item := range items {
		group.Go(func() error {
			_, err := annotate(ctx, client, item.Target(), a.annotate)
			if err == nil {
				annotated.Add(1)
			} else if exitCodeOf(err) == exitNotFound {
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	fmt.Fprintf(g.stderr, "The request is stored on %d of %s.\n", annotated.Load(), countObjects(len(items)))
	return err
}

// awaitAllSettled returns the state of the objects once each is settled or deleted, or when the time is up.
func (g *globals) awaitAllSettled(ctx context.Context, o bulkOptions, asked []fleet.Item) ([]fleet.Item, error) {
	selected, kinds, namespaces := map[types.UID]bool{}, map[string]bool{}, map[string]bool{}
	for _, item := range asked {
		selected[item.UID], kinds[item.Kind], namespaces[item.Namespace] = true, true, true
	}
	notAsked := func(kind object.Kind) bool { return !kinds[kind.Name] }
	selector := fleet.Selector{Kinds: slices.DeleteFunc(slices.Clone(object.Kinds), notAsked)}
	if len(namespaces) == 1 {
		selector.Namespace = asked[0].Namespace
	}
	for started, told := time.Now(), time.Now(); ; {
		listing := time.Now()
		items, err := g.selectObjects(ctx, o.selectorFlags, selector)
		if err != nil {
			return nil, err
		}
		items = slices.DeleteFunc(items, func(i fleet.Item) bool { return !selected[i.UID] })
		open := len(slices.DeleteFunc(slices.Clone(items), func(i fleet.Item) bool { return i.Answered }))
		switch {
		case open == 0:
			return items, nil
		case o.timeout > 0 && time.Since(started) > o.timeout:
			return items, fail(exitTimeout, "after %s, %d of %s had not settled. The request holds",
				o.timeout, open, countObjects(len(asked)))
		case time.Since(told) > hintAfter:
			told = time.Now()
			fmt.Fprintf(g.stderr, "Waiting for %d of %s.\n", open, countObjects(len(asked)))
		}
		sleep(ctx, max(4*followInterval, 4*time.Since(listing))) // A large fleet is listed less often.
	}
}
