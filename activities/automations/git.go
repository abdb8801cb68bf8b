package automations

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// gitPlace is where a repo or a file is.
type gitPlace struct {
	git.Location
	File     string `json:"file,omitempty"`
	Secret   string `json:"secret"`
	Endpoint string `json:"endpoint"`
}

// gitEntry returns the entry for a repo or a file. It still finds it if the Secret was renamed, or the host has moved.
func (j *job) gitEntry(place gitPlace) (entry, bool) {
	key := text.Hash("git", place.Endpoint, strings.ToLower(place.String()), place.File)
	made, exists := j.state.findEntry(key, func(e entry) bool {
		return e.Git != nil && e.Git.Is(place.Location) && e.Git.File == place.File &&
			(e.Git.Secret == place.Secret || e.Git.Endpoint == place.Endpoint)
	})
	made.Git = &place
	return made, exists
}

// onHost connects to the git host, fills in the place's endpoint, and calls do.
func (j *job) onHost(ctx context.Context, place *gitPlace, do work[git.ManagedRepo]) (step.Result, error) {
	ref, data, err := j.readCredentials(ctx, place.Secret, "the keys type, endpoint and token")
	if err != nil {
		return step.Result{}, err
	}
	credentials, err := git.ParseCredentials(ref, data)
	if err != nil {
		return step.Result{}, err
	}
	host, done, err := j.Git.Open(ctx, credentials)
	if err != nil {
		return step.Result{}, err
	}
	defer done()
	place.Endpoint = credentials.Endpoint
	template := &v1alpha1.GitRepoTemplate{
		Path: place.Path, RepoName: place.Name, DeletionPolicy: v1alpha1.DeletionPolicyDelete,
	}
	return do(git.ManagedRepo{Host: host, Credentials: credentials, Template: template, Step: j.in})
}

// ensureRepo creates or adopts a repo as a GitRepo does.
func (t *task) ensureRepo(ctx context.Context) (step.Result, error) {
	names, err := t.names("gitRepo.path", "gitRepo.repoName", "gitRepo.displayName")
	if err != nil {
		return step.Result{}, err
	}
	place := gitPlace{Location: git.Location{Path: names[0], Name: names[1]}, Secret: t.step.GitRepo.APISecretRef.Name}
	return t.onHost(ctx, &place, func(managed git.ManagedRepo) (step.Result, error) {
		made, _ := t.gitEntry(place)
		made.What = "repo " + place.String()
		if err := t.claim(ctx, &made); err != nil {
			return step.Result{}, err
		}
		managed.Template.DisplayName, managed.Template.CreationPolicy = names[2], t.step.CreationPolicy
		managed.Ledger, managed.Object = t.record().Entry("repo."+made.key), t.run
		repo, result, err := managed.Ensure(ctx)
		t.outputs["repo"], t.outputs["hostKeys"] = place.String(), managed.Credentials.HostKeys
		if repo != nil {
			t.outputs["repo"], t.outputs["url"] = repo.String(), managed.Credentials.CloneURL(repo)
		}
		return result, err
	})
}

func (j *job) deleteRepo(ctx context.Context, made entry) (step.Result, error) {
	return j.onHost(ctx, made.Git, func(managed git.ManagedRepo) (step.Result, error) {
		managed.Ledger = j.record().Entry("repo." + made.key)
		return managed.Retire(ctx)
	})
}

// ensureFile gives a file exactly its content, in a repo that may be anyone's.
func (t *task) ensureFile(ctx context.Context) (step.Result, error) {
	names, err := t.names("gitFile.repo", "gitFile.path")
	if err != nil {
		return step.Result{}, err
	}
	content, err := t.step.Fill("gitFile.content", t.variables)
	if err != nil {
		return step.Result{}, err
	}
	owner, name := path.Split(names[0])
	location := git.Location{Path: strings.TrimSuffix(owner, "/"), Name: name}
	place := gitPlace{Location: location, File: names[1], Secret: t.step.GitFile.APISecretRef.Name}
	t.outputs["path"] = place.File
	return t.onHost(ctx, &place, func(managed git.ManagedRepo) (step.Result, error) {
		defer t.Git.LockRepo(place.Endpoint, place.Location)()
		found, err := managed.ReadFile(ctx, place.File)
		made, ours := t.fileAt(place, found, content.(string))
		switch {
		case err != nil:
			return step.Result{}, err
		case found.Repo == nil && (!t.in.DryRun || !t.changesPrecede(t.step)):
			return step.Result{}, step.Transient("RepoNotFound",
				"repo %s does not exist at %s, or the token may not see it", place.Location, place.Endpoint)
		case found.Exists && !ours && !t.step.Adopts():
			return step.Result{}, cmp.Or(t.requireUnheld(ctx, made), t.conflict(made.What))
		case found.Repo != nil && found.Repo.Archived && (!found.Exists || found.Content != content):
			// As after a restore, when the repo's own object has yet to take it back.
			return step.Result{}, step.Transient("RepoArchived",
				"repo %s is archived: unarchive it, or restore its object", place.Location)
		}
		return t.writeFile(ctx, managed, made, ours, found, content.(string))
	})
}

