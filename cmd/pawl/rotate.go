package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

type rotateOptions struct {
	followOptions
	bootstrapToken bool
	secret         string
	adopted        bool
	settings       settings.Settings
}

func newRotateCommand(g *globals) *cobra.Command {
	o := rotateOptions{settings: settings.Default()}
	cmd := &cobra.Command{
		Use:   "rotate (KIND/NAME | --secret PATH)",
		Short: "Replace an object's tokens, or the generated values of a Vault secret",
		Long: `Replace the tokens of a Cluster, Tenant, GitRepo or bridge wherever Pawl stores them, and follow the run.
This covers the ServiceAccount's token, a bootstrap token that is still valid, the token of a join, the repo's access
token, and a bridge's two tokens. A bridge's Synapse restarts. Give the new token to everything that uses the old one.

With --secret, replace only the generated values of one Vault secret, and follow the run of the Cluster, Tenant or
AutomationRun that keeps it. Each value before stays in KEY.previous. You need no access to Vault.`,
		Example: `  # A Cluster's token has leaked
  pawl rotate cluster/c-prod

  # The same, with a bootstrap token to install its agent again
  pawl rotate cluster/c-prod --bootstrap-token

  pawl rotate heisenbridge/irc -n matrix

  # A new password, which the steps that use it get too
  pawl rotate --secret t-acme/c-prod/backup`,
		Args:              o.checkArgs,
		ValidArgsFunction: g.completeObject,
		RunE:              func(cmd *cobra.Command, args []string) error { return g.rotate(cmd.Context(), args, o) },
	}
	cmd.Flags().BoolVar(&o.bootstrapToken, "bootstrap-token", false,
		"Give a Cluster a new bootstrap token even if its last one has expired or was spent")
	cmd.Flags().StringVar(&o.secret, "secret", "", "Rotate the Vault secret at this path, with or without its mount")
	cmd.Flags().BoolVar(&o.adopted, "adopted", false, "With --secret: also replace values that Pawl has adopted")
	addSystemNamespaceFlag(cmd.Flags(), &o.settings)
	o.addFlags(cmd, 5*time.Minute)
	return cmd
}

func (o *rotateOptions) checkArgs(cmd *cobra.Command, args []string) error {
	switch hasSecret := cmd.Flags().Changed("secret"); {
	case !hasSecret && o.adopted:
		return errors.New("--adopted goes with --secret")
	case !hasSecret:
		return oneObject(cmd, args)
	case len(args) > 0 || o.bootstrapToken:
		return errors.New("--secret takes no object and no --bootstrap-token: the path tells whose secret it is")
	}
	return refuseEmpty(cmd, "secret")
}

func (g *globals) rotate(ctx context.Context, args []string, o rotateOptions) error {
	if len(args) == 0 {
		return g.rotateSecret(ctx, o)
	}
	ref, err := g.parseRef(args)
	if err != nil {
		return err
	}
	withTokens := append([]object.Kind{object.Cluster, object.Tenant, object.GitRepo}, object.BridgeKinds...)
	request := newRequest()
	switch {
	case !slices.ContainsFunc(withTokens, func(kind object.Kind) bool { return kind.Name == ref.Kind }):
		return fail(exitUsage, "a %s has no tokens to rotate: "+
			"name a Cluster, a Tenant, a GitRepo or a bridge, or a Vault secret with --secret", ref.Kind)
	case o.bootstrapToken && ref.Kind != object.Cluster.Name:
		return fail(exitUsage, "only a Cluster has a bootstrap token")
	case o.bootstrapToken:
		request += v1alpha1.RotateBootstrapToken
	}
	edit := func(obj metav1.Object) { object.RequestRotation(obj, request) }
	return g.requestRun(ctx, ref, edit, o.followOptions)
}
