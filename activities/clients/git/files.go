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

	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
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
	// Executable is set only by a host that would drop the mode of a file that is replaced.
	Executable bool
}

// Commit is a change to the default branch. Base has the files to replace or delete, and lacks the files to create.
type Commit struct {
	Base    Tree
	Message string
	Files   []File
}

// Contents returns what must stay out of errors.
func (c Commit) Contents() (contents []string) {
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
	// Commit is refused rather than overwrite a file that has appeared or changed since its Base. It names no author,
	// so the host takes the sign-in's account. Push rules ask for that, and GitHub signs an App's commit only then.
	Commit(ctx context.Context, repo *Repo, commit Commit) error
}

// SyncFiles creates the files that are absent and removes those to delete, in one commit. It overwrites none.
func (m ManagedRepo) SyncFiles(ctx context.Context, repo *Repo, files []File) (step.Result, error) {
	s := fileSync{repoSync: repoSync{ManagedRepo: m, repo: repo}}
	s.validate(files)
	tree, err := s.observe(ctx)
	if err != nil {
		return step.Result{}, err
	}
	due := s.plan(tree)
	var done []File
	if len(due) > 1 && tree.Head == "" && m.Host.Traits().LoneFirstFile && !s.dry() {
		done = s.commit(ctx, tree, due[:1])
		if done == nil {
			return s.outcome()
		}
		tree, err = s.observe(ctx)
		s.fail(err)
		due = nil
		if err == nil {
			due = s.plan(tree)
		}
	}
	done = append(done, s.commit(ctx, tree, due)...)
	s.result.Changes = s.summary(done)
	if repo != nil && repo.LacksHooks {
		s.result.Warn("RepoLacksHooks", "%s does not notice pushes to repo %s, as after a crash while it created the "+
			"repo: run `gitea admin regenerate hooks`", m.Host.Traits().Product, repo.Location)
	}
	return s.outcome()
}

// Present returns the given paths that exist in the repo.
func (m ManagedRepo) Present(ctx context.Context, repo *Repo, paths []string) ([]string, error) {
	s := fileSync{repoSync: repoSync{ManagedRepo: m, repo: repo}}
	for _, name := range paths {
		s.wanted = append(s.wanted, File{Path: name})
	}
	tree, err := s.observe(ctx)
	return slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		_, exists := tree.Entries[name]
		return !exists
	}), err
}

type fileSync struct {
	repoSync
	// wanted has the removals first, since they can make room for the others.
	wanted []File
}

func (s *fileSync) validate(files []File) {
	var removals, creations []File
	first := map[string]File{}
	for _, file := range files {
		earlier, repeated := first[file.Path]
		quoted := quotePath(file.Path)
		switch {
		case !isPlainPath(file.Path):
			s.fail(CheckPath(file.Path))
		case !utf8.ValidString(file.Content):
			s.fail(step.Refusal("InvalidSpec", "the content of file %s is not UTF-8 text", quoted))
		case repeated && earlier != file:
			s.fail(step.Refusal("InvalidSpec", "file %s is asked for twice, in different ways: keep one", quoted))
		case repeated:
		case file.Delete:
			first[file.Path], removals = file, append(removals, file)
		default:
			first[file.Path], creations = file, append(creations, file)
		}
	}
	s.wanted = slices.Concat(removals, creations)
}

// CheckPath refuses a name that is not that of a file in a repo.
func CheckPath(name string) error {
	if isPlainPath(name) {
		return nil
	}
	return step.Refusal("InvalidSpec", "%s is not a path inside a repo: leave out a leading '/' or '-', the "+
		"parts '.', '..' and '.git', backslashes, control characters, and spaces around a name", quotePath(name))
}

func isPlainPath(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") || part != text.Trim(part) {
			return false
		}
	}
	// Gitea answers a leading dash with a server error, which would be retried for ever.
	return name[0] != '-' && utf8.ValidString(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}

func quotePath(name string) string { return fmt.Sprintf("%.100q", name) }

