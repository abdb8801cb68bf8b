package git

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// The author of Pawl's commits.
const (
	AuthorName  = "Pawl"
	AuthorEmail = "pawl@pawl.dev"
)

// File is a file that a repo should have, or with Delete should not.
type File struct {
	Path, Content string
	Delete        bool
	// Replace is set for a file that the repo has with other content.
	Replace bool
}

// Tree is what the default branch holds. An empty repo has the zero Tree.
type Tree struct {
	// Head is the host's name for this state of the branch, where it gives one.
	Head    string
	Entries map[string]TreeEntry
}

// TreeEntry is a file or a folder.
type TreeEntry struct {
	SHA    string
	Folder bool
}

// Commit is a change to the default branch. Its files to create are not in Base, and those to replace or delete are.
type Commit struct {
	Base    Tree
	Message string
	Files   []File
}

// Contents returns what must stay out of errors.
func (c Commit) Contents() []string {
	var contents []string
	for _, file := range c.Files {
		contents = append(contents, file.Content)
	}
	return contents
}

// FileHost is the part of Host for files.
type FileHost interface {
	// Tree lists the top folder, or with deep all folders.
	Tree(ctx context.Context, repo *Repo, deep bool) (Tree, error)
	// Blob returns the content of a file, by the SHA that Tree gave.
	Blob(ctx context.Context, repo *Repo, sha string) (string, error)
	// Commit is refused rather than overwrite a file that has appeared since its Base.
	Commit(ctx context.Context, repo *Repo, commit Commit) error
}

// SyncFiles creates the files that are absent and removes those to delete, in one commit. It overwrites none.
func (m ManagedRepo) SyncFiles(ctx context.Context, repo *Repo, files []File) (step.Result, error) {
	s := fileSync{job: job{ManagedRepo: m, repo: repo}}
	s.admit(files)
	tree, err := s.look(ctx)
	if err != nil {
		return step.Result{}, err
	}
	due := s.plan(tree)
	var done []File
	if len(due) > 1 && tree.Head == "" && m.Host.Traits().LoneFirstFile && !s.dry() {
		if done = s.commit(ctx, tree, due[:1]); done == nil {
			return s.outcome()
		}
		tree, err = s.look(ctx)
		s.fail(err)
		if due = nil; err == nil {
			due = s.plan(tree)
		}
	}
	done = append(done, s.commit(ctx, tree, due)...)
	s.result.Changes = s.summary(done)
	if repo != nil && repo.LacksHooks {
		s.result.Warn("RepoLacksHooks", "%s does not notice pushes to repo %s, as after a crash while it created the repo: "+
			"run `gitea admin regenerate hooks`", m.Host.Traits().Product, repo.Location)
	}
	return s.outcome()
}

// Present returns those of the paths that the repo has.
func (m ManagedRepo) Present(ctx context.Context, repo *Repo, paths []string) ([]string, error) {
	s := fileSync{job: job{ManagedRepo: m, repo: repo}}
	for _, name := range paths {
		s.wanted = append(s.wanted, File{Path: name})
	}
	tree, err := s.look(ctx)
	return slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		_, exists := tree.Entries[name]
		return !exists
	}), err
}

type fileSync struct {
	job
	// wanted has the removals first, since they can make room for the others.
	wanted []File
}

func (s *fileSync) admit(files []File) {
	var removals, creations []File
	first := map[string]File{}
	for _, file := range files {
		earlier, repeated := first[file.Path]
		switch {
		case !isPlainPath(file.Path):
			s.fail(step.Refusal("InvalidSpec", "%s is not a path inside a repo: leave out a leading '/' or '-', the parts '.', '..' and '.git', "+
				"backslashes, control characters, and spaces around a name", quotePath(file.Path)))
		case !utf8.ValidString(file.Content):
			s.fail(step.Refusal("InvalidSpec", "the content of file %s is not UTF-8 text", quotePath(file.Path)))
		case repeated && earlier != file:
			s.fail(step.Refusal("InvalidSpec", "file %s is asked for twice, in different ways: keep one", quotePath(file.Path)))
		case repeated:
		case file.Delete:
			first[file.Path], removals = file, append(removals, file)
		default:
			first[file.Path], creations = file, append(creations, file)
		}
	}
	s.wanted = slices.Concat(removals, creations)
}

