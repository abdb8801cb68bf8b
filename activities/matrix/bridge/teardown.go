package bridge

import (
	"cmp"
	"context"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/bridge"
)

// WithdrawBridge stops the bridge, and takes back the registration that it offered.
func (a *Activities) WithdrawBridge(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(b instance) (step.Result, error) {
		return step.Sequence(
			func() (step.Result, error) { return b.workload.Stop(ctx) },
			func() (step.Result, error) { return b.workload.Owned.Remove(ctx, b.OfferSecret(nil)) },
			func() (step.Result, error) {
				var status v1alpha1.AppserviceStatus
				return step.Result{Status: step.StatusOf(&status, &status.Registration)}, nil
			},
		)
	})
}

// AwaitBridgeUnregistration waits until Synapse runs without the registration, unless Synapse itself is going.
func (a *Activities) AwaitBridgeUnregistration(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(b instance) (step.Result, error) {
		s, rollout, err := b.homeserver(ctx)
		if s != nil && bridge.IsTearingDown(s, a.Settings.ProtectByDefault) {
			return step.Result{}, nil
		}
		if s == nil || err != nil || !rollout.Holds(b.Key()) {
			return step.Result{}, err
		}
		return waitFor(s, b.SynapseRef().String()+" has not restarted without the registration yet"), nil
	})
}

// RemoveBridgeConfig deletes all that can be made again, once the pod has ended.
func (a *Activities) RemoveBridgeConfig(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(b instance) (step.Result, error) {
		return step.Sequence(
			func() (step.Result, error) { return b.workload.AwaitStopped(ctx) },
			func() (step.Result, error) {
				return b.workload.Owned.Remove(ctx,
					b.ConfigSecret(nil), b.Names.AnyUIDBinding(), b.Names.ServiceAccount(), b.Service())
			},
			func() (step.Result, error) {
				// A recreated bridge must not expect the retained data, which the user may delete to start afresh.
				err := cmp.Or(b.record.Reset(ctx, entryKeys, false), b.record.Reset(ctx, entryVolume, false))
				return step.Result{}, err
			},
		)
	})
}

// ReleaseBridgeData takes Pawl's finalizer off the keys and the volume.
func (a *Activities) ReleaseBridgeData(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(b instance) (step.Result, error) { return b.data.Release(ctx) })
}

// DeleteBridgeData deletes the volume and the keys. They go or stay together, as the keys may encrypt the data.
func (a *Activities) DeleteBridgeData(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(b instance) (step.Result, error) {
		if b.Data == nil {
			return b.record.Archive().Stow(ctx, b.Names.KeysSecret()) // This kind has no deletionPolicy to say Delete.
		}
		return b.workload.Kept.Remove(ctx, b.Names.Volume(nil), b.Names.KeysSecret())
	})
}