func (s *fileSync) observe(ctx context.Context) (Tree, error) {
	if s.repo == nil || len(s.wanted) == 0 {
		return Tree{}, nil
	}
	deep := slices.ContainsFunc(s.wanted, func(file File) bool { return strings.Contains(file.Path, "/") })
	return s.Host.Tree(ctx, s.repo, deep)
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
			s.fail(step.Refusal("Conflict", "%s is a folder, and Pawl creates and removes only files: name a file",
				s.what(quotePath(file.Path))))
		case exists != file.Delete:
		case file.Delete:
			delete(entries, file.Path)
			due = append(due, file)
		case blocker != "":
			s.fail(step.Refusal("Conflict", "%s is a file, so %s cannot be made: choose another path",
				s.what(quotePath(blocker)), quotePath(file.Path)))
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
		// Hosts refuse the loser of a race in the same way as a bad request. Another read tells which it was.
		now, lookErr := s.observe(ctx)
		if lookErr == nil && (now.Head != base.Head || !maps.Equal(now.Entries, base.Entries)) {
			return CommitRaced(s.repo)
		}
		return cmp.Or(lookErr, err)
	}) {
		return nil
	}
	return files
}

// plannedChanges is summary for a dry run. It names every file, and shows the content of each new file.
func (s *fileSync) plannedChanges(files []File) (changes []step.Change) {
	for _, file := range files {
		change := step.Change{Action: step.Delete, What: s.what(describeFiles([]string{file.Path}))}
		if !file.Delete {
			change.Action = step.Create
			_, change.After = plan.Texts("", file.Content)
		}
		changes = append(changes, change)
	}
	slices.SortStableFunc(changes, func(a, b step.Change) int { return cmp.Compare(a.Action, b.Action) })
	return changes
}

func (s *fileSync) summary(files []File) (changes []step.Change) {
	if s.Step.DryRun {
		return s.plannedChanges(files)
	}
	created, removed := pathsOf(files)
	if len(created) > 0 {
		changes = append(changes, step.Change{Action: step.Create, What: s.what(describeFiles(created))})
	}
	if len(removed) > 0 {
		changes = append(changes, step.Change{Action: step.Delete, What: s.what(describeFiles(removed))})
	}
	return changes
}

func commitMessage(files []File) string {
	switch created, removed := pathsOf(files); {
	case files[0].Replace:
		return "Update " + describeFiles(created)
	case len(removed) == 0:
		return "Add " + describeFiles(created)
	case len(created) == 0:
		return "Remove " + describeFiles(removed)
	default:
		return "Add " + describeFiles(created) + " and remove " + describeFiles(removed)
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

func describeFiles(paths []string) string {
	switch listed := text.Line(strings.Join(paths, ", "), 200); {
	case len(paths) == 1:
		return "file " + listed
	case len(paths) <= maxNamed:
		return "files " + listed
	default:
		return fmt.Sprintf("%d files", len(paths))
	}
}

// FoundFile is one path of a repo, as ReadFile found it.
type FoundFile struct {
	// Repo is nil if there is none.
	Repo    *Repo
	Exists  bool
	Content string

	tree Tree
}

// ReadFile reads a path in the repo that the template names. The repo need not be Pawl's.
func (m ManagedRepo) ReadFile(ctx context.Context, name string) (found FoundFile, err error) {
	s := fileSync{repoSync: repoSync{ManagedRepo: m}}
	s.fail(m.location().Check())
	s.validate([]File{{Path: name}})
	if _, err := s.outcome(); err != nil {
		return found, err
	}
	s.repo, err = m.Host.Find(ctx, m.location())
	if s.repo == nil {
		return found, err
	}
	if found.tree, err = s.observe(ctx); err != nil {
		return found, err
	}
	s.plan(found.tree) // It refuses a folder, and a path through a file.
	if _, err := s.outcome(); err != nil {
		return found, err
	}
	entry, exists := found.tree.Entries[name]
	found.Repo, found.Exists = s.repo, exists
	if exists {
		found.Content, err = m.Host.Blob(ctx, s.repo, entry.SHA)
	}
	return found, err
}

// WriteFile creates, replaces or removes the file that was found, in one commit.
func (m ManagedRepo) WriteFile(ctx context.Context, found FoundFile, file File) error {
	s := fileSync{repoSync: repoSync{ManagedRepo: m, repo: found.Repo}, wanted: []File{file}}
	s.wanted[0].Replace = found.Exists && !file.Delete
	s.commit(ctx, found.tree, s.wanted)
	if len(s.problems) > 0 {
		return s.problems[0]
	}
	return s.fatal
}
