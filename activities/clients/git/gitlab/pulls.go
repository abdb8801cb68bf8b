package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"pawl.dev/pawl/activities/clients/git"
)

// quickAction matches a line that GitLab would carry out with Pawl's rights, such as /merge.
var quickAction = regexp.MustCompile(`(^|[\r\n])/`)

func (h *host) branch(ctx context.Context, repo *git.Repo, name string) (*sdk.Branch, error) {
	var branch *sdk.Branch
	found, err := h.api.In(repo).Lookup(ctx, "read a branch", func(_ context.Context, c *sdk.Client) (err error) {
		branch, _, err = c.Branches.GetBranch(int(repo.ID), name)
		return err
	})
	switch {
	case !found:
		return nil, err
	case branch == nil || branch.Commit == nil:
		return nil, h.api.Foreign()
	}
	return branch, nil
}

func (h *host) Branch(ctx context.Context, repo *git.Repo, name string) (*git.Branch, error) {
	branch, err := h.branch(ctx, repo, name)
	if branch == nil {
		return nil, err
	}
	return &git.Branch{SHA: branch.Commit.ID, Message: branch.Commit.Message}, nil
}

func (h *host) Push(ctx context.Context, repo *git.Repo, branch, old string, commit git.Commit) (string, error) {
	start, err := h.Branch(ctx, repo, repo.DefaultBranch)
	switch {
	case err != nil:
		return "", err
	case start == nil:
		return "", git.CommitRaced(repo)
	}
	options := &sdk.CreateCommitOptions{Branch: &branch, StartSHA: &start.SHA, Force: new(old != "")}
	return h.createCommit(ctx, repo, options, commit)
}

func (h *host) DeleteBranch(ctx context.Context, repo *git.Repo, name string) error {
	return h.api.In(repo).Remove(ctx, "delete a branch", func(_ context.Context, c *sdk.Client) error {
		_, err := c.Branches.DeleteBranch(int(repo.ID), name)
		return err
	})
}

type mergeRequest struct {
	Number      int64  `json:"iid"`
	URL         string `json:"web_url"`
	State       string `json:"state"`
	Description string `json:"description"`
	Project     int64  `json:"source_project_id"`
	Branch      string `json:"source_branch"`
	Head        string `json:"sha"`
}

func mergeRequests(repo *git.Repo) string { return fmt.Sprintf("projects/%d/merge_requests", repo.ID) }

func (h *host) Pull(ctx context.Context, repo *git.Repo, number int64) (*git.Pull, error) {
	var request mergeRequest
	found, err := h.api.In(repo).Lookup(ctx, "read a merge request", func(ctx context.Context, c *sdk.Client) error {
		return direct(ctx, c, http.MethodGet, fmt.Sprint(mergeRequests(repo), "/", number), nil, &request)
	})
	if !found {
		return nil, err
	}
	return h.convertPull(repo, request)
}

func (h *host) Pulls(ctx context.Context, repo *git.Repo, branch string, _ time.Time) ([]*git.Pull, error) {
	read := func(ctx context.Context, c *sdk.Client, page int) (requests []mergeRequest, _ any, _ error) {
		options := &sdk.ListProjectMergeRequestsOptions{ListOptions: pageOf(page), SourceBranch: &branch}
		err := direct(ctx, c, http.MethodGet, mergeRequests(repo), options, &requests)
		return requests, nil, err
	}
	listed, _, err := git.List(ctx, h.api.In(repo), "list the merge requests", read)
	pulls := make([]*git.Pull, len(listed))
	for i, request := range listed {
		if pulls[i], err = h.convertPull(repo, request); err != nil {
			return nil, err
		}
	}
	return pulls, err
}

func (h *host) OpenPull(ctx context.Context, repo *git.Repo, branch string, text git.PullText) (*git.Pull, error) {
	options := &sdk.CreateMergeRequestOptions{
		SourceBranch: &branch, TargetBranch: &repo.DefaultBranch, Title: &text.Title, Description: description(text),
	}
	var request mergeRequest
	answer, err := h.api.In(repo).Write(ctx, "open a merge request", func(ctx context.Context, c *sdk.Client) error {
		return direct(ctx, c, http.MethodPost, mergeRequests(repo), options, &request)
	})
	switch {
	case answer.Says("Another open merge request"):
		return nil, git.PullExists(repo, branch)
	case err != nil:
		return nil, err
	}
	return h.convertPull(repo, request)
}

// description escapes each slash that begins a line. It still reads the same.
func description(text git.PullText) *string {
	return new(quickAction.ReplaceAllString(text.Body, `$1\/`))
}

func (h *host) EditPull(ctx context.Context, repo *git.Repo, number int64, text git.PullText) error {
	return h.editPull(
		ctx,
		repo,
		number,
		sdk.UpdateMergeRequestOptions{Title: &text.Title, Description: description(text)},
	)
}

func (h *host) ClosePull(ctx context.Context, repo *git.Repo, number int64) error {
	return h.editPull(ctx, repo, number, sdk.UpdateMergeRequestOptions{StateEvent: new("close")})
}

func (h *host) editPull(ctx context.Context, repo *git.Repo, number int64, edit sdk.UpdateMergeRequestOptions) error {
	_, err := h.api.In(repo).Write(ctx, "edit a merge request", func(ctx context.Context, c *sdk.Client) error {
		return direct(ctx, c, http.MethodPut, fmt.Sprint(mergeRequests(repo), "/", number), &edit, &mergeRequest{})
	})
	return err
}

func (h *host) convertPull(repo *git.Repo, request mergeRequest) (*git.Pull, error) {
	states := map[string]git.PullState{
		"opened": git.PullOpen, "locked": git.PullOpen, "merged": git.PullMerged, "closed": git.PullClosed,
	}
	pull := &git.Pull{
		Number: request.Number, URL: request.URL, State: states[request.State], Body: request.Description,
		Head: request.Head,
	}
	if pull.Number == 0 || pull.State == "" {
		return nil, h.api.Foreign()
	}
	if request.Project == repo.ID {
		pull.Branch = request.Branch
	}
	return pull, nil
}
