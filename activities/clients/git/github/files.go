package github

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/google/go-github/v57/github"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

// emptyTree is the tree without entries, which git knows in every repo and GitHub does not let anyone create.
const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

const (
	plainMode      = "100644"
	executableMode = "100755"
)

// ruleViolation matches how GitHub words the refusals of a branch protection and of a ruleset.
var ruleViolation = regexp.MustCompile(
	`(?i)protected branch|rule violation|through a pull request|merge queue|status check|not authorized to push|` +
		`verified signature`)

func (h *host) Tree(ctx context.Context, repo *git.Repo, deep bool) (git.Tree, error) {
	var head *sdk.Reference
	readRef := func(ctx context.Context, c *sdk.Client) (err error) {
		head, _, err = c.Git.GetRef(ctx, repo.Path, repo.Name, "heads/"+repo.DefaultBranch)
		return err
	}
	answer, err := h.in(ctx, repo).Read(ctx, "read the default branch", readRef)
	if answer.Code == http.StatusConflict {
		return git.Tree{}, nil // The repo is empty.
	} else if err != nil {
		return git.Tree{}, err
	}
	tree := git.Tree{Head: head.GetObject().GetSHA(), Entries: map[string]git.TreeEntry{}}
	var listed *sdk.Tree
	answer, err = h.in(ctx, repo).Read(ctx, "list the files", func(ctx context.Context, c *sdk.Client) (err error) {
		listed, _, err = c.Git.GetTree(ctx, repo.Path, repo.Name, tree.Head, deep)
		return err
	})
	switch {
	case answer.Code == http.StatusNotFound:
		return tree, nil // The head commit has no files. baseTree checks that before a write.
	case err != nil:
		return git.Tree{}, err
	case listed.GetTruncated():
		return git.Tree{}, git.Unsupported(product, "way to list all files of a repo as large as "+repo.String(),
			"remove the templateFiles in subfolders")
	}
	for _, entry := range listed.Entries {
		tree.Entries[entry.GetPath()] = git.TreeEntry{
			SHA: entry.GetSHA(), Folder: entry.GetType() == "tree", Executable: entry.GetMode() == executableMode,
		}
	}
	return tree, nil
}

func (h *host) Blob(ctx context.Context, repo *git.Repo, sha string) (string, error) {
	var content []byte
	_, err := h.in(ctx, repo).Read(ctx, "read a file", func(ctx context.Context, c *sdk.Client) error {
		// A raw file could not be told from a gateway's page.
		blob, _, err := c.Git.GetBlob(ctx, repo.Path, repo.Name, sha)
		if err == nil {
			content, err = base64.StdEncoding.DecodeString(blob.GetContent())
		}
		return err
	})
	return string(content), err
}

func (h *host) Commit(ctx context.Context, repo *git.Repo, commit git.Commit) error {
	send := h.commitOnHead
	if commit.Base.Head == "" {
		send = h.commitFirst
	}
	return explainWorkflows(send(ctx, repo, commit), commit)
}

func explainWorkflows(err error, commit git.Commit) error {
	isWorkflow := func(file git.File) bool { return strings.HasPrefix(file.Path, ".github/workflows/") }
	refused := step.HasReason(err, "GitHostDenied") || step.HasReason(err, "GitHostRefused")
	if refused && slices.ContainsFunc(commit.Files, isWorkflow) {
		return step.WithWayOut(err,
			"Files under .github/workflows need the scope workflow, or the permission Workflows")
	}
	return err
}

// commitFirst uses the only call that works in an empty repo.
func (h *host) commitFirst(ctx context.Context, repo *git.Repo, commit git.Commit) error {
	if len(commit.Files) > 1 {
		return step.Raced("GitHub does not show the first commit of repo %s yet", repo.Location)
	}
	file := commit.Files[0]
	options := &sdk.RepositoryContentFileOptions{Message: &commit.Message, Content: append([]byte{}, file.Content...)}
	return h.push(ctx, repo, repo.DefaultBranch, func(ctx context.Context, c *sdk.Client) error {
		// The library puts the path into the URL as it is.
		escaped := (&url.URL{Path: file.Path}).EscapedPath()
		_, _, err := c.Repositories.CreateFile(ctx, repo.Path, repo.Name, escaped, options)
		return err
	}, file.Content)
}

// push sends a request that moves a branch.
func (h *host) push(
	ctx context.Context, repo *git.Repo, branch string, request git.Request[*sdk.Client], secrets ...string,
) error {
	s := h.in(ctx, repo)
	answer, err := s.Write(ctx, "push to the branch "+branch, request, secrets...)
	if branch != repo.DefaultBranch && answer.Says("Reference already exists", "Reference does not exist") {
		return git.CommitRaced(repo)
	}
	if answer.Find(ruleViolation) != "" {
		return s.Protected(repo, branch, "a branch protection or ruleset", answer)
	}
	return err
}

