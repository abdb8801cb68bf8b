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

// ReleasePackage takes the Operator off the package's users. The last user uninstalls it, unless others need it.
func (a *Activities) ReleasePackage(ctx context.Context, in PackageInput) (step.Result, error) {
	return a.work(ctx, in, func(j *packageJob) error {
		if !object.Deleting(j.object) && (!j.met() || slices.Contains(j.verdict.Packages, j.pkg)) {
			return step.Superseded()
		}
		err := j.leave(ctx, j.handOverOrEnd)
		if err != nil || j.result.Waiting != nil || !j.record.Value.UsedBy(j.object.Name) {
			return err
		}
		if err := j.uninstall(ctx); err != nil || j.result.Waiting != nil {
			return err
		}
		return j.leave(ctx, j.forget)
	})
}

// leave hands the package to its other users, and calls asLast if there are none.
func (j *packageJob) leave(ctx context.Context, asLast func(context.Context) error) error {
	return j.retryOnConflict(ctx, func() error {
		switch i := j.record.Value; {
		case !i.UsedBy(j.object.Name):
			return nil
		case len(i.Users) == 1:
			return asLast(ctx)
		default:
			return j.leaveTo(ctx, i.Users)
		}
	})
}

func (j *packageJob) leaveTo(ctx context.Context, users []operators.User) error {
	if err := j.noteLeft(ctx); err != nil {
		return err
	}
	next := *j.record.Value
	next.Users = users
	next.KeepCRDs = next.KeepCRDs || j.object.Spec.CRDDeletionPolicy != v1alpha1.CRDDeletionPolicyDelete
	next.Leave(j.object.Name)
	return j.record.Save(ctx, &next)
}

// handOverOrEnd hands the package to the Operators that need it. If none does, it records that the uninstall begins.
func (j *packageJob) handOverOrEnd(ctx context.Context) error {
	i := *j.record.Value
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
		message := "Operator " + undecided + " may need it, and " + awaitingResolution.Message
		j.result.Waiting = &step.Wait{Reason: awaitingResolution.Reason, Message: message, For: time.Second}
		return nil
	}
	if err := j.checkUninstall(ctx); err != nil {
		return err
	}
	i.Removing, i.Ready, i.Settled, i.Watched, i.RenewAt = true, false, nil, nil, time.Time{}
	return j.record.Save(ctx, &i)
}

// handOver checks the heirs again after its write: an heir whose teardown began in between may have missed the package.
func (j *packageJob) handOver(ctx context.Context, heirs []operators.User) error {
	was := j.record.Value
	if err := j.leaveTo(ctx, heirs); err != nil {
		return err
	}
	world, err := j.readWorld(ctx, j.recordsFor(j.in))
	if err != nil {
		return err
	}
	still, _ := world.NextUsers(was)
	if !slices.ContainsFunc(heirs, func(heir operators.User) bool { return !slices.Contains(still, heir) }) {
		detail := "left to Operator " + heirs[0].Name + ", which needs it"
		j.result.Add(step.Changed(step.Update, "the package "+j.pkg, detail))
		return nil
	}
	if err := j.record.Save(ctx, was); err != nil {
		return err
	}
	return step.Raced("the Operators that need it have just changed")
}

func (j *packageJob) forget(ctx context.Context) error {
	if err := j.noteLeft(ctx); err != nil {
		return err
	}
	if err := j.content.Prune(ctx, operators.Stored{}); err != nil {
		return err
	}
	return j.record.Delete(ctx)
}
