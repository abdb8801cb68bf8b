package bridge

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/bridge"
)

// The entries of a bridge's record. Each notes that an object was created, so that its loss is noticed.
const (
	entryKeys   = "keys"
	entryVolume = "volume"
)

// GuardBridgeData keeps the keys and the volume from going before the bridge does.
func (a *Activities) GuardBridgeData(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(b instance) (step.Result, error) { return b.data.Guard(ctx) })
}

// EnsureBridgeKeys checks the config, and generates the tokens and any other keys that the config needs.
func (a *Activities) EnsureBridgeKeys(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(b instance) (step.Result, error) {
		sources, err := b.sources(ctx)
		if err != nil {
			return step.Result{}, err
		}
		var volume corev1.PersistentVolumeClaim
		claim := object.Ref{Kind: "PersistentVolumeClaim", Namespace: b.Ref.Namespace, Name: b.Names.Volume(nil).Name}
		if _, err := b.Kube.Get(ctx, claim, &volume); err != nil {
			return step.Result{}, err
		}
		return b.keepRecorded(ctx, entryKeys, func(made bool) (step.Result, error) {
			// The keys are created before the volume, so a retained volume proves that there were keys.
			made = made || object.OwnerOf(&volume) == b.Ref.ID()
			return b.workload.KeepKeys(ctx, b.DefaultImage, made, func(keys keyring.Keys) error {
				bridge.Rotate(keys, b.Rotation)
				sources.Keys = keys
				_, err := b.Render(sources)
				return err
			})
		})
	})
}

// EnsureBridgeVolume creates the PersistentVolumeClaim.
func (a *Activities) EnsureBridgeVolume(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(b instance) (step.Result, error) {
		return b.keepRecorded(ctx, entryVolume, func(made bool) (step.Result, error) {
			storage := b.Data.Storage
			return b.workload.KeepVolume(ctx, b.Names.Volume(storage), storage, made || b.Names.Claim != "")
		})
	})
}

// keepRecorded runs keep, and records its first success. Made tells keep whether it has succeeded before.
func (b instance) keepRecorded(
	ctx context.Context, entry string, keep func(made bool) (step.Result, error),
) (step.Result, error) {
	ledger := b.record.Entry(entry)
	var made bool
	if err := ledger.Load(ctx, &made); err != nil {
		return step.Result{}, err
	}
	result, err := keep(made)
	if step.HasReason(err, "DataLost") {
		return result, step.WithWayOut(err,
			"To start afresh instead, delete the bridge and any volume of its, and apply it again")
	}
	if err == nil && !made {
		err = ledger.Save(ctx, true)
	}
	return result, err
}

// OfferBridge creates the Service, and the registration for the Synapse's workflow to take.
// There is no pod yet: a bridge exits if Synapse does not know its token.
func (a *Activities) OfferBridge(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(b instance) (step.Result, error) {
		rendered, err := b.render(ctx, bridge.Homeserver{})
		if err != nil {
			return step.Result{}, err
		}
		result, err := step.Sequence(
			// An existing Service keeps its port until Synapse has loaded the registration that names the new port.
			func() (step.Result, error) { return b.workload.Owned.Keep(ctx, b.Service(), false) },
			func() (step.Result, error) { return b.workload.Owned.Apply(ctx, b.OfferSecret(rendered.Offer)) },
		)
		if err == nil {
			status := v1alpha1.AppserviceStatus{Registration: bridge.HashOf(rendered.Offer), URL: b.URL()}
			result.Status = step.StatusOf(&status, &status.Registration, &status.URL)
		}
		return result, err
	})
}

func (b instance) sources(ctx context.Context) (sources bridge.Sources, err error) {
	if _, err = b.Synapse.Resolve(b.Ref.Namespace); err != nil {
		return sources, err
	}
	if sources.Config, err = b.workload.ReadInput(ctx, b.Config); err != nil {
		return sources, err
	}
	sources.Secret, err = b.workload.ReadInput(ctx, b.Secret)
	return sources, err
}

func (b instance) render(ctx context.Context, homeserver bridge.Homeserver) (bridge.Rendered, error) {
	sources, err := b.sources(ctx)
	if err != nil {
		return bridge.Rendered{}, err
	}
	stored, err := b.workload.Kept.Keys(ctx, b.Names.KeysSecret())
	if err != nil {
		return bridge.Rendered{}, err
	}
	if sources.PinnedImage, err = b.workload.PinnedImage(ctx, b.DefaultImage); err != nil {
		return bridge.Rendered{}, err
	}
	sources.Keys, sources.Homeserver = maps.Clone(stored), homeserver
	rendered, err := b.Render(sources)
	if err == nil && !maps.Equal(sources.Keys, stored) && !b.in.DryRun {
		err = step.Superseded() // The keys or the config have changed since the step that stores them.
	}
	return rendered, err
}