// fileAt returns the entry for a file, and whether the run owns the file. A retained file is the run's again,
// unless someone has edited it since.
func (t *task) fileAt(place gitPlace, found git.FoundFile, content string) (entry, bool) {
	made, ours := t.gitEntry(place)
	left, retained := t.state.retained(made.key)
	if !ours && retained && (left.Digest == t.digest(found.Content) || found.Content == content) {
		made.Adopted, made.Digest, ours = left.Adopted, left.Digest, true
	}
	made.What = "file " + place.File + " in repo " + place.String()
	if repo := found.Repo; repo != nil {
		made.Holds = []string{fmt.Sprintf("file:%d@%d/%s", repo.ID, repo.Created.Unix(), place.File)}
	}
	return made, ours
}

func (t *task) writeFile(
	ctx context.Context, managed git.ManagedRepo, made entry, ours bool, found git.FoundFile, content string,
) (step.Result, error) {
	var result step.Result
	switch {
	case !found.Exists:
		result, made.Adopted = step.Changed(step.Create, made.What, ""), false
	case !ours:
		result, made.Adopted = step.Changed(step.Update, made.What, "adopted"), true
	case found.Content != content:
		result = step.Changed(step.Update, made.What, "")
	}
	if t.in.DryRun && result.Changes != nil {
		result.Changes[0].Before, result.Changes[0].After = t.compareFile(made, found.Content, content)
	}
	if !t.in.DryRun && (!found.Exists || found.Content != content) {
		made.LandsBy = step.LandsBy(git.WriteTimeout)
		if err := t.claim(ctx, &made); err != nil {
			return step.Result{}, err
		}
		err := managed.WriteFile(ctx, found, git.File{Path: made.Git.File, Content: content})
		if step.WasRefused(err) && !ours {
			return step.Result{}, cmp.Or(t.disclaim(ctx, made), err)
		} else if err != nil {
			return step.Result{}, err
		}
		if err := confirmFile(ctx, managed, made, git.FoundFile{Exists: true, Content: content}); err != nil {
			return step.Result{}, err
		}
	}
	made.LandsBy, made.Digest = noTime, t.digest(content)
	if err := t.claim(ctx, &made); err != nil {
		return step.Result{}, err
	}
	return result, nil
}

// confirmFile reads a file back after a commit. An interruption must not keep the commit from being reported.
func confirmFile(ctx context.Context, managed git.ManagedRepo, made entry, want git.FoundFile) error {
	ctx, cancel := step.Uninterruptible(ctx, git.WriteTimeout)
	defer cancel()
	found, err := managed.ReadFile(ctx, made.Git.File)
	if err != nil || found.Exists == want.Exists && found.Content == want.Content {
		return err
	}
	return step.Transient(reasonNoEffect, "%s accepted the commit, but does not show it in %s: "+
		"check the repo's hooks, and who else writes that file", made.Git.Endpoint, made.What)
}

func (j *job) deleteFile(ctx context.Context, made entry) (step.Result, error) {
	return j.onHost(ctx, made.Git, func(managed git.ManagedRepo) (step.Result, error) {
		defer j.Git.LockRepo(made.Git.Endpoint, made.Git.Location)()
		found, err := managed.ReadFile(ctx, made.Git.File)
		switch {
		case step.HasReason(err, automations.ReasonInvalid):
			return step.Result{}, nil
		case err != nil:
			return step.Result{}, err
		case found.Repo == nil:
			return step.Result{}, managed.CheckGone(ctx, made.Git.Location)
		case found.Repo.Archived:
			return step.Result{}, errStays // An archive stays as it was.
		case !found.Exists && time.Now().Before(made.LandsBy):
			return step.AwaitLanding(made.What, made.LandsBy), nil
		case !found.Exists:
			return step.Result{}, nil
		case !j.in.DryRun:
			if err := managed.WriteFile(ctx, found, git.File{Path: made.Git.File, Delete: true}); err != nil {
				return step.Result{}, err
			}
			if err := confirmFile(ctx, managed, made, git.FoundFile{}); err != nil {
				return step.Result{}, err
			}
		}
		return step.Changed(step.Delete, made.What, ""), nil
	})
}

// compareFile shows a file before and after a write. Unless Pawl wrote the present content, a line of it may hold
// someone's secret, so it is shown only if the new content has it too.
func (t *task) compareFile(made entry, present, content string) (before, after string) {
	if made.Digest != t.digest(present) {
		present = countForeignLines(present, content)
	}
	return plan.Texts(present, content)
}

// countForeignLines puts a count in the place of each run of lines that are not in the known text.
func countForeignLines(content, known string) string {
	isKnown := map[string]bool{}
	for line := range strings.Lines(known) {
		isKnown[strings.TrimSuffix(line, "\n")] = true
	}
	var shown strings.Builder
	var foreign int
	endRun := func() {
		if foreign == 1 {
			shown.WriteString("(1 line that Pawl did not write)\n")
		} else if foreign > 1 {
			fmt.Fprintf(&shown, "(%d lines that Pawl did not write)\n", foreign)
		}
		foreign = 0
	}
	for line := range strings.Lines(content) {
		if !isKnown[strings.TrimSuffix(line, "\n")] {
			foreign++
			continue
		}
		endRun()
		shown.WriteString(line)
	}
	endRun()
	return shown.String()
}
