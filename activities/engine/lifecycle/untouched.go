package lifecycle

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// beginUntouched is the short way to begin, for an object in which the trigger has found no trace of Pawl.
// Conditional writes take the place of reads. If anything is not as the trigger saw it, there is no snapshot, and the
// usual way picks up from there.
func (b *passStart) beginUntouched(ctx context.Context, asked step.Target) (*Snapshot, error) {
	if asked.Untouched.Version == "" || asked.CheckSettings(b.Settings) != nil {
		return nil, nil
	}
	if tenant := asked.Untouched.Tenant; tenant != "" && b.PrefetchTenant != nil {
		var reading sync.WaitGroup
		defer reading.Wait()
		reading.Go(func() { b.PrefetchTenant(ctx, tenant) })
	}
	var checked kube.Checked
	var archived *archive.Entry
	var both errgroup.Group
	both.Go(func() (err error) {
		checked, err = b.Kube.AddFirstFinalizer(ctx, b.ref, asked.Untouched.Version)
		return err
	})
	both.Go(func() (err error) {
		archived, err = b.archives().Find(ctx, b.ref, asked.Untouched.Tenant)
		return err
	})
	err := both.Wait()
	b.obj = checked.Object
	if checked.Hold != "" {
		// The trigger cannot see this hold. With the finalizer, the object would take its predecessor's archive.
		err = b.Kube.EditMetadata(ctx, b.ref, b.obj, func() { b.obj.SetFinalizers(nil) })
	}
	if err != nil || archived != nil || checked.Hold != "" {
		return nil, unlessUsualWayHelps(err)
	}
	hold, _ := object.HoldOn(b.obj, b.ref, b.Settings.ProtectByDefault)
	if hold != "" || object.TenantOf(b.obj) != asked.Untouched.Tenant {
		return nil, nil
	}
	entry, err := archive.EntryOf(b.ref, b.obj)
	if err == nil {
		err = b.record(asked).Start(ctx, entry)
	}
	if err != nil {
		return nil, unlessUsualWayHelps(err)
	}
	return new(b.completeSnapshot(asked, true)), nil
}

// unlessUsualWayHelps keeps the error of an outage, which a second try would only take as long to meet.
func unlessUsualWayHelps(err error) error {
	if step.WasRaced(err) || step.HasReason(err, kube.ReasonRefused) {
		return nil
	}
	return err
}
