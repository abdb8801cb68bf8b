package github

import (
	"context"
	"net/http"
	"time"

	sdk "github.com/google/go-github/v57/github"

	"pawl.dev/pawl/activities/clients/git"
)

// settled is in for requests whose 404 is an answer, also in a new repo.
func (h *host) settled(ctx context.Context, repo *git.Repo) session {
	s := h.in(ctx, repo)
	s.Lag = 0
	return s
}

func (h *host) Branch(ctx context.Context, repo *git.Repo, name string) (*git.Branch, error) {
	var ref *sdk.Reference
	answer, err := h.settled(ctx, repo).
		Read(ctx, "read a branch", func(ctx context.Context, c *sdk.Client) (err error) {
			ref, _, err = c.Git.GetRef(ctx, repo.Path, repo.Name, "heads/"+name)
			return err
		})
	if answer.Code == http.StatusNotFound || answer.Code == http.StatusConflict { // The second is for an empty repo.
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var head *sdk.Commit
	_, err = h.in(ctx, repo).Read(ctx, "read a branch", func(ctx context.Context, c *sdk.Client) (err error) {
		head, _, err = c.Git.GetCommit(ctx, repo.Path, repo.Name, ref.GetObject().GetSHA())
		return err
	})
	if err != nil {
		return nil, err
	}
	return &git.Branch{SHA: head.GetSHA(), Message: head.GetMessage()}, nil
}

func (h *host) Push(ctx context.Context, repo *git.Repo, branch, old string, commit git.Commit) (string, error) {
	sha, err := h.createCommit(ctx, repo, commit)
	if err == nil {
		ref := &sdk.Reference{Ref: new("refs/heads/" + branch), Object: &sdk.GitObject{SHA: &sha}}
		err = h.push(ctx, repo, branch, func(ctx context.Context, c *sdk.Client) (err error) {
			if old != "" {
				_, _, err = c.Git.UpdateRef(ctx, repo.Path, repo.Name, ref, true)
			} else {
				_, _, err = c.Git.CreateRef(ctx, repo.Path, repo.Name, ref)
			}
			return err
		})
	}
	return sha, explainWorkflows(err, commit)
}

func (h *host) DeleteBranch(ctx context.Context, repo *git.Repo, name string) error {
	answer, err := h.in(ctx, repo).Write(ctx, "delete a branch", func(ctx context.Context, c *sdk.Client) error {
		_, err := c.Git.DeleteRef(ctx, repo.Path, repo.Name, "heads/"+name)
		return err
	})
	if answer.Says("Reference does not exist") {
		return nil
	}
	return err
}

// Pull takes no 404 for an answer, since nobody can delete a pull request on GitHub.
func (h *host) Pull(ctx context.Context, repo *git.Repo, number int64) (*git.Pull, error) {
	var pull *sdk.PullRequest
	_, err := h.in(ctx, repo).Read(ctx, "read a pull request", func(ctx context.Context, c *sdk.Client) (err error) {
		pull, _, err = c.PullRequests.Get(ctx, repo.Path, repo.Name, int(number))
		return err
	})
	if err != nil {
		return nil, err
	}
	return h.convertPull(repo, pull)
}

func (h *host) Pulls(ctx context.Context, repo *git.Repo, branch string, _ time.Time) ([]*git.Pull, error) {
	read := func(ctx context.Context, c *sdk.Client, page int) ([]*sdk.PullRequest, *sdk.Response, error) {
		options := &sdk.PullRequestListOptions{State: "all", Head: repo.Path + ":" + branch, ListOptions: *pageOf(page)}
		return c.PullRequests.List(ctx, repo.Path, repo.Name, options)
	}
	listed, _, err := git.List(ctx, h.in(ctx, repo), "list the pull requests", read)
	pulls := make([]*git.Pull, len(listed))
	for i, pull := range listed {
		if pulls[i], err = h.convertPull(repo, pull); err != nil {
			return nil, err
		}
	}
	return pulls, err
}

func (h *host) OpenPull(ctx context.Context, repo *git.Repo, branch string, text git.PullText) (*git.Pull, error) {
	options := &sdk.NewPullRequest{Head: &branch, Base: &repo.DefaultBranch, Title: &text.Title, Body: &text.Body}
	var pull *sdk.PullRequest
	open := func(ctx context.Context, c *sdk.Client) (err error) {
		pull, _, err = c.PullRequests.Create(ctx, repo.Path, repo.Name, options)
		return err
	}
	answer, err := h.in(ctx, repo).Write(ctx, "open a pull request", open)
	switch {
	case answer.Says("A pull request already exists"):
		return nil, git.PullExists(repo, branch)
	case err != nil:
		return nil, err
	}
	return h.convertPull(repo, pull)
}

func (h *host) EditPull(ctx context.Context, repo *git.Repo, number int64, text git.PullText) error {
	return h.editPull(ctx, repo, number, &sdk.PullRequest{Title: &text.Title, Body: &text.Body})
}

func (h *host) ClosePull(ctx context.Context, repo *git.Repo, number int64) error {
	return h.editPull(ctx, repo, number, &sdk.PullRequest{State: new("closed")})
}

func (h *host) editPull(ctx context.Context, repo *git.Repo, number int64, edit *sdk.PullRequest) error {
	_, err := h.in(ctx, repo).Write(ctx, "edit a pull request", func(ctx context.Context, c *sdk.Client) error {
		_, _, err := c.PullRequests.Edit(ctx, repo.Path, repo.Name, int(number), edit)
		return err
	})
	return err
}

func (h *host) convertPull(repo *git.Repo, pull *sdk.PullRequest) (*git.Pull, error) {
	if pull.GetNumber() == 0 {
		return nil, h.session("").Foreign()
	}
	found := &git.Pull{
		Number: int64(pull.GetNumber()), URL: pull.GetHTMLURL(), State: git.PullOpen, Body: pull.GetBody(),
		Head: pull.GetHead().GetSHA(),
	}
	if pull.GetHead().GetRepo().GetID() == repo.ID {
		found.Branch = pull.GetHead().GetRef()
	}
	if pull.MergedAt != nil { // A list does not have the field merged.
		found.State = git.PullMerged
	} else if pull.GetState() == "closed" {
		found.State = git.PullClosed
	}
	return found, nil
}
