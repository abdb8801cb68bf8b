package forge

import (
	"crypto/rand"
	"maps"
	"path"
	"slices"
)

// AddOwner adds a group or an organisation. A subgroup is named by its whole path.
func (s *Server) AddOwner(name string) {
	s.With(func(state *State) { state.Owners = append(state.Owners, name) })
}

// AddToken returns a new token of another user.
func (s *Server) AddToken() string {
	token := "token-" + rand.Text()
	s.With(func(state *State) { state.Tokens = append(state.Tokens, token) })
	return token
}

// SetMember takes User out of a group or an organisation, or puts it back.
func (s *Server) SetMember(owner string, member bool) {
	s.With(func(state *State) {
		state.Left = slices.DeleteFunc(state.Left, func(left string) bool { return left == owner })
		if !member {
			state.Left = append(state.Left, owner)
		}
	})
}

// AddRepo makes an empty repo, named as in "catalogs/c-prod", behind Pawl's back.
func (s *Server) AddRepo(fullName string) {
	s.With(func(state *State) { state.Create(path.Dir(fullName), path.Base(fullName)) })
}

// Repo returns a copy of the repo with that path and name, or nil.
func (s *Server) Repo(fullName string) (found *Repo) {
	s.With(func(state *State) {
		if repo := state.At(fullName); repo != nil {
			found = repo.clone()
		}
	})
	return found
}

// Repos returns a copy of every repo, those that are marked for deletion too.
func (s *Server) Repos() (all []*Repo) {
	s.With(func(state *State) {
		for _, repo := range state.Repos {
			all = append(all, repo.clone())
		}
	})
	return all
}

func (r *Repo) clone() *Repo {
	clone := *r
	clone.Keys, clone.Variables, clone.Tokens = slices.Clone(r.Keys), slices.Clone(r.Variables), slices.Clone(r.Tokens)
	clone.Files, clone.Commits = maps.Clone(r.Files), slices.Clone(r.Commits)
	clone.Executables = slices.Clone(r.Executables)
	clone.Branches, clone.Pulls = maps.Clone(r.Branches), slices.Clone(r.Pulls)
	return &clone
}

// Edit tampers with a repo. Keys and tokens that are added without an id get one.
func (s *Server) Edit(fullName string, edit func(*Repo)) {
	s.tb.Helper()
	s.withRepo(fullName, func(state *State, repo *Repo) {
		edit(repo)
		for i := range repo.Keys {
			if repo.Keys[i].ID == 0 {
				repo.Keys[i].ID = state.NextID()
			}
		}
		for i := range repo.Tokens {
			if repo.Tokens[i].ID == 0 {
				repo.Tokens[i].ID = state.NextID()
			}
		}
	})
}

// Push commits a file as a person would.
func (s *Server) Push(fullName, file, content string) {
	s.tb.Helper()
	s.Edit(fullName, func(repo *Repo) {
		repo.Files[file] = content
		repo.Commits = append(repo.Commits,
			Commit{Author: "Someone <someone@example.invalid>", Message: "Edit " + file})
	})
}

// Rename moves a repo to another path and name, and leaves a redirect.
func (s *Server) Rename(fullName, newFullName string) {
	s.tb.Helper()
	s.withRepo(fullName, func(state *State, repo *Repo) { state.Move(repo, newFullName) })
}

// Remove deletes a repo at once.
func (s *Server) Remove(fullName string) {
	s.tb.Helper()
	s.withRepo(fullName, (*State).Purge)
}

func (s *Server) withRepo(fullName string, use func(*State, *Repo)) {
	s.tb.Helper()
	found := false
	s.With(func(state *State) {
		if repo := state.At(fullName); repo != nil {
			found = true
			use(state, repo)
		}
	})
	if !found {
		s.tb.Fatalf("the fake host has no repo %s", fullName)
	}
}

// Variable returns the variable or secret of that name that holds in every environment, or nil.
func (r *Repo) Variable(name string) *Variable {
	if i := slices.IndexFunc(r.Variables, func(v Variable) bool { return v.Name == name && v.Scope == "" }); i >= 0 {
		return &r.Variables[i]
	}
	return nil
}

// Key returns the first deploy key of that title, or nil.
func (r *Repo) Key(title string) *Key {
	if i := slices.IndexFunc(r.Keys, func(key Key) bool { return key.Title == title }); i >= 0 {
		return &r.Keys[i]
	}
	return nil
}
