package worker

import (
	"context"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/group"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/workflows"
)

// Sweep deletes expired archives and answers at intervals, until ctx ends. No object is left whose run could do that.
// Every worker sweeps, which is harmless, because each deletion has a precondition on the version that was read.
func Sweep(ctx context.Context, all workflows.Activities, s settings.Settings) {
	client := all.Lifecycle.Kube
	archives := kube.Archives{Client: client, Namespace: s.SystemNamespace}
	sweeps := []func(context.Context) error{
		func(ctx context.Context) error { return archives.Sweep(ctx, s.Groups.Has(group.Onboarding)) },
		all.Automations.Systems.ExpireAnswers,
	}
	interval := min(max(min(s.ArchiveRetention, s.ApprovalRetention)/10, time.Second), 10*time.Minute)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, sweep := range sweeps {
			pause, err := kube.Brakes{Client: client, Namespace: s.SystemNamespace}.Paused(ctx)
			if pause == nil && err == nil {
				err = sweep(ctx)
			}
			if err != nil && ctx.Err() == nil {
				slog.WarnContext(ctx, "Cannot delete what has expired, and will try again", "error", err)
			}
		}
	}, interval)
}
