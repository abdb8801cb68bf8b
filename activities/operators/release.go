package operators

import (
	"context"
	"slices"
	"time"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
)

// ReleasePackage takes the Operator off the package's users. The last of them uninstalls it, unless others need it.
func (a *Activities) ReleasePackage(ctx context.Context, in PackageInput) (step.Result, error) {
	return a.work(ctx, in, func(j *job) error {
		if !object.Deleting(j.object) && (!j.met() || slices.Contains(j.verdict.Packages, j.pkg)) {
			return step.Superseded()
		}
		if err := j.leave(ctx, j.handOverOrEnd); err != nil || j.did.Waiting != nil || !j.slot.Value.UsedBy(j.object.Name) {
			return err
		}
		if err := j.uninstall(ctx); err != nil || j.did.Waiting != nil {
			return err
		}
		return j.leave(ctx, j.forget)
	})
}

// leave hands the package to its other users, and calls asLast if there are none.
func (j *job) leave(ctx context.Context, asLast func(context.Context) error) error {
	return j.retrying(ctx, func() error {
		switch i := j.slot.Value; {
		case !i.UsedBy(j.object.Name):
			return nil
		case len(i.Users) == 1:
			return asLast(ctx)
		default:
			return j.leaveTo(ctx, i.Users)
		}
	})
}

func (j *job) leaveTo(ctx context.Context, users []operators.User) error {
	if err := j.noteLeft(ctx); err != nil {
		return err
	}
	next := *j.slot.Value
	next.Users, next.KeepCRDs = users, next.KeepCRDs || j.object.Spec.CRDDeletionPolicy != v1alpha1.CRDDeletionPolicyDelete
	next.Leave(j.object.Name)
	return j.slot.Save(ctx, &next)
}

// handOverOrEnd notes that the uninstall begins, once it is known that nobody needs the package.
func (j *job) handOverOrEnd(ctx context.Context) error {
	i := *j.slot.Value
	if i.Removing {
		return nil
	}
	world, err := j.readWorld(ctx, j.recordsFor(j.in))
	if err != nil {
		return err
	}
	switch heirs, undecided := world.NextUsers(&i); {
	case len(heirs) > 0:
		return j.handOver(ctx, heirs)
	case undecided != "" && !j.in.DryRun:
		j.did.Waiting = &step.Wait{Reason: awaitingResolution.Reason, Message: "Operator " + undecided + " may need it, and " + awaitingResolution.Message, For: time.Second}
		return nil
	}
	if err := j.checkUninstall(ctx); err != nil {
		return err
	}
	i.Removing, i.Ready, i.Settled, i.Watched, i.RenewAt = true, false, nil, nil, time.Time{}
	return j.slot.Save(ctx, &i)
}

// handOver looks again after its write, since an heir whose teardown began in between may have missed the package.
func (j *job) handOver(ctx context.Context, heirs []operators.User) error {
	was := j.slot.Value
	if err := j.leaveTo(ctx, heirs); err != nil {
		return err
	}
	world, err := j.readWorld(ctx, j.recordsFor(j.in))
	if err != nil {
		return err
	}
	still, _ := world.NextUsers(was)
	if !slices.ContainsFunc(heirs, func(heir operators.User) bool { return !slices.Contains(still, heir) }) {
		j.did.Add(step.Changed(step.Update, "the package "+j.pkg, "left to Operator "+heirs[0].Name+", which needs it"))
		return nil
	}
	if err := j.slot.Save(ctx, was); err != nil {
		return err
	}
	return step.Raced("the Operators that need it have just changed")
}

func (j *job) forget(ctx context.Context) error {
	if err := j.noteLeft(ctx); err != nil {
		return err
	}
	if err := j.shelf.Sweep(ctx, operators.Stored{}); err != nil {
		return err
	}
	return j.slot.Delete(ctx)
}
