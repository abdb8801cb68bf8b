package gitea

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"pawl.dev/pawl/activities/clients/git"
)

func (h *host) Branch(ctx context.Context, repo *git.Repo, name string) (*git.Branch, error) {
	var branch *sdk.Branch
	found, err := h.api.In(repo).Lookup(ctx, "read a branch", func(_ context.Context, c *sdk.Client) (err error) {
		branch, _, err = c.GetRepoBranch(repo.Path, repo.Name, name)
		return err
	})
	switch {
	case !found:
		return nil, err
	case branch.Commit == nil:
		return nil, h.api.Foreign()
	}
	return &git.Branch{SHA: branch.Commit.ID, Message: branch.Commit.Message}, nil
}

func (h *host) Push(ctx context.Context, repo *git.Repo, branch, old string, commit git.Commit) (string, error) {
	options := sdk.ChangeFilesOptions{Branch: repo.DefaultBranch, NewBranch: branch, ForcePush: old != ""}
	made, err := h.changeFiles(ctx, repo, options, commit)
	switch {
	case errors.Is(err, errCannotForce):
		return h.forceThroughSpare(ctx, repo, branch, old, commit)
	case err != nil:
		return "", err
	case made.Commit == nil:
		return "", h.api.Foreign()
	}
	return made.Commit.SHA, nil
}

func (h *host) DeleteBranch(ctx context.Context, repo *git.Repo, name string) error {
	if err := h.deleteSpare(ctx, repo, name); err != nil {
		return err
	}
	return h.deleteBranch(ctx, repo, name)
}

func (h *host) deleteBranch(ctx context.Context, repo *git.Repo, name string) error {
	return h.api.In(repo).Remove(ctx, "delete a branch", func(_ context.Context, c *sdk.Client) error {
		deleted, _, err := c.DeleteRepoBranch(repo.Path, repo.Name, name)
		if err == nil && !deleted {
			return errors.New("refused") // The library gives no error for that.
		}
		return err
	})
}

func (h *host) Pull(ctx context.Context, repo *git.Repo, number int64) (*git.Pull, error) {
	var pull *sdk.PullRequest
	found, err := h.api.In(repo).Lookup(ctx, "read a pull request", func(_ context.Context, c *sdk.Client) (err error) {
		pull, _, err = c.GetPullRequest(repo.Path, repo.Name, number)
		return err
	})
	if !found {
		return nil, err
	}
	converted, err := h.convertPull(repo, pull)
	if converted.Is(git.PullMerged) {
		converted.Head, err = h.mergedHead(ctx, repo, number)
	}
	return converted, err
}

// mergedHead returns the last commit that a request had. Gitea's own answer follows the branch even after the merge.
func (h *host) mergedHead(ctx context.Context, repo *git.Repo, number int64) (string, error) {
	var refs []*sdk.Reference
	_, err := h.api.In(repo).Lookup(ctx, "read a pull request", func(_ context.Context, c *sdk.Client) (err error) {
		refs, _, err = c.GetRepoRefs(repo.Path, repo.Name, fmt.Sprintf("pull/%d/head", number))
		return err
	})
	if len(refs) == 0 || refs[0].Object == nil {
		return "", err
	}
	return refs[0].Object.SHA, nil
}

// Pulls goes through all requests, newest first. Gitea's lookup by branch gives any one of the branch's requests.
func (h *host) Pulls(ctx context.Context, repo *git.Repo, _ string, since time.Time) ([]*git.Pull, error) {
	read := func(_ context.Context, c *sdk.Client, page int) ([]*sdk.PullRequest, *sdk.Response, error) {
		options := sdk.ListPullRequestsOptions{ListOptions: pageOf(page), State: sdk.StateAll}
		pulls, response, err := c.ListRepoPullRequests(repo.Path, repo.Name, options)
		if len(pulls) > 0 && pulls[0].Created != nil && pulls[0].Created.Before(since) {
			pulls = nil
		}
		return pulls, response, err
	}
	listed, _, err := git.List(ctx, h.api.In(repo), "list the pull requests", read)
	pulls := make([]*git.Pull, len(listed))
	for i, pull := range listed {
		if pulls[i], err = h.convertPull(repo, pull); err != nil {
			return nil, err
		}
	}
	return pulls, err
}

func (h *host) OpenPull(ctx context.Context, repo *git.Repo, branch string, text git.PullText) (*git.Pull, error) {
	options := sdk.CreatePullRequestOption{Head: branch, Base: repo.DefaultBranch, Title: text.Title, Body: text.Body}
	var pull *sdk.PullRequest
	answer, err := h.api.In(repo).Write(ctx, "open a pull request", func(_ context.Context, c *sdk.Client) (err error) {
		pull, _, err = c.CreatePullRequest(repo.Path, repo.Name, options)
		return err
	})
	switch {
	case answer.Code == http.StatusConflict:
		return nil, git.PullExists(repo, branch)
	case answer.Code == http.StatusNotFound:
		return nil, h.api.Denied("open a pull request of repo "+repo.String(), "they are switched off, or hidden")
	case err != nil:
		return nil, err
	}
	return h.convertPull(repo, pull)
}

func (h *host) EditPull(ctx context.Context, repo *git.Repo, number int64, text git.PullText) error {
	return h.editPull(ctx, repo, number, sdk.EditPullRequestOption{Title: text.Title, Body: &text.Body})
}

func (h *host) ClosePull(ctx context.Context, repo *git.Repo, number int64) error {
	return h.editPull(ctx, repo, number, sdk.EditPullRequestOption{State: new(sdk.StateClosed)})
}

func (h *host) editPull(ctx context.Context, repo *git.Repo, number int64, options sdk.EditPullRequestOption) error {
	_, err := h.api.In(repo).Write(ctx, "edit a pull request", func(_ context.Context, c *sdk.Client) error {
		_, _, err := c.EditPullRequest(repo.Path, repo.Name, number, options)
		return err
	})
	return err
}

func (h *host) convertPull(repo *git.Repo, pull *sdk.PullRequest) (*git.Pull, error) {
	if pull == nil || pull.Index == 0 || pull.Head == nil {
		return nil, h.api.Foreign()
	}
	found := &git.Pull{Number: pull.Index, URL: pull.HTMLURL, State: git.PullOpen, Body: pull.Body, Head: pull.Head.Sha}
	if pull.Head.RepoID == repo.ID {
		found.Branch = pull.Head.Name // Unlike the ref, this outlasts the branch.
	}
	if pull.HasMerged {
		found.State = git.PullMerged
	} else if pull.State == sdk.StateClosed {
		found.State = git.PullClosed
	}
	return found, nil
}
