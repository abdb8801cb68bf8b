package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/cmd/pawl/internal/release"
)

type releaseOptions struct {
	teardownOptions
	keepRecord bool
	output     format
}

func newReleaseCommand(g *globals) *cobra.Command {
	var o releaseOptions
	cmd := &cobra.Command{
		Use:   "release (KIND/NAME | --held [KIND])",
		Short: "Give up a teardown, and list what is left behind",
		Long: `Give up the teardown of an object that is being deleted, and remove its finalizer. This lists what Pawl
has created for the object and not yet removed. All of that stays, and Pawl no longer manages it.
This needs only Kubernetes. If the deletion was a mistake, see ` + "`pawl restore --help`.",
		Example: `  # The git host is gone for good
  pawl release cluster/c-old`,
		RunE: func(cmd *cobra.Command, args []string) error { return g.release(cmd.Context(), args, o) },
	}
	o.addFlags(g, cmd)
	cmd.Flags().BoolVar(&o.keepRecord, "keep-record", false,
		"Keep Pawl's record, so that the object owns what was left behind when it is applied again")
	addArchiveRetentionFlag(cmd.Flags(), &o.settings)
	o.output.addFlag(cmd)
	return cmd
}

func (g *globals) release(ctx context.Context, args []string, o releaseOptions) error {
	targets, err := g.findTeardowns(ctx, args, o.teardownOptions)
	if err != nil {
		return err
	}
	// This is only a warning, so that objects can be released after Pawl was uninstalled.
	if err := checkSystemNamespace(ctx, o.kube, o.settings.SystemNamespace); err != nil {
		fmt.Fprintln(g.stderr, "warning: the list may lack what records name, because", err)
	}
	s := o.settings
	releaser := release.Releaser{Kube: o.kube, Namespace: s.SystemNamespace, Retention: s.ArchiveRetention}
	found, err := releaser.Find(ctx, targets)
	if err != nil {
		return err
	}
	// The list is printed first, because the release deletes the records that it is made from.
	if err := o.output.print(g.stdout, found, remainsText(found)); err != nil || o.dryRun || len(targets) == 0 {
		return err
	}
	if o.held && !o.yes {
		if err := g.ask(ctx, fmt.Sprintf("Give up these %d teardowns?", len(targets)), "--yes"); err != nil {
			return err
		}
	}
	var failures []error
	for _, remains := range found.Objects {
		switch err := releaser.Release(ctx, remains, o.keepRecord); {
		case errors.Is(err, release.ErrGone):
			failures = append(failures, fail(exitNotFound, "%s %w", remains.Ref, err))
		case err != nil:
			failures = append(failures, err)
		default:
			fmt.Fprintln(g.stderr, remains.ID(), "released")
		}
	}
	return errors.Join(failures...)
}

func remainsText(found release.Findings) string {
	var lines strings.Builder
	for _, remains := range found.Objects {
		if len(remains.LeftBehind) == 0 {
			fmt.Fprintln(&lines, remains.Ref, "leaves nothing behind.")
		} else {
			fmt.Fprintf(&lines, "%s leaves behind:\n  %s\n", remains.Ref, strings.Join(remains.LeftBehind, "\n  "))
		}
	}
	if len(found.Unlisted) > 0 {
		unlisted := strings.Join(found.Unlisted, ", ")
		fmt.Fprintf(&lines, "There may be more among the kinds that cannot be listed: %s.\n", unlisted)
	}
	return lines.String()
}
