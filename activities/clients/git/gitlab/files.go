package gitlab

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"

	sdk "github.com/xanzy/go-gitlab"

	"pawl.dev/pawl/activities/clients/git"
)

// pushRuleViolation matches how GitLab words the refusals of its push rules.
var pushRuleViolation = regexp.MustCompile(`(follow|forbidden|by) (the )?pattern|is not a member of team|` +
	`must be signed|DCO signoff|larger than the allowed size|cannot push commits for`)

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
	// A raw file could not be told from a gateway's page.
	var blob struct {
		Content []byte `json:"content"`
	}
	_, err := h.api.In(repo).Read(ctx, "read a file", func(ctx context.Context, c *sdk.Client) error {
		return direct(ctx, c, http.MethodGet, fmt.Sprintf("projects/%d/repository/blobs/%s", repo.ID, sha), nil, &blob)
	})
	return string(blob.Content), err
}

func (h *host) Commit(ctx context.Context, repo *git.Repo, commit git.Commit) error {
	_, err := h.createCommit(ctx, repo, &sdk.CreateCommitOptions{Branch: &repo.DefaultBranch}, commit)
	return err
}

// createCommit builds on the options' StartSHA, or else on their branch. It returns the commit's SHA.
func (h *host) createCommit(
	ctx context.Context, repo *git.Repo, options *sdk.CreateCommitOptions, commit git.Commit,
) (string, error) {
	options.CommitMessage = &commit.Message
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
		if file.Replace || file.Delete {
			start := cmp.Or(options.StartSHA, options.Branch)
			last, err := h.lastCommit(ctx, repo, *start, file.Path, commit.Base.Entries[file.Path].SHA)
			if err != nil {
				return "", err
			}
			if options.StartSHA == nil { // Only a branch can move on.
				action.LastCommitID = &last
			}
		}
		options.Actions = append(options.Actions, action)
	}
	var made *sdk.Commit
	answer, err := h.api.In(repo).Write(ctx, "change the files", func(_ context.Context, c *sdk.Client) (err error) {
		made, _, err = c.Commits.CreateCommit(int(repo.ID), options)
		return err
	}, commit.Contents()...)
	switch branch := *options.Branch; {
	case err == nil:
		return made.ID, nil
	case answer.Says("has changed since", "A branch called"):
		return "", git.CommitRaced(repo)
	case answer.Find(pushRuleViolation) != "":
		return "", h.api.Protected(repo, branch, "a push rule", answer)
	case answer.Says("protected branch"), answer.Says("push into this branch") && h.isProtected(ctx, repo, branch):
		return "", h.api.Protected(repo, branch, "a branch protection", answer)
	}
	return "", err
}

// lastCommit returns the last commit of a file that still has that blob. GitLab refuses a racing edit only by it.
func (h *host) lastCommit(ctx context.Context, repo *git.Repo, ref, path, blob string) (string, error) {
	var file *sdk.File
	found, err := h.api.In(repo).Lookup(ctx, "read a file", func(_ context.Context, c *sdk.Client) (err error) {
		file, _, err = c.RepositoryFiles.GetFile(int(repo.ID), path, &sdk.GetFileOptions{Ref: &ref})
		return err
	})
	switch {
	case err != nil:
		return "", err
	case !found || file.BlobID != blob:
		return "", git.CommitRaced(repo)
	}
	return file.LastCommitID, nil
}

// isProtected tells a protection from a role that may push nowhere, since GitLab refuses both in the same words.
// The default branch of an empty repo does not exist, and is protected by default.
func (h *host) isProtected(ctx context.Context, repo *git.Repo, name string) bool {
	branch, err := h.branch(ctx, repo, name)
	if branch == nil {
		return err == nil && name == repo.DefaultBranch
	}
	return branch.Protected
}
