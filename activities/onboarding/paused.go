package onboarding

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

const (
	pausedExpiryInterval = 30 * time.Second
	clustersPerPage      = 250
)

// ExpireTokensWhilePaused deletes the Secrets of bootstrap tokens that end during a pause, when no run can, until ctx
// ends. Each Cluster's status follows after the pause.
func (y *Systems) ExpireTokensWhilePaused(ctx context.Context) {
	if !y.Settings.Groups.Has(group.Onboarding) {
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		pause, err := kube.Brakes{Client: y.Kube, Namespace: y.Settings.SystemNamespace}.Paused(ctx)
		if pause != nil {
			err = y.expireTokens(ctx)
		}
		if err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "Cannot check for expired bootstrap tokens, and will try again", "error", err)
		}
	}, pausedExpiryInterval)
}

// expireTokens goes on after the failure of one Cluster.
func (y *Systems) expireTokens(ctx context.Context) (failed error) {
	steps := Activities{Systems: y}
	for next := ""; ; {
		var page v1alpha1.ClusterList
		err := y.Kube.ListInto(ctx, &page, "list the kind", object.Ref{Kind: object.Cluster.Name},
			client.Limit(clustersPerPage), client.Continue(next))
		for i := range page.Items {
			if c := &page.Items[i]; onboarding.IsBootstrapTokenDue(c, time.Now()) {
				target := step.Target{Ref: object.Cluster.RefTo(c), UID: c.UID, Generation: c.Generation}
				_, err := steps.ExpireClusterBootstrapToken(ctx, step.Input{Target: target})
				failed = errors.Join(failed, err)
			}
		}
		if err != nil || page.Continue == "" {
			return errors.Join(failed, err)
		}
		next = page.Continue
	}
}
