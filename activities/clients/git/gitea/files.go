package gitea

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"pawl.dev/pawl/activities/clients/git"
)

func (h *host) Tree(ctx context.Context, repo *git.Repo, deep bool) (git.Tree, error) {
	tree := git.Tree{Entries: map[string]git.TreeEntry{}}
	// Unlike Gitea's other lists, this one has its total in the body.
	for page := 1; ; page++ {
		var listed *sdk.GitTreeResponse
		answer, err := h.api.In(repo).Read(ctx, "list the files", func(_ context.Context, c *sdk.Client) (err error) {
			options := sdk.ListTreeOptions{Ref: cmp.Or(tree.Head, repo.DefaultBranch, "HEAD"), Recursive: deep}
			options.Page = page
			listed, _, err = c.GetTrees(repo.Path, repo.Name, options)
			return err
		})
		switch {
		case answer.Code == http.StatusBadRequest && page == 1:
			return git.Tree{}, nil // The repo is empty.
		case err != nil:
			return git.Tree{}, err
		}
		tree.Head = listed.SHA
		known := len(tree.Entries)
		for _, entry := range listed.Entries {
			tree.Entries[entry.Path] = git.TreeEntry{SHA: entry.SHA, Folder: entry.Type == "tree"}
		}
		if len(tree.Entries) == known || len(tree.Entries) >= listed.TotalCount {
			return tree, nil
		}
	}
}

func (h *host) Blob(ctx context.Context, repo *git.Repo, sha string) (string, error) {
	var content []byte
	_, err := h.api.In(repo).Read(ctx, "read a file", func(_ context.Context, c *sdk.Client) error {
		blob, _, err := c.GetBlob(repo.Path, repo.Name, sha)
		if err == nil {
			content, err = base64.StdEncoding.DecodeString(blob.Content)
		}
		return err
	})
	return string(content), err
}

func (h *host) Commit(ctx context.Context, repo *git.Repo, commit git.Commit) error {
	_, err := h.changeFiles(ctx, repo, sdk.ChangeFilesOptions{}, commit)
	return err
}

// changeFiles commits to the branch that the options name, or else to the default branch.
func (h *host) changeFiles(
	ctx context.Context, repo *git.Repo, options sdk.ChangeFilesOptions, commit git.Commit,
) (made *sdk.FileResponse, _ error) {
	now := time.Now()
	options.Message, options.Dates = commit.Message, sdk.CommitDateOptions{Author: now, Committer: now}
	for _, file := range commit.Files {
		content := base64.StdEncoding.EncodeToString([]byte(file.Content))
		operation := &sdk.ChangeFileOperation{Operation: "create", Path: file.Path, Content: content}
		if sha := commit.Base.Entries[file.Path].SHA; file.Replace {
			operation.Operation, operation.SHA = "update", sha
		} else if file.Delete {
			operation = &sdk.ChangeFileOperation{Operation: "delete", Path: file.Path, SHA: sha}
		}
		options.Files = append(options.Files, operation)
	}
	change := func(_ context.Context, c *sdk.Client) (err error) {
		made, _, err = c.ChangeFiles(repo.Path, repo.Name, options)
		return err
	}
	answer, err := h.api.In(repo).Write(ctx, "change the files", change, commit.Contents()...)
	if answer.Code == http.StatusNotFound && h.findsBranches(ctx, repo) {
		repo.LacksHooks = true
		answer, err = h.api.In(repo).Write(ctx, "change the files", change, commit.Contents()...)
	}
	switch branch := cmp.Or(options.NewBranch, repo.DefaultBranch); {
	case answer.Says("user cannot commit", "is protected", "protected branch"):
		return nil, h.api.Protected(repo, branch, "a branch protection", answer)
	case answer.Says("branch already exists") && options.ForcePush:
		return nil, errCannotForce
	case answer.Says("branch already exists"):
		return nil, git.CommitRaced(repo)
	}
	return made, err
}

// findsBranches lists the branches, which makes Gitea read them from git if it knows of none. If Gitea was killed while
// it created the repo, the hooks that report a new branch are missing, and it would refuse every commit but the first.
func (h *host) findsBranches(ctx context.Context, repo *git.Repo) bool {
	var branches []*sdk.Branch
	_, err := h.api.In(repo).Read(ctx, "list the branches", func(_ context.Context, c *sdk.Client) (err error) {
		branches, _, err = c.ListRepoBranches(repo.Path, repo.Name, sdk.ListRepoBranchesOptions{})
		return err
	})
	return err == nil && len(branches) > 0
}
