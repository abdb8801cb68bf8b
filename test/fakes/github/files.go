package github

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"pawl.dev/pawl/test/fakes/forge"
)

const (
	emptyTree      = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	executableMode = "100755"
)

type commit struct {
	forge.Commit
	tree, parent string
}

// commitBody is what the two routes that make a commit have in common.
type commitBody struct {
	Message           string
	Author, Committer *struct{ Name, Email string }
}

// commitOf signs the commit of an App that names neither an author nor a committer.
func (s *Server) commitOf(c *forge.Call, body commitBody) forge.Commit {
	made := forge.Commit{Author: forge.Author, Message: body.Message}
	if named := cmp.Or(body.Author, body.Committer); named != nil {
		made.Author = named.Name + " <" + named.Email + ">"
	} else if _, isApp := s.sessions[bearer(c)]; isApp {
		made.Author, made.Signed = "pawl[bot] <pawl[bot]@users.noreply.github.invalid>", true
	}
	return made
}

// violation returns GitHub's words if the repo's rules refuse the commit.
func violation(repo *forge.Repo, commit forge.Commit) string {
	switch {
	case repo.Rules.Protected:
		return "Changes must be made through a pull request."
	case repo.Rules.Signed && !commit.Signed:
		return "Repository rule violations found\n\nCommits must have verified signatures.\n\n"
	}
	return ""
}

func (s *Server) storeTree(files map[string]string, executables []string) string {
	if len(files) == 0 {
		return emptyTree
	}
	sha := forge.SHA(files, executables)
	s.trees[sha], s.executables[sha] = maps.Clone(files), slices.Clone(executables)
	return sha
}

// filled guards the routes to git's objects, which an empty repo does not have.
// It makes the head's objects here, so that a test is free to tamper with the files.
func (s *Server) filled(handler func(*forge.Call, *forge.Repo)) func(*forge.Call, *forge.Repo) {
	return func(c *forge.Call, repo *forge.Repo) {
		if len(repo.Commits) == 0 {
			c.Refuse(http.StatusConflict, "Git Repository is empty.")
			return
		}
		s.commits[repo.Head()] = commit{tree: s.storeTree(repo.Files, repo.Executables)}
		for _, branch := range repo.Branches {
			s.commits[branch.SHA] = commit{
				Commit: forge.Commit{Message: branch.Message},
				tree:   s.storeTree(branch.Files, nil),
			}
		}
		handler(c, repo)
	}
}

func (s *Server) putContents(c *forge.Call, repo *forge.Repo) {
	var body struct {
		commitBody
		Content *[]byte
	}
	if !c.Decode(&body) {
		return
	}
	path, made := c.Request.PathValue("path"), s.commitOf(c, body.commitBody)
	switch _, exists := repo.Files[path]; {
	case body.Content == nil:
		c.Refuse(http.StatusUnprocessableEntity, "Invalid request.\n\n\"content\" wasn't supplied.")
	case exists:
		c.Refuse(http.StatusUnprocessableEntity, "Invalid request.\n\n\"sha\" wasn't supplied.")
	case violation(repo, made) != "":
		c.Refuse(http.StatusConflict, violation(repo, made))
	default:
		repo.Files[path] = string(*body.Content)
		repo.Commits = append(repo.Commits, made)
		c.Reply(http.StatusCreated,
			forge.Object{"content": forge.Object{"path": path}, "commit": forge.Object{"sha": repo.Head()}})
	}
}

func getRef(c *forge.Call, repo *forge.Repo) {
	name := c.Request.PathValue("branch")
	if branch, exists := repo.Branch(name); exists {
		c.Reply(http.StatusOK, refOf(name, branch.SHA))
	} else {
		notFound(c)
	}
}

func refOf(branch, sha string) forge.Object {
	return forge.Object{"ref": "refs/heads/" + branch, "object": forge.Object{"type": "commit", "sha": sha}}
}