func isPlainPath(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") || part != text.Trim(part) {
			return false
		}
	}
	// Gitea answers a leading dash with a server error, which would be retried for ever.
	return name[0] != '-' && utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}

func quotePath(name string) string { return fmt.Sprintf("%.100q", name) }

func (s *fileSync) look(ctx context.Context) (Tree, error) {
	if s.repo == nil || len(s.wanted) == 0 {
		return Tree{}, nil
	}
	return s.Host.Tree(ctx, s.repo, slices.ContainsFunc(s.wanted, func(file File) bool { return strings.Contains(file.Path, "/") }))
}

// plan returns the files that the tree does not have as wanted.
func (s *fileSync) plan(tree Tree) []File {
	entries := map[string]TreeEntry{}
	maps.Copy(entries, tree.Entries)
	var due []File
	for _, file := range s.wanted {
		entry, exists := entries[file.Path]
		switch blocker := fileAbove(entries, file.Path); {
		case exists && entry.Folder:
			s.fail(step.Refusal("Conflict", "%s is a folder, and Pawl creates and removes only files: name a file", s.what(quotePath(file.Path))))
		case exists != file.Delete:
		case file.Delete:
			delete(entries, file.Path)
			due = append(due, file)
		case blocker != "":
			s.fail(step.Refusal("Conflict", "%s is a file, so %s cannot be made: choose another path", s.what(quotePath(blocker)), quotePath(file.Path)))
		default:
			for name := file.Path; name != "."; name = path.Dir(name) {
				entries[name] = TreeEntry{Folder: name != file.Path}
			}
			due = append(due, file)
		}
	}
	return due
}

// fileAbove returns the file that stands where name needs a folder, or "".
func fileAbove(entries map[string]TreeEntry, name string) string {
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		if entry, exists := entries[folder]; exists && !entry.Folder {
			return folder
		}
	}
	return ""
}

// commit returns the files if it committed them.
func (s *fileSync) commit(ctx context.Context, base Tree, files []File) []File {
	if len(files) == 0 || !s.apply(ctx, step.Change{}, func() error {
		err := s.Host.Commit(ctx, s.repo, Commit{Base: base, Message: commitMessage(files), Files: files})
		if !step.HasReason(err, "GitHostRefused") {
			return err
		}
		// Hosts refuse the loser of a race in the same way as a bad request. Another look tells which it was.
		now, lookErr := s.look(ctx)
		if lookErr == nil && (now.Head != base.Head || !maps.Equal(now.Entries, base.Entries)) {
			return step.Raced("someone else committed to repo %s at the same time", s.repo.Location)
		}
		return cmp.Or(lookErr, err)
	}) {
		return nil
	}
	return files
}

func (s *fileSync) summary(files []File) []step.Change {
	if s.Step.DryRun {
		return s.foretell(files)
	}
	var changes []step.Change
	created, removed := pathsOf(files)
	if len(created) > 0 {
		changes = append(changes, step.Change{Action: step.Create, What: s.what(sumUp(created))})
	}
	if len(removed) > 0 {
		changes = append(changes, step.Change{Action: step.Delete, What: s.what(sumUp(removed))})
	}
	return changes
}

func commitMessage(files []File) string {
	switch created, removed := pathsOf(files); {
	case files[0].Replace:
		return "Update " + sumUp(created)
	case len(removed) == 0:
		return "Add " + sumUp(created)
	case len(created) == 0:
		return "Remove " + sumUp(removed)
	default:
		return "Add " + sumUp(created) + " and remove " + sumUp(removed)
	}
}

func pathsOf(files []File) (created, removed []string) {
	for _, file := range files {
		if file.Delete {
			removed = append(removed, file.Path)
		} else {
			created = append(created, file.Path)
		}
	}
	return created, removed
}

func sumUp(paths []string) string {
	switch listed := text.Line(strings.Join(paths, ", "), 200); {
	case len(paths) == 1:
		return "file " + listed
	case len(paths) <= maxNamed:
		return "files " + listed
	default:
		return fmt.Sprintf("%d files", len(paths))
	}
}
