package automations

import (
	"cmp"
	"context"
	"errors"
	"time"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/step"
)

// Retain keeps what the default branch has. A request is only a proposal: with no run to rebuild it, it would soon
// conflict, or bring in an entry for an object that is gone.

// lastTry is how long an abandoned undo gives a git host.
const lastTry = 20 * time.Second

// proposes reports whether Pawl may have a branch or a pull request for an entry.
func (e entry) proposes() bool { return e.Review.Branch != "" }

// isAbandoned reports whether the run has been told to leave everything behind. That is the way out of a stuck undo.
func (j *job) isAbandoned() bool { return j.run.Spec.OnDelete == v1alpha1.UndoRetain }

// withdrawRetained closes the request for a file that stays. It fails only if the undo is not abandoned.
func (j *job) withdrawRetained(ctx context.Context, made *entry) (step.Result, error) {
	if !made.proposes() {
		return step.Result{}, nil
	} else if !j.isAbandoned() {
		return j.withdraw(ctx, made)
	}
	limit := lastTry
	if deadline, bounded := ctx.Deadline(); bounded {
		limit = min(limit, time.Until(deadline)/2)
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, err := j.withdraw(bounded, made)
	failure, _ := errors.AsType[*step.Failure](err)
	if err == nil || ctx.Err() != nil || failure != nil && failure.Class == step.ClassSuperseded {
		return result, err
	}
	result.Warn(
		"RequestLeft",
		"The pull request for %s may still be open: close it, and delete its branch. It is %s (%v)",
		made.What,
		cmp.Or(made.Review.URL, "from "+made.Review.Branch),
		err,
	)
	return result, nil
}

func (j *job) withdraw(ctx context.Context, made *entry) (step.Result, error) {
	return j.onHost(ctx, made.Git, func(managed git.ManagedRepo) (step.Result, error) {
		f := &keptFile{job: j, made: *made}
		ctx, done := f.begin(ctx, managed, func(ctx context.Context) error {
			made.Review, made.Digest = f.made.Review, f.made.Digest
			return j.state.putEntry(ctx, *made)
		})
		defer done()
		result, err := f.read(ctx)
		switch {
		case step.HasReason(err, reasonUneditable): // The request has been read by then.
		case step.HasReason(err, automations.ReasonInvalid):
			return step.Result{}, nil
		case err != nil || result.Waiting != nil:
			return result, err
		case f.Found.Repo == nil:
			return step.Result{}, managed.CheckGone(ctx, made.Git.Location)
		}
		if f.Found.Repo.Archived { // It takes no change, and so no merge either.
			return step.Result{}, nil
		}
		// The next run knows its entry by the digest, also if this run has not seen the merge.
		if f.present.exists && f.wrote(f.made) {
			f.made.Digest = f.digest(f.present.text)
		}
		return f.Withdraw(ctx)
	})
}