func (s *Server) updateRef(c *forge.Call, repo *forge.Repo) {
	var body struct {
		SHA   string
		Force bool
	}
	if !c.Decode(&body) {
		return
	}
	name := c.Request.PathValue("branch")
	branch, isBranch := repo.Branch(name)
	switch next, exists := s.commits[body.SHA]; {
	case !isBranch:
		c.Refuse(http.StatusUnprocessableEntity, "Reference does not exist")
	case !exists:
		c.Refuse(http.StatusUnprocessableEntity, "Object does not exist")
	case next.parent != branch.SHA && !body.Force:
		c.Refuse(http.StatusUnprocessableEntity, "Update is not a fast forward")
	case name != repo.DefaultBranch:
		s.point(repo, name, body.SHA)
		getRef(c, repo)
	case violation(repo, next.Commit) != "":
		c.Refuse(http.StatusUnprocessableEntity, violation(repo, next.Commit))
	default:
		repo.Executables = s.executables[next.tree]
		repo.Files, repo.Commits = maps.Clone(s.trees[next.tree]), append(repo.Commits, next.Commit)
		getRef(c, repo)
	}
}

func (s *Server) getCommit(c *forge.Call, _ *forge.Repo) {
	sha := c.Request.PathValue("sha")
	if found, exists := s.commits[sha]; exists {
		c.Reply(
			http.StatusOK,
			forge.Object{"sha": sha, "message": found.Message, "tree": forge.Object{"sha": found.tree}},
		)
	} else {
		notFound(c)
	}
}

func (s *Server) createCommit(c *forge.Call, _ *forge.Repo) {
	var body struct {
		commitBody
		Tree    string
		Parents []string
	}
	switch {
	case !c.Decode(&body):
	case s.trees[body.Tree] == nil:
		c.Refuse(http.StatusUnprocessableEntity, "Tree SHA does not exist")
	default:
		created := commit{s.commitOf(c, body.commitBody), body.Tree, strings.Join(body.Parents, " ")}
		s.commits[forge.SHA(created)] = created
		c.Reply(http.StatusCreated, forge.Object{"sha": forge.SHA(created), "tree": forge.Object{"sha": body.Tree}})
	}
}

func (s *Server) createBlob(c *forge.Call, _ *forge.Repo) {
	var body struct{ Content string }
	if c.Decode(&body) {
		s.blobs[forge.SHA(body.Content)] = body.Content
		c.Reply(http.StatusCreated, forge.Object{"sha": forge.SHA(body.Content)})
	}
}

func (s *Server) getTree(c *forge.Call, _ *forge.Repo) {
	sha := c.Request.PathValue("sha")
	sha = cmp.Or(s.commits[sha].tree, sha)
	if len(s.trees[sha]) == 0 {
		notFound(c)
		return
	}
	var entries []forge.Object
	for _, entry := range forge.List(s.trees[sha], c.Request.URL.Query().Has("recursive")) {
		if slices.Contains(s.executables[sha], entry.Path) {
			entry.Mode = executableMode
		}
		entries = append(entries,
			forge.Object{"path": entry.Path, "mode": entry.Mode, "type": entry.Type, "sha": entry.SHA})
	}
	c.Reply(http.StatusOK, forge.Object{"sha": sha, "tree": entries, "truncated": false})
}

// createTree overwrites without a word, as GitHub does.
func (s *Server) createTree(c *forge.Call, _ *forge.Repo) {
	var body struct {
		Base string `json:"base_tree"`
		Tree []struct {
			Path, Mode   string
			SHA, Content *string
		}
	}
	if !c.Decode(&body) {
		return
	}
	files, valid := maps.Clone(s.trees[cmp.Or(body.Base, emptyTree)]), true
	if files == nil {
		c.Refuse(http.StatusUnprocessableEntity, "base_tree is not a valid tree oid")
		return
	}
	executables := slices.Clone(s.executables[body.Base])
	for _, entry := range body.Tree {
		executables = slices.DeleteFunc(executables, func(path string) bool { return path == entry.Path })
		if entry.Mode == executableMode {
			executables = append(executables, entry.Path)
		}
		switch {
		case entry.Content != nil:
			files[entry.Path] = *entry.Content
		case entry.SHA != nil:
			files[entry.Path], valid = s.blobs[*entry.SHA]
		default:
			_, valid = files[entry.Path]
			delete(files, entry.Path)
		}
		if !valid {
			c.Refuse(http.StatusUnprocessableEntity, "GitRPC::BadObjectState")
			return
		}
	}
	if len(files) == 0 {
		notFound(c)
		return
	}
	c.Reply(http.StatusCreated, forge.Object{"sha": s.storeTree(files, executables)})
}
