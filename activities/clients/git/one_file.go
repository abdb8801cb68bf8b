package git

import (
	"context"
)

// FoundFile is one path of a repo, as a look has found it.
type FoundFile struct {
	// Repo is nil if there is none.
	Repo    *Repo
	Exists  bool
	Content string

	tree Tree
}

// ReadFile looks at a path in the repo that the template names, whoever made that.
func (m ManagedRepo) ReadFile(ctx context.Context, name string) (found FoundFile, err error) {
	s := fileSync{job: job{ManagedRepo: m}}
	s.fail(m.location().check())
	s.admit([]File{{Path: name}})
	if _, err := s.outcome(); err != nil {
		return found, err
	}
	if s.repo, err = m.Host.Find(ctx, m.location()); s.repo == nil {
		return found, err
	}
	if found.tree, err = s.look(ctx); err != nil {
		return found, err
	}
	s.plan(found.tree) // It refuses a folder, and a path through a file.
	if _, err := s.outcome(); err != nil {
		return found, err
	}
	entry, exists := found.tree.Entries[name]
	if found.Repo, found.Exists = s.repo, exists; exists {
		found.Content, err = m.Host.Blob(ctx, s.repo, entry.SHA)
	}
	return found, err
}

// WriteFile creates, replaces or removes the file that was found, in one commit.
func (m ManagedRepo) WriteFile(ctx context.Context, found FoundFile, file File) error {
	s := fileSync{job: job{ManagedRepo: m, repo: found.Repo}, wanted: []File{file}}
	s.wanted[0].Replace = found.Exists && !file.Delete
	s.commit(ctx, found.tree, s.wanted)
	if len(s.problems) > 0 {
		return s.problems[0]
	}
	return s.halt
}
