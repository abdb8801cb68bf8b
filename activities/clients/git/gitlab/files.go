package gitlab

import (
	"context"
	"encoding/base64"
	"net/http"

	sdk "github.com/xanzy/go-gitlab"

	"pawl.dev/pawl/activities/clients/git"
)

func (h *host) Tree(ctx context.Context, repo *git.Repo, deep bool) (git.Tree, error) {
	read := func(_ context.Context, c *sdk.Client, page int) ([]*sdk.TreeNode, *sdk.Response, error) {
		return c.Repositories.ListTree(int(repo.ID), &sdk.ListTreeOptions{ListOptions: pageOf(page), Recursive: &deep})
	}
	nodes, answer, err := git.List(ctx, h.api.In(repo), "list the files", read)
	if answer.Code == http.StatusNotFound {
		return git.Tree{}, nil // The repo is empty.
	}
	tree := git.Tree{Entries: map[string]git.TreeEntry{}}
	for _, node := range nodes {
		tree.Entries[node.Path] = git.TreeEntry{SHA: node.ID, Folder: node.Type == "tree"}
	}
	return tree, err
}

func (h *host) Blob(ctx context.Context, repo *git.Repo, sha string) (string, error) {
	var content []byte
	_, err := h.api.In(repo).Read(ctx, "read a file", func(_ context.Context, c *sdk.Client) (err error) {
		content, _, err = c.Repositories.RawBlobContent(int(repo.ID), sha)
		return err
	})
	return string(content), err
}

func (h *host) Commit(ctx context.Context, repo *git.Repo, commit git.Commit) error {
	options := &sdk.CreateCommitOptions{
		Branch: &repo.DefaultBranch, CommitMessage: &commit.Message,
		AuthorName: new(git.AuthorName), AuthorEmail: new(git.AuthorEmail),
	}
	for _, file := range commit.Files {
		action := &sdk.CommitActionOptions{Action: new(sdk.FileDelete), FilePath: &file.Path}
		if !file.Delete {
			// As text, GitLab would change its line ends.
			content := base64.StdEncoding.EncodeToString([]byte(file.Content))
			action.Action, action.Encoding, action.Content = new(sdk.FileCreate), new("base64"), &content
		}
		if file.Replace {
			action.Action = new(sdk.FileUpdate)
		}
		options.Actions = append(options.Actions, action)
	}
	_, err := h.api.In(repo).Write(ctx, "change the files", func(_ context.Context, c *sdk.Client) error {
		_, _, err := c.Commits.CreateCommit(int(repo.ID), options)
		return err
	}, commit.Contents()...)
	return err
}
