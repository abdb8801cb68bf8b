package automations

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/step"
)

// maxKey keeps a key well within what YAML allows.
const maxKey = 256

// keptFile is a file, or an entry of one, while a step or its undo works on it.
type keptFile struct {
	*job
	git.Proposer
	made entry
	// present is what the default branch has.
	present content
}

// ensureFile gives a file or an entry exactly its content, in a repo that may be anyone's.
func (t *task) ensureFile(ctx context.Context) (step.Result, error) {
	place, want, err := t.wantedFile()
	if err != nil {
		return step.Result{}, err
	}
	t.outputs["path"] = place.File
	return t.onHost(ctx, &place, func(managed git.ManagedRepo) (step.Result, error) {
		made, ours := t.gitEntry(place)
		left, retained := t.state.retained(made.key)
		if !ours {
			made.Review, made.Adopted = left.Review, left.Adopted
		}
		made.Type, made.What = automations.GitFile, place.describe()
		made.Review.Required = t.step.GitFile.PullRequest != nil
		f := &keptFile{job: t.job, made: made}
		ctx, done := f.begin(ctx, managed, func(ctx context.Context) error { return t.claim(ctx, &f.made) })
		defer done()
		if result, err := f.read(ctx); err != nil || result.Waiting != nil {
			return result, err
		}
		// What was retained is the run's again, unless someone has edited it since.
		if !ours && retained && (f.wrote(left) || f.present.is(want)) {
			f.made.Digest, ours = left.Digest, true
		}
		if result, err := t.checkFile(ctx, f, ours, want); err != nil || result.Waiting != nil {
			return result, err
		}
		return t.writeFile(ctx, f, ours && !f.isStrangers(), want)
	})
}

func (t *task) wantedFile() (place gitPlace, want content, _ error) {
	names, err := t.names("gitFile.repo", "gitFile.path")
	if err != nil {
		return place, want, err
	}
	owner, name := path.Split(names[0])
	location := git.Location{Path: strings.TrimSuffix(owner, "/"), Name: name}
	place = gitPlace{Location: location, File: names[1], Secret: t.step.GitFile.APISecretRef.Name}
	if location.Check() != nil {
		return place, want, step.Permanent(
			automations.ReasonInvalid,
			"%s: %.100q is not OWNER/NAME: use only letters, "+
				"digits, '_', '-' and single dots, and leave out the ending .git",
			t.step.Place("gitFile.repo"),
			names[0],
		)
	}
	if err := git.CheckPath(place.File); err != nil {
		return place, want, err
	}
	field := "gitFile.content"
	if t.step.GitFile.Entry != nil {
		field = "gitFile.entry.value"
		if place.At, err = t.entryKeys(); err != nil {
			return place, want, err
		}
	}
	value, err := t.step.Fill(field, t.variables)
	if value == nil && err == nil {
		err = step.Permanent(automations.ReasonExpression, "%s: it gives null. Give it a default with orValue, or "+
			"give the step a `when`", t.step.Place(field))
	}
	return place, place.contentOf(value), err
}

func (t *task) entryKeys() (at []string, _ error) {
	filled, err := t.step.Fill("gitFile.entry.at", t.variables)
	if err != nil {
		return nil, err
	} else if t.isUnknown(filled) {
		return nil, errUnknown
	}
	// A key that is left out would move the entry up, to a place that holds others.
	keys, _ := filled.([]any)
	for _, key := range keys {
		if key, _ := key.(string); key != "" && len(key) <= maxKey {
			at = append(at, key)
		}
	}
	if len(at) != len(t.step.GitFile.Entry.At) || at == nil {
		return nil, step.Permanent(automations.ReasonExpression, "%s: each key must be a text of 1 to %d bytes",
			t.step.Place("gitFile.entry.at"), maxKey)
	}
	return at, nil
}

