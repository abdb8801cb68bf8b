package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

type rotateOptions struct {
	followOptions
	bootstrapToken bool
}

func newRotateCommand(g *globals) *cobra.Command {
	var o rotateOptions
	cmd := &cobra.Command{
		Use:   "rotate KIND/NAME",
		Short: "Replace an object's tokens, so that the old ones stop working",
		Long: `Replace the tokens of a Cluster, Tenant, GitRepo or bridge wherever Pawl stores them, and follow the run.
This covers the ServiceAccount's token, a bootstrap token that is still valid, the token of a join, the repo's access
token, and a bridge's two tokens. A bridge's Synapse restarts. Give the new token to everything that uses the old one.`,
		Example: `  # A Cluster's token has leaked
  pawl rotate cluster/c-prod

  # The same, with a bootstrap token to install its agent again
  pawl rotate cluster/c-prod --bootstrap-token

  pawl rotate heisenbridge/irc -n matrix`,
		Args:              oneObject,
		ValidArgsFunction: g.completeObject,
		RunE:              func(cmd *cobra.Command, args []string) error { return g.rotate(cmd.Context(), args, o) },
	}
	cmd.Flags().BoolVar(&o.bootstrapToken, "bootstrap-token", false,
		"Give a Cluster a new bootstrap token even if its last one has expired or was spent")
	o.addFlags(cmd, 5*time.Minute)
	return cmd
}

func (g *globals) rotate(ctx context.Context, args []string, o rotateOptions) error {
	ref, err := g.parseRef(args)
	if err != nil {
		return err
	}
	withTokens := append([]object.Kind{object.Cluster, object.Tenant, object.GitRepo}, object.BridgeKinds...)
	request := newRequest()
	switch {
	case !slices.ContainsFunc(withTokens, func(kind object.Kind) bool { return kind.Name == ref.Kind }):
		return fail(exitUsage, "a %s has no tokens to rotate: "+
			"name a Cluster, a Tenant, a GitRepo or a bridge", ref.Kind)
	case o.bootstrapToken && ref.Kind != object.Cluster.Name:
		return fail(exitUsage, "only a Cluster has a bootstrap token")
	case o.bootstrapToken:
		request += v1alpha1.RotateBootstrapToken
	}
	edit := func(obj metav1.Object) { object.RequestRotation(obj, request) }
	return g.requestRun(ctx, ref, edit, o.followOptions)
}
