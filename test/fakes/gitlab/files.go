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

type commitAction struct {
	Action, Content, Encoding string
	Path                      string `json:"file_path"`
}

func createCommit(c *forge.Call, repo *forge.Repo) {
	var body struct {
		Branch  string
		Message string `json:"commit_message"`
		Name    string `json:"author_name"`
		Email   string `json:"author_email"`
		Actions []commitAction
	}
	switch {
	case !c.Decode(&body):
		return
	case repo.Archived || repo.MarkedForDeletion:
		c.Refuse(http.StatusForbidden, "403 Forbidden - You are not allowed to push into this branch")
		return
	case body.Branch == "" || (body.Branch != repo.DefaultBranch && len(repo.Commits) > 0):
		c.Refuse(http.StatusBadRequest, "You can only create or edit files when you are on a branch")
		return
	}
	files := maps.Clone(repo.Files)
	for _, action := range body.Actions {
		if fault := action.applyTo(files); fault != "" {
			c.Refuse(http.StatusBadRequest, fault)
			return
		}
	}
	repo.Files, repo.DefaultBranch = files, body.Branch
	repo.Commits = append(repo.Commits,
		forge.Commit{Author: body.Name + " <" + body.Email + ">", Message: body.Message})
	c.Reply(http.StatusCreated,
		forge.Object{
			"id":           forge.SHA(repo.Commits),
			"message":      body.Message,
			"author_name":  body.Name,
			"author_email": body.Email,
		})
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