// begin returns the context for the host's calls, and a function to call after them.
func (f *keptFile) begin(
	ctx context.Context, managed git.ManagedRepo, save func(context.Context) error,
) (context.Context, func()) {
	place := f.made.Git
	f.Proposer = git.Proposer{
		ManagedRepo: managed, Path: place.File, Record: &f.made.Review.Proposal, Save: save,
		BranchName: "pawl/" + f.run.Name + "-" + f.made.key,
	}
	if f.made.Review.Required {
		return git.Polling(ctx), func() {}
	}
	return ctx, f.Git.LockRepo(place.Endpoint, place.Location)
}

// read looks at the default branch, and at the pull request if there is one.
func (f *keptFile) read(ctx context.Context) (result step.Result, err error) {
	if f.Found, err = f.ReadFile(ctx, f.Path); f.Found.Repo == nil || err != nil {
		return result, err
	}
	f.made.Holds, f.made.Within = f.made.Git.outsideIDs(f.Found.Repo)
	if result, err = f.Observe(ctx); err != nil || result.Waiting != nil {
		return result, err
	}
	if f.present, err = f.made.Git.read(f.Found); err != nil {
		return result, err
	}
	if f.Merged() || f.present.exists && f.digest(f.present.text) == f.Record.Wanted {
		f.made.Review.Pending = false
	}
	return result, nil
}

// wrote reports whether the default branch has what was last committed or proposed for an entry.
func (f *keptFile) wrote(made entry) bool {
	digest := f.digest(f.present.text)
	return digest == made.Digest || digest == made.Review.Wanted
}

// isStrangers reports whether someone else has filled the place while the run's request for it was waiting.
func (f *keptFile) isStrangers() bool { return f.present.exists && f.made.Review.Pending }

// checkFile fails if the step may not write there.
func (t *task) checkFile(ctx context.Context, f *keptFile, ours bool, want content) (step.Result, error) {
	place, repo := f.made.Git, f.Found.Repo
	if !ours {
		if err := t.requireUnnested(f.made); err != nil {
			return step.Result{}, err
		}
	}
	switch {
	case repo == nil && (!t.in.DryRun || !t.changesPrecede(t.step)):
		return step.Result{}, step.Transient("RepoNotFound",
			"repo %s does not exist at %s, or the token may not see it", place.Location, place.Endpoint)
	case f.present.exists && !ours && !t.step.Adopts():
		return step.Result{}, cmp.Or(t.requireUnheld(ctx, f.made), t.conflict(f.made.What))
	case f.isStrangers() && !t.step.Adopts():
		// The request could still merge, and the file would then have the key twice.
		result, err := f.Withdraw(ctx)
		if err != nil || result.Waiting != nil {
			return result, err
		}
		return result, cmp.Or(t.disclaim(ctx, f.made), t.conflict(f.made.What))
	case repo != nil && repo.Archived && !f.present.is(want):
		// As after a restore, when the repo's own object has yet to take it back.
		return step.Result{}, step.Transient("RepoArchived",
			"repo %s is archived: unarchive it, or restore its object", place.Location)
	}
	return step.Result{}, nil
}

func (t *task) writeFile(ctx context.Context, f *keptFile, ours bool, want content) (step.Result, error) {
	var result step.Result
	switch made := &f.made; {
	case !f.present.exists:
		result, made.Adopted = step.Changed(step.Create, made.What, ""), false
	case !ours:
		result, made.Adopted = step.Changed(step.Update, made.What, "adopted"), true
	case !f.present.is(want):
		result = step.Changed(step.Update, made.What, "")
	case f.Merged() && !t.in.DryRun:
		result = step.Changed(step.Update, made.What, "merged in "+f.Record.URL)
	}
	if t.in.DryRun && result.Changes != nil {
		result.Changes[0].Before, result.Changes[0].After = t.compareFile(f.made, f.present.text, want.text)
	}
	f.made.Review.Pending = f.made.Review.Required && !f.present.exists
	if !f.present.is(want) && f.made.Review.Required {
		return t.proposeFile(ctx, f, want, result)
	}
	if !f.present.is(want) {
		if err := t.commitFile(ctx, f, ours, want); err != nil {
			return step.Result{}, err
		}
	}
	f.made.LandsBy, f.made.Digest, t.outputs["url"] = noTime, t.digest(want.text), f.Record.URL
	return step.Sequence(
		func() (step.Result, error) { return result, f.Save(ctx) },
		func() (step.Result, error) { return f.Withdraw(ctx) },
	)
}

