// Package lifecycle holds the activities of the run loop itself, which are the same for every kind.
package lifecycle

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/run"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/status"
	"pawl.dev/pawl/internal/core/step"
)

// Activities are registered under their method names, which histories record.
type Activities struct {
	Kube     *kube.Client
	Reader   *kube.LiveReader
	Settings settings.Settings
	// AdviceOnHold, if set, returns what to add to the message of a deleted object that is on hold.
	AdviceOnHold func(context.Context, kube.Record, v1alpha1.Object) (string, error)
	// PrefetchTenant, if set, reads what a new object's steps will need of its Tenant.
	PrefetchTenant func(ctx context.Context, name string)

	// admitting keeps the teardowns of one burst from all racing for the ConfigMap that counts them.
	admitting sync.Mutex
}

// ReportStatus writes the object's status and event. While the object's group is off, Pawl has no right to.
func (a *Activities) ReportStatus(ctx context.Context, report status.Report) (step.Result, error) {
	switch {
	case !a.Settings.Serves(report.Target.Kind):
	case report.Target.New:
		var both errgroup.Group
		both.Go(func() error { return a.record(report.Target).SyncBackup(ctx) })
		return step.Result{}, cmp.Or(a.Kube.Report(ctx, report), both.Wait())
	case !report.Target.Vanished:
		return step.Result{}, a.Kube.Report(ctx, report)
	case report.Outcome.State != run.Working:
		state := "not all of its access has ended yet: " + report.Outcome.Message
		a.warnOfVanished(ctx, report, report.Outcome.Reason, state)
	}
	return step.Result{}, nil
}

// StoreCancellation annotates the object with a cancellation that came through Temporal, as `pawl cancel` does.
// A newer spec or a deletion outranks it.
func (a *Activities) StoreCancellation(ctx context.Context, in step.Input) (step.Result, error) {
	if !a.Settings.Serves(in.Target.Kind) {
		return step.Result{}, nil
	}
	return step.Result{}, kube.RetryRaces(func() error {
		obj, err := a.Kube.GetObject(ctx, in.Target.Ref)
		if obj == nil || in.DryRun || (in.Target.UID != "" && !in.Target.Is(obj)) {
			return err
		}
		return a.Kube.EditMetadata(ctx, in.Target.Ref, obj, func() { object.Cancel(obj) })
	})
}

func (a *Activities) archives() kube.Archives {
	return kube.Archives{Client: a.Kube, Namespace: a.Settings.SystemNamespace}
}

func (a *Activities) record(target step.Target) kube.Record {
	return kube.Record{Client: a.Kube, Namespace: a.Settings.SystemNamespace, Step: step.Input{Target: target}}
}
