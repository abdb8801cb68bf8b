package operators

import (
	"context"
	"errors"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/operators/storage"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators"
)

// packageJob is one step's work on one package, for one Operator.
type packageJob struct {
	*Activities
	view
	in  step.Input
	pkg string
	// owned writes the package's objects, and content stores its bundle.
	owned   kube.Owned
	content storage.ContentStore
	record  *storage.Record[operators.Installation]
	// foundCRD is set once a check has found that one of the bundle's CRDs exists.
	foundCRD bool
	// configFrozen is set once rendering has found that the Operator with the package's config is not at work.
	configFrozen bool
	// result accumulates the step's changes.
	result step.Result
}

func (a *Activities) newJob(in step.Input, v view, pkg string) *packageJob {
	owner := operators.Owner(pkg)
	return &packageJob{
		Activities: a, view: v, in: in, pkg: pkg, content: a.recordsFor(in).Content(owner),
		owned: kube.Owned{Client: a.kube, Step: step.Input{Target: step.Target{Ref: owner}}},
	}
}

// PackageInput is the argument of the steps that work on one package.
type PackageInput struct {
	step.Input
	Package string `json:"item,omitempty"`
}

// work runs a job on the package that the input names.
func (a *Activities) work(ctx context.Context, in PackageInput, do func(*packageJob) error) (step.Result, error) {
	v, err := a.observe(ctx, in.Input)
	if err != nil {
		return step.Result{}, err
	}
	j := a.newJob(in.Input, v, in.Package)
	if err = j.open(ctx); err == nil {
		err = do(j)
	}
	if errors.Is(err, context.Canceled) {
		err = step.Superseded() // Unlike a cancellation, a failure carries the changes made so far.
	}
	return j.result, err
}

// open reads the package's record afresh.
func (j *packageJob) open(ctx context.Context) (err error) {
	name, owner := operators.PackageRecord(j.pkg), operators.Owner(j.pkg)
	j.record, err = storage.OpenRecord[operators.Installation](ctx, j.recordsFor(j.in), name, owner)
	if err == nil && j.record.Damaged {
		return step.Permanent("RecordDamaged",
			"%s cannot be read: delete it so that Pawl makes it again, and run `pawl replay %s`",
			j.record.Ref, j.in.Target.Arguments())
	}
	return err
}

// world returns the records with all Operators, of which the job's own is as the pass has read it.
func (j *packageJob) world(ctx context.Context) (operators.World, error) {
	all, err := byName[*v1alpha1.Operator](ctx, j.kube, object.Operator)
	all[j.object.Name] = j.object
	return operators.World{Records: j.Records, Operators: all, ProtectByDefault: j.settings.ProtectByDefault}, err
}

// retryOnConflict rereads the record and decides again whenever another Operator's run has written first.
func (j *packageJob) retryOnConflict(ctx context.Context, decide func() error) error {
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

// fence fails once another run has taken the package over. It is called between reading an object and
// writing that version back, so a keeper that was replaced cannot undo its successor's work.
func (j *packageJob) fence(ctx context.Context) error {
	if j.in.DryRun {
		return nil
	}
	was := j.record.Value
	if err := j.open(ctx); err != nil {
		return err
	}
	now := j.record.Value
	if now.Keeper() != j.object.Name || now.Removing != was.Removing || now.Current.Image != was.Current.Image {
		return step.Superseded()
	}
	return nil
}

// updateRecord edits the package's record, provided that this Operator is still its keeper.
func (j *packageJob) updateRecord(ctx context.Context, edit func(*operators.Installation)) error {
	return kube.RetryRaces(func() error {
		if err := j.fence(ctx); err != nil {
			return err
		}
		next := *j.record.Value
		edit(&next)
		return j.record.Save(ctx, &next)
	})
}
