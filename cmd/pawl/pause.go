package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/brake"
	"pawl.dev/pawl/internal/core/settings"
)

func newPauseCommand(g *globals) *cobra.Command {
	s := settings.Default()
	var reason string
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop all of Pawl's writes",
		Long: `Stop all of Pawl's writes, statuses included, until ` + "`pawl resume`" + `. Once this returns, no step
starts. Running steps are interrupted after their current call. Plans still work. This needs no Temporal.`,
		Example: `  pawl pause -m "GitLab is being upgraded"`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return g.pause(cmd.Context(), s, reason) },
	}
	cmd.Flags().StringVarP(&reason, "reason", "m", "", "Say why")
	addSystemNamespaceFlag(cmd.Flags(), &s)
	return cmd
}

func newResumeCommand(g *globals) *cobra.Command {
	s := settings.Default()
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "End a pause",
		Long:    "End a pause. Runs continue, and Pawl acts on the changes made meanwhile. This needs no Temporal.",
		Example: `  pawl resume`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return g.resume(cmd.Context(), s) },
	}
	addSystemNamespaceFlag(cmd.Flags(), &s)
	return cmd
}

func (g *globals) brakes(s settings.Settings) (kube.Brakes, error) {
	client, err := g.kubeClient()
	return kube.Brakes{Client: client, Namespace: s.SystemNamespace}, err
}

func (g *globals) pause(ctx context.Context, s settings.Settings, reason string) error {
	brakes, err := g.brakes(s)
	if err != nil {
		return err
	}
	user, _ := brakes.Client.WhoAmI(ctx) // An unknown user must not keep the pause from being stored.
	stored, err := brakes.Pause(ctx, brake.Pause{By: user, Reason: reason})
	// The namespace is checked only afterwards, so that a missing Secret cannot prevent a pause.
	if elsewhere := checkSystemNamespace(ctx, brakes.Client, s.SystemNamespace); elsewhere != nil || err != nil {
		return cmp.Or(elsewhere, err)
	}
	sleep(ctx, brake.CacheTTL)
	pause, err := brakes.Paused(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("%w. The pause is stored, and holds from now on", err)
	case pause == nil:
		return fail(exitNo, "someone has resumed Pawl meanwhile")
	case stored:
		_, err = fmt.Fprintln(g.stdout, "Pawl is paused. `pawl resume` lets it go on.")
	default:
		_, err = fmt.Fprintln(g.stdout, "Pawl is already paused,", pause)
	}
	return err
}

func (g *globals) resume(ctx context.Context, s settings.Settings) error {
	brakes, err := g.brakes(s)
	if err != nil {
		return err
	}
	resumed, err := brakes.Resume(ctx)
	if resumed {
		_, err = fmt.Fprintln(g.stdout, "Pawl is resumed.")
	} else if err == nil {
		_, err = fmt.Fprintf(g.stdout, "Pawl is not paused in the namespace %s.\n", s.SystemNamespace)
	}
	return err
}