// createCommit returns the SHA of a commit on top of the base, to which no branch points yet.
func (h *host) createCommit(ctx context.Context, repo *git.Repo, commit git.Commit) (string, error) {
	tree, err := h.createTree(ctx, repo, commit)
	if err != nil {
		return "", err
	}
	created := &sdk.Commit{Message: &commit.Message, Tree: &sdk.Tree{SHA: &tree}}
	created.Parents = []*sdk.Commit{{SHA: &commit.Base.Head}}
	_, err = h.in(ctx, repo).Write(ctx, "change the files", func(ctx context.Context, c *sdk.Client) (err error) {
		created, _, err = c.Git.CreateCommit(ctx, repo.Path, repo.Name, created, nil)
		return err
	})
	return created.GetSHA(), err
}

func (h *host) commitOnHead(ctx context.Context, repo *git.Repo, commit git.Commit) error {
	sha, err := h.createCommit(ctx, repo, commit)
	if err != nil {
		return err
	}
	// Without force, this is refused if the branch has moved on.
	return h.push(ctx, repo, repo.DefaultBranch, func(ctx context.Context, c *sdk.Client) error {
		branch := &sdk.Reference{Ref: new("heads/" + repo.DefaultBranch), Object: &sdk.GitObject{SHA: &sha}}
		_, _, err := c.Git.UpdateRef(ctx, repo.Path, repo.Name, branch, false)
		return err
	})
}

// createTree returns the id of the tree that the commit leads to.
func (h *host) createTree(ctx context.Context, repo *git.Repo, commit git.Commit) (string, error) {
	if leavesNothing(commit) {
		return emptyTree, nil
	}
	base, err := h.baseTree(ctx, repo, commit.Base)
	if err != nil {
		return "", err
	}
	// GitHub may take empty content in a tree for no content, so empty files share one blob.
	var empty *sdk.Blob
	if slices.ContainsFunc(commit.Files, func(file git.File) bool { return !file.Delete && file.Content == "" }) {
		_, err = h.in(ctx, repo).Write(ctx, "change the files", func(ctx context.Context, c *sdk.Client) (err error) {
			blob := &sdk.Blob{Content: new(""), Encoding: new("utf-8")}
			empty, _, err = c.Git.CreateBlob(ctx, repo.Path, repo.Name, blob)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	var entries []*sdk.TreeEntry
	for _, file := range commit.Files {
		entry := &sdk.TreeEntry{Path: &file.Path, Mode: new(plainMode), Type: new("blob")}
		if commit.Base.Entries[file.Path].Executable {
			entry.Mode = new(executableMode)
		}
		switch {
		case file.Delete:
		case file.Content == "":
			entry.SHA = new(empty.GetSHA())
		default:
			entry.Content = &file.Content
		}
		entries = append(entries, entry)
	}
	var tree *sdk.Tree
	_, err = h.in(ctx, repo).Write(ctx, "change the files", func(ctx context.Context, c *sdk.Client) (err error) {
		tree, _, err = c.Git.CreateTree(ctx, repo.Path, repo.Name, base, entries)
		return err
	}, commit.Contents()...)
	return tree.GetSHA(), err
}

// baseTree returns the id of the head's tree, or "" if that is empty.
func (h *host) baseTree(ctx context.Context, repo *git.Repo, base git.Tree) (string, error) {
	var head *sdk.Commit
	readCommit := func(ctx context.Context, c *sdk.Client) (err error) {
		head, _, err = c.Git.GetCommit(ctx, repo.Path, repo.Name, base.Head)
		return err
	}
	_, err := h.in(ctx, repo).Read(ctx, "read the default branch", readCommit)
	switch sha := head.GetTree().GetSHA(); {
	case err != nil, sha == emptyTree:
		return "", err
	case sha == "" || len(base.Entries) == 0:
		// Going on could overwrite what the listing did not show.
		return "", step.Raced("GitHub does not show the latest files of repo %s yet", repo.Location)
	default:
		return sha, nil
	}
}

func leavesNothing(commit git.Commit) bool {
	removed := map[string]bool{}
	for _, file := range commit.Files {
		if !file.Delete {
			return false
		}
		// A removal in a subfolder means that the listing was deep, so any other file in there is counted.
		for name := file.Path; name != "."; name = path.Dir(name) {
			removed[name] = true
		}
	}
	return len(removed) == len(commit.Base.Entries)
}
