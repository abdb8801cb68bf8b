package operators

import (
	"context"
	"errors"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/operators/storage"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
)

// job is one step's work on one package, for one Operator.
type job struct {
	*Activities
	view
	in  step.Input
	pkg string
	// owned writes the package's objects, and shelf its bundle.
	owned kube.Owned
	shelf storage.Shelf
	slot  *storage.Slot[operators.Installation]
	// foundCRD is set once a check has found that one of the bundle's CRDs exists.
	foundCRD bool
	// did adds up the changes.
	did step.Result
}

func (a *Activities) newJob(in step.Input, v view, pkg string) *job {
	owner := operators.Owner(pkg)
	return &job{
		Activities: a, view: v, in: in, pkg: pkg, shelf: a.recordsFor(in).Shelf(owner),
		owned: kube.Owned{Client: a.kube, Step: step.Input{Target: step.Target{Ref: owner}}},
	}
}

// PackageInput is the argument of the steps that work on one package.
type PackageInput struct {
	step.Input
	Package string `json:"item,omitempty"`
}

// work runs a job on the package that the input names.
func (a *Activities) work(ctx context.Context, in PackageInput, do func(*job) error) (step.Result, error) {
	v, err := a.look(ctx, in.Input)
	if err != nil {
		return step.Result{}, err
	}
	j := a.newJob(in.Input, v, in.Package)
	if err = j.open(ctx); err == nil {
		err = do(j)
	}
	if errors.Is(err, context.Canceled) {
		err = step.Superseded() // As a failure, it carries the changes that were made until then.
	}
	return j.did, err
}

// open reads the package's record afresh.
func (j *job) open(ctx context.Context) (err error) {
	j.slot, err = storage.OpenSlot[operators.Installation](ctx, j.recordsFor(j.in), operators.PackageRecord(j.pkg), operators.Owner(j.pkg))
	if err == nil && j.slot.Damaged {
		return step.Permanent("RecordDamaged",
			"%s cannot be read: delete it so that Pawl makes it again, and run `pawl replay %s`",
			j.slot.Ref, j.in.Target.Arguments())
	}
	return err
}

// retrying repeats a decision on the record for as long as other Operators' runs get in between.
func (j *job) retrying(ctx context.Context, decide func() error) error {
	var tried bool
	return kube.RetryRaces(func() error {
		if tried {
			if err := j.open(ctx); err != nil {
				return err
			}
		}
		tried = true
		return decide()
	})
}

// fence fails once another run has taken the package over. It comes between the read of an object and the write
// on that version of it, so a keeper that was replaced cannot undo its successor's work.
func (j *job) fence(ctx context.Context) error {
	if j.in.DryRun {
		return nil
	}
	was := j.slot.Value
	if err := j.open(ctx); err != nil {
		return err
	}
	if is := j.slot.Value; is.Keeper() != j.object.Name || is.Removing != was.Removing || is.Current.Image != was.Current.Image {
		return step.Superseded()
	}
	return nil
}

// note edits the record as its keeper.
func (j *job) note(ctx context.Context, edit func(*operators.Installation)) error {
	return kube.RetryRaces(func() error {
		if err := j.fence(ctx); err != nil {
			return err
		}
		next := *j.slot.Value
		edit(&next)
		return j.slot.Save(ctx, &next)
	})
}
