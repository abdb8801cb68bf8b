package gitlab

import (
	"encoding/base64"
	"maps"
	"net/http"
	"path"
	"strings"

	"pawl.dev/pawl/test/fakes/forge"
)

func listTree(c *forge.Call, repo *forge.Repo) {
	if len(repo.Commits) == 0 {
		c.Refuse(http.StatusNotFound, "404 Tree Not Found")
		return
	}
	entries := forge.List(repo.Files, c.Request.URL.Query().Get("recursive") == "true")
	c.Reply(http.StatusOK, forge.Page(c, paging, entries, func(entry forge.Entry) forge.Object {
		return forge.Object{
			"id":   entry.SHA,
			"name": path.Base(entry.Path),
			"path": entry.Path,
			"type": entry.Type,
			"mode": entry.Mode,
		}
	}))
}

// lastCommit stands for the id of the last commit that changed a file.
func lastCommit(path, content string) string { return forge.SHA("commit", path, content) }

func (s *Server) getFile(c *forge.Call, repo *forge.Repo) {
	name, ref := c.Request.PathValue("file"), c.Request.URL.Query().Get("ref")
	files := s.commits[ref]
	if branch, isBranch := repo.Branch(ref); isBranch {
		files = branch.Files
	}
	content, exists := files[name]
	if !exists {
		c.Refuse(http.StatusNotFound, "404 File Not Found")
		return
	}
	c.Reply(http.StatusOK, forge.Object{
		"file_path": name, "encoding": "base64", "content": []byte(content),
		"blob_id": forge.SHA(content), "last_commit_id": lastCommit(name, content),
	})
}

func (s *Server) getBranch(c *forge.Call, repo *forge.Repo) {
	name := c.Request.PathValue("branch")
	branch, exists := repo.Branch(name)
	if !exists {
		c.Refuse(http.StatusNotFound, "404 Branch Not Found")
		return
	}
	s.commits[branch.SHA] = maps.Clone(branch.Files)
	c.Reply(http.StatusOK, forge.Object{
		"name": name, "protected": repo.Rules.Protected && name == repo.DefaultBranch,
		"commit": forge.Object{"id": branch.SHA, "message": branch.Message},
	})
}

type commitAction struct {
	Action, Content, Encoding string
	Path                      string `json:"file_path"`
	LastCommit                string `json:"last_commit_id"`
}

type commitRequest struct {
	Branch  string
	Message string `json:"commit_message"`
	Name    string `json:"author_name"`
	Email   string `json:"author_email"`
	Start   string `json:"start_sha"`
	Force   bool
	Actions []commitAction
}

// admitCommit answers a request that GitLab would refuse.
func (s *Server) admitCommit(c *forge.Call, repo *forge.Repo, body commitRequest) bool {
	_, isBranch := repo.Branch(body.Branch)
	switch {
	case repo.Archived || repo.MarkedForDeletion || repo.Rules.Protected && body.Branch == repo.DefaultBranch:
		c.Refuse(http.StatusForbidden, "403 Forbidden - You are not allowed to push into this branch")
	case body.Start != "" && s.commits[body.Start] == nil:
		c.Refuse(http.StatusBadRequest, "Cannot find start_sha '"+body.Start+"'")
	case body.Start != "" && isBranch && !body.Force:
		c.Refuse(http.StatusBadRequest, "A branch called '"+body.Branch+"' already exists")
	case body.Branch == "" || (body.Start == "" && body.Branch != repo.DefaultBranch && len(repo.Commits) > 0):
		c.Refuse(http.StatusBadRequest, "You can only create or edit files when you are on a branch")
	case repo.Rules.KnownAuthors && body.Email != "":
		c.Refuse(http.StatusBadRequest, "Author '"+body.Email+"' is not a member of team")
	case !strings.HasPrefix(body.Message, repo.Rules.MessagePrefix):
		c.Refuse(http.StatusBadRequest, "Commit message does not follow the pattern '^"+repo.Rules.MessagePrefix+"'")
	default:
		return true
	}
	return false
}

func (s *Server) createCommit(c *forge.Call, repo *forge.Repo) {
	var body commitRequest
	if !c.Decode(&body) || !s.admitCommit(c, repo, body) {
		return
	}
	author := forge.Author
	if body.Email != "" {
		author = body.Name + " <" + body.Email + ">"
	}
	files := maps.Clone(repo.Files)
	if body.Start != "" {
		files = maps.Clone(s.commits[body.Start])
	}
	for _, action := range body.Actions {
		if fault := action.applyTo(files); fault != "" {
			c.Refuse(http.StatusBadRequest, fault)
			return
		}
	}
	if body.Start != "" {
		sha := forge.SHA(body.Start, body.Message, files)
		repo.SetBranch(
			body.Branch,
			forge.Branch{SHA: sha, Message: body.Message, Base: s.commits[body.Start], Files: files},
		)
		c.Reply(http.StatusCreated, forge.Object{"id": sha, "message": body.Message})
		return
	}
	repo.Files, repo.DefaultBranch = files, body.Branch
	repo.Commits = append(repo.Commits, forge.Commit{Author: author, Message: body.Message})
	c.Reply(http.StatusCreated,
		forge.Object{"id": forge.SHA(repo.Commits), "message": body.Message})
}

// applyTo returns GitLab's words if the action cannot be done.
func (a commitAction) applyTo(files map[string]string) string {
	switch _, exists := files[a.Path]; {
	case strings.Contains(a.Path, "../"):
		return "Path cannot include directory traversal"
	case a.Action == "create" && exists:
		return "A file with this name already exists"
	case a.Action != "create" && !exists:
		return "A file with this name doesn't exist"
	case a.LastCommit != "" && a.LastCommit != lastCommit(a.Path, files[a.Path]):
		return "The file has changed since you started editing it: " + a.Path
	case a.Action == "delete":
		delete(files, a.Path)
	case a.Encoding == "base64":
		content, err := base64.StdEncoding.DecodeString(a.Content)
		if err != nil {
			return "Invalid base64"
		}
		files[a.Path] = string(content)
	default:
		files[a.Path] = strings.ReplaceAll(a.Content, "\r\n", "\n")
	}
	return ""
}
