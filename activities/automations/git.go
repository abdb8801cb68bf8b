package automations

import (
	"context"
	"slices"
	"strings"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// gitPlace is where a repo, a file or an entry of a file is.
type gitPlace struct {
	git.Location
	File string `json:"file,omitempty"`
	// At are the keys that lead to an entry.
	At       []string `json:"at,omitempty"`
	Secret   string   `json:"secret"`
	Endpoint string   `json:"endpoint"`
}

// gitEntry returns the entry for a repo or a file. It still finds it if the Secret was renamed, or the host has moved.
func (j *job) gitEntry(place gitPlace) (entry, bool) {
	key := text.Hash(
		append([]string{"git", place.Endpoint, strings.ToLower(place.String()), place.File}, place.At...)...)
	made, exists := j.state.findEntry(key, func(e entry) bool {
		return place.sharesFile(e.Git) && slices.Equal(e.Git.At, place.At)
	})
	made.Git = &place
	return made, exists
}

func (p gitPlace) sharesFile(other *gitPlace) bool {
	return other != nil && other.Is(p.Location) && other.File == p.File &&
		(other.Secret == p.Secret || other.Endpoint == p.Endpoint)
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

// checkGitNames makes the checks of a git step that need no host.
func (t *task) checkGitNames() error {
	if t.step.Type == automations.GitFile {
		_, _, err := t.wantedFile()
		return err
	}
	if t.step.Type != automations.GitRepo {
		return nil
	}
	names, err := t.names("gitRepo.path", "gitRepo.repoName")
	if err != nil {
		return err
	}
	return git.Location{Path: names[0], Name: names[1]}.Check()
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