func (t *task) commitFile(ctx context.Context, f *keptFile, ours bool, want content) error {
	file, err := f.made.Git.edit(f.Found, want)
	if err != nil || t.in.DryRun {
		return err
	}
	f.made.LandsBy = step.LandsBy(git.WriteTimeout)
	if err := f.Save(ctx); err != nil {
		return err
	}
	err = f.commit(ctx, file, want)
	if step.WasRefused(err) && !ours && f.Record.Branch == "" {
		return cmp.Or(t.disclaim(ctx, f.made), err)
	}
	return err
}

// commit reads the file back. An interruption must not keep the commit from being reported.
func (f *keptFile) commit(ctx context.Context, file git.File, want content) error {
	if err := f.WriteFile(ctx, f.Found, file); step.HasReason(err, git.ReasonProtected) {
		return step.WithWayOut(err, "Or add `pullRequest: {}` to the step's gitFile, to propose the change")
	} else if err != nil {
		return err
	}
	ctx, cancel := step.Uninterruptible(ctx, git.WriteTimeout)
	defer cancel()
	found, err := f.ReadFile(ctx, f.Path)
	if err != nil {
		return err
	}
	if shown, err := f.made.Git.read(found); err != nil || shown.is(want) {
		return err
	}
	return step.Transient(reasonNoEffect, "%s accepted the commit, but does not show it in %s: "+
		"check the repo's hooks, and who else writes that file", f.made.Git.Endpoint, f.made.What)
}

// deleteFile removes a file, or only an entry of it.
func (j *job) deleteFile(ctx context.Context, made entry) (step.Result, error) {
	return j.onHost(ctx, made.Git, func(managed git.ManagedRepo) (step.Result, error) {
		f := &keptFile{job: j, made: made}
		f.made.Review.Required = j.needsMerge(made)
		ctx, done := f.begin(ctx, managed, func(ctx context.Context) error {
			made.Review = f.made.Review
			return j.state.putEntry(ctx, made)
		})
		defer done()
		result, err := f.read(ctx)
		switch {
		case step.HasReason(err, automations.ReasonInvalid):
			return step.Result{}, nil
		case err != nil || result.Waiting != nil:
			return result, err
		case f.Found.Repo == nil:
			return step.Result{}, managed.CheckGone(ctx, made.Git.Location)
		case f.Found.Repo.Archived:
			return step.Result{}, errStays // An archive stays as it was.
		case !f.present.exists && time.Now().Before(made.LandsBy):
			return step.AwaitLanding(made.What, made.LandsBy), nil
		}
		return step.Sequence(
			func() (step.Result, error) { return f.remove(ctx) },
			func() (step.Result, error) { return f.Withdraw(ctx) },
		)
	})
}

func (f *keptFile) remove(ctx context.Context) (step.Result, error) {
	removal := step.Changed(step.Delete, f.made.What, "")
	switch {
	case !f.present.exists && f.Merged() && !f.in.DryRun:
		return step.Changed(step.Delete, f.made.What, "merged in "+f.Record.URL), nil
	case !f.present.exists || f.isStrangers():
		return step.Result{}, nil
	case f.made.Review.Required:
		return f.propose(ctx, content{}, f.defaultText(content{}), removal)
	}
	file, err := f.made.Git.edit(f.Found, content{})
	if err == nil && !f.in.DryRun {
		err = f.commit(ctx, file, content{})
	}
	if err != nil {
		return step.Result{}, err
	}
	return removal, nil
}
