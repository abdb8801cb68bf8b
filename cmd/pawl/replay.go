package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

type replayOptions struct {
	bulkOptions
	verify bool
	files  []string
	limit  int
}

func newReplayCommand(g *globals) *cobra.Command {
	var o replayOptions
	cmd := &cobra.Command{
		Use:   "replay (KIND/NAME | [KIND] SELECTOR | --verify [KIND[/NAME]])",
		Short: "Run an object's workflow again, or check histories against this binary",
		Long: `Run an object's workflow again now, and follow it to the end, or to a request for approval.
This also ends a cancellation. It exits 1 unless the run leaves the object Ready or deleted.

With --state, --reason, --tenant, -l or --all it lists the selected objects, asks, and replays them all.

With --verify nothing is run or written. The histories of every open run, and of the latest closed ones,
are replayed against the workflow code of this binary. Do that with a new binary before you deploy it.`,
		Example: `  # Try again after fixing something that Pawl cannot watch
  pawl replay cluster/c-prod

  # Replay everything that is stalled for a tenant
  pawl replay --tenant t-acme --state stalled

  # Would this binary carry on the runs that are open?
  pawl replay --verify

  # Check a history that was downloaded from the Temporal UI
  pawl replay --verify -f history.json`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch selects, _ := hasSelector(cmd); {
			case o.verify && (selects || o.all || o.dryRun):
				return errors.New("--verify takes a KIND or KIND/NAME, and no selector")
			case o.verify && len(o.files) > 0 && len(args) > 0:
				return errors.New("name either files or objects, not both")
			case o.verify:
				return cobra.MaximumNArgs(2)(cmd, args)
			case len(o.files) > 0 || cmd.Flags().Changed("limit"):
				return errors.New("--filename and --limit go with --verify")
			}
			return o.oneOrMany(cmd, args)
		},
		ValidArgsFunction: g.completeObject,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.verify {
				return g.verify(cmd.Context(), args, o)
			}
			return g.replay(cmd.Context(), args, o)
		},
	}
	cmd.Flags().BoolVar(&o.verify, "verify", false, "Replay recorded histories against this binary; change nothing")
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "With --verify: a JSON history to check instead")
	cmd.Flags().IntVar(&o.limit, "limit", 100, "With --verify: how many closed runs to check; 0 for all")
	o.addFlags(g, cmd, 5*time.Minute)
	return cmd
}

func (g *globals) replay(ctx context.Context, args []string, o replayOptions) error {
	request := newRequest()
	edit := func(obj metav1.Object) { object.RequestReplay(obj, request) }
	if o.selects {
		replay := bulkAction{verb: "Replay", done: "replayed", goal: status.StateReady, annotate: edit}
		return g.actOnMany(ctx, args, o.bulkOptions, replay)
	}
	ref, err := g.parseRef(args)
	if err != nil {
		return err
	}
	o.untilAsked = true
	return g.requestRun(ctx, ref, edit, o.followOptions)
}

func newRequest() string { return time.Now().UTC().Format(time.RFC3339Nano) }

// requestRun stores the request that edit makes, and follows the run that answers it.
func (g *globals) requestRun(ctx context.Context, ref object.Ref, edit func(metav1.Object), o followOptions) error {
	i, err := g.newInspector(ctx, ref, o)
	if err != nil {
		return err
	}
	defer i.temporal.Close()
	if _, err := annotate(ctx, i.kube, step.Target{Ref: ref}, edit); err != nil {
		return err
	}
	return i.follow(ctx)
}
