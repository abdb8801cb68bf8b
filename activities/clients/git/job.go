package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/step"
)

// maxNamed is how many files or problems a message names before it only counts them.
const maxNamed = 3

// job is one sync of something in a repo. It adds up the changes, and the entries that were refused.
type job struct {
	ManagedRepo
	// repo is nil in a dry run in which it would only be created.
	repo     *Repo
	result   step.Result
	problems []*step.Failure
	// halt is an error that the next entry would meet as well.
	halt error
}

func (j *job) dry() bool { return j.Step.DryRun || j.repo == nil }

// apply makes a change, and reports whether it did, or in a dry run would.
func (j *job) apply(ctx context.Context, change step.Change, write func() error) bool {
	if j.halt = cmp.Or(j.halt, ctx.Err()); j.halt != nil {
		return false
	}
	if !j.dry() {
		if err := write(); err != nil {
			j.fail(j.explain(j.repo, err))
			return false
		}
	}
	j.result.Changes = append(j.result.Changes, change)
	return true
}

// explain names the likely cause of a refusal that each host words differently, and some not at all.
func (m ManagedRepo) explain(repo *Repo, err error) error {
	if repo.Archived && (step.HasReason(err, "GitHostDenied") || step.HasReason(err, "GitHostRefused")) {
		return step.Refusal("RepoArchived", "repo %s is archived, so %s refuses changes to it: unarchive it there and run `pawl replay %s`",
			repo.Location, m.Host.Traits().Product, m.Step.Target.Arguments())
	}
	return err
}

// fail notes an error, if there is one. The job goes on after one that concerns only its entry.
func (j *job) fail(err error) {
	if failure, ok := errors.AsType[*step.Failure](err); ok && failure.Class == step.ClassPermanent && failure.Reason != "RepoArchived" {
		j.problems = append(j.problems, failure)
	} else {
		j.halt = cmp.Or(j.halt, err)
	}
}

func (j *job) outcome() (step.Result, error) {
	if j.halt != nil || len(j.problems) == 0 {
		return j.result, j.halt
	}
	var messages []string
	for _, problem := range j.problems {
		if !slices.Contains(messages, problem.Message) {
			messages = append(messages, problem.Message)
		}
	}
	if more := len(messages) - maxNamed; more > 0 {
		messages = append(messages[:maxNamed], fmt.Sprintf("%d more are not shown", more))
	}
	return j.result, step.Permanent(j.problems[0].Reason, "%s", strings.Join(messages, ". "))
}

// what names a thing in the repo, for a Change.
func (j *job) what(thing string) string {
	location := j.location()
	if j.repo != nil {
		location = j.repo.Location
	}
	return thing + " in " + describe(location)
}

func isPermanent(err error) bool {
	failure, sorted := errors.AsType[*step.Failure](err)
	return sorted && failure.Class == step.ClassPermanent
}
