package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/cmd/pawl/internal/restore"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/text"
)

type restoreOptions struct {
	since    time.Duration
	tenant   string
	dryRun   bool
	output   format
	settings settings.Settings
}

func newRestoreCommand(g *globals) *cobra.Command {
	o := restoreOptions{settings: settings.Default()}
	cmd := &cobra.Command{
		Use:   "restore [KIND/NAME | --since DURATION]",
		Short: "Take deletions back",
		Long: `Apply deleted objects again from their archives, with the same repos, passwords, keys and tokens.
This also works for an object that still exists because it is protected, or its teardown is held back or stuck.
A Cluster brings its Tenant back too. With no argument, this lists what can be restored. It needs only Kubernetes.`,
		Example: `  # What can be restored?
  pawl restore

  pawl restore cluster/c-prod

  # Take back a bad prune
  pawl restore --since 30m --dry-run
  pawl restore --since 30m`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch hasSince := cmd.Flags().Changed("since"); {
			case hasSince && o.since == 0:
				return errors.New("--since is 0: say how far to go back, as in 30m")
			case hasSince && len(args) > 0:
				return errors.New("name one object or use --since, not both")
			case len(args) > 0:
				return oneObject(cmd, args)
			}
			return refuseEmpty(cmd, "tenant", "namespace")
		},
		RunE: func(cmd *cobra.Command, args []string) error { return g.restore(cmd.Context(), args, o) },
	}
	flags := cmd.Flags()
	flags.Var(durationFlag{&o.since}, "since", "Restore all that was deleted within this time, as in 30m")
	flags.StringVar(&o.tenant, "tenant", "", "Take only this Tenant and its Clusters")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Only list the objects, and check that Kubernetes would accept them")
	addSystemNamespaceFlag(flags, &o.settings)
	o.output.addFlag(cmd)
	return cmd
}

func (g *globals) restore(ctx context.Context, args []string, o restoreOptions) (err error) {
	var named object.Ref
	if len(args) > 0 {
		if named, err = g.parseRef(args); err != nil {
			return err
		}
	}
	pick := g.restoreFilter(named, o)
	client, err := g.kubeClient()
	if err != nil {
		return err
	}
	if err := checkSystemNamespace(ctx, client, o.settings.SystemNamespace); err != nil {
		return err
	}
	archives := kube.Archives{Client: client, Namespace: o.settings.SystemNamespace}
	restorer := restore.Restorer{Archives: archives, LeaveToRuns: len(args) == 0}
	all, err := restorer.Find(ctx)
	if err != nil {
		return err
	}
	if len(args) == 0 && o.since == 0 {
		skip := func(d restore.Deleted) bool { return !pick(d) }
		listed := slices.DeleteFunc(append([]restore.Deleted{}, all...), skip)
		if len(listed) == 0 && !o.output.structured() {
			fmt.Fprintln(g.stderr, "Nothing can be restored.")
			return nil
		}
		return o.output.print(g.stdout, map[string]any{"objects": listed}, table(deletedRows(listed)))
	}
	chosen, ambiguous := restore.Choose(all, pick)
	switch {
	case len(chosen) == 0 && len(ambiguous) > 0:
		return errors.Join(ambiguous...)
	case len(chosen) == 0 && len(args) > 0:
		return explainNotRestorable(ctx, client, named, all)
	}
	err = g.restoreEach(ctx, restorer, chosen, o)
	if left := restore.ClustersLeft(all, chosen); len(left) > 0 {
		fmt.Fprintf(g.stderr, "Still deleted: %s. "+
			"`pawl restore --since DURATION --tenant NAME` takes a Tenant's Clusters too.\n", text.Some(left, 10))
	}
	return errors.Join(append(ambiguous, err)...)
}

// restoreFilter picks the named object. If named is the zero value, it picks by the flags alone.
func (g *globals) restoreFilter(named object.Ref, o restoreOptions) func(restore.Deleted) bool {
	namespace, earliest := g.kubeOverrides.Context.Namespace, time.Now().Add(-o.since).Truncate(time.Second)
	return func(d restore.Deleted) bool {
		switch {
		case o.tenant != "" && d.Tenant != o.tenant && d.Ref != object.Tenant.Ref("", o.tenant):
			return false
		case named.Name != "":
			return d.Ref == named.Parent()
		}
		// An object that has only just vanished has no deletion time yet.
		isRecent := o.since == 0 || d.DeletedAt.IsZero() || !d.DeletedAt.Before(earliest)
		return isRecent && (namespace == "" || d.Namespace == namespace)
	}
}

func explainNotRestorable(ctx context.Context, client *kube.Client, ref object.Ref, all []restore.Deleted) error {
	if slices.ContainsFunc(all, func(d restore.Deleted) bool { return d.Ref == ref }) {
		return fail(exitNotFound, "%s can be restored, but --tenant leaves it out: "+
			"`pawl restore` lists its Tenant", ref)
	}
	switch obj, err := client.GetObject(ctx, ref); {
	case err != nil:
		return err
	case ref.Kind == object.AutomationRun.Name:
		return fail(exitNo, "a run comes back by itself: "+
			"restore its Automation or its object, or make that match again")
	case obj != nil:
		return fail(exitNo, "%s exists and is not being deleted, so there is nothing to restore", ref)
	}
	return fail(exitNotFound, "found no archive of %s. Check the kind and the name: `pawl restore` lists what can be "+
		"restored. An archive is missing only if it has expired, or the deletionPolicy was Delete", ref)
}

// restoreEach goes on after a failure.
func (g *globals) restoreEach(ctx context.Context, r restore.Restorer, list []restore.Deleted, o restoreOptions) error {
	progress, verb := g.stdout, "restored"
	if o.output.structured() {
		progress = g.stderr
	}
	if o.dryRun {
		verb = "would be restored"
	}
	done := []restore.Deleted{}
	var failures []error
	for _, d := range list {
		switch loss, err := r.Restore(ctx, d, o.dryRun); {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, restore.ErrExists), errors.Is(err, restore.ErrLeftToRun):
			fmt.Fprintln(progress, d.ID(), err)
		case err != nil:
			failures = append(failures, fmt.Errorf("%s is not restored: %w", d.Ref, err))
		default:
			done = append(done, d)
			fmt.Fprintln(progress, d.ID(), verb)
			if loss != "" {
				fmt.Fprintf(g.stderr, "Warning for %s: %s.\n", d.ID(), loss)
			}
		}
	}
	if len(list) == 0 {
		fmt.Fprintln(g.stderr, "Found nothing to restore with these flags. `pawl restore` lists what can.")
	} else if len(done) > 0 && !o.dryRun {
		fmt.Fprintln(g.stderr, "Pawl now takes back what was made. `pawl status` shows how far it is.")
	}
	return errors.Join(append(failures, o.output.print(g.stdout, map[string]any{"objects": done}, ""))...)
}

func deletedRows(deleted []restore.Deleted) [][]string {
	rows, now := [][]string{{"OBJECT", "TENANT", "STATE", "DELETED", "EXPIRES"}}, time.Now()
	for _, d := range deleted {
		var since, expires string
		if !d.DeletedAt.IsZero() {
			since = ago(d.DeletedAt, now)
		}
		if !d.ExpiresAt.IsZero() {
			expires = "in " + duration.HumanDuration(d.ExpiresAt.Sub(now))
		}
		rows = append(rows, []string{d.ID(), d.Tenant, string(d.State), since, expires})
	}
	return rows
}
