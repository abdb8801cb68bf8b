package github

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"

	"pawl.dev/pawl/test/fakes/forge"
)

// Spent returns how many requests have counted towards the hourly quota.
func (s *Server) Spent() (spent int) {
	s.With(func(*forge.State) { spent = s.spent })
	return spent
}

// conditionally gives the answer to a GET an ETag. If the client has that already, it gets a 304, which is free.
func (s *Server) conditionally(c *forge.Call, handle func()) {
	client, answer := c.Writer, httptest.NewRecorder()
	c.Writer = answer
	handle()
	maps.Copy(client.Header(), answer.Header())
	if c.Request.Method == http.MethodGet && answer.Code == http.StatusOK {
		tag := `"` + forge.SHA(answer.Body.String()) + `"`
		client.Header().Set("ETag", tag)
		if c.Request.Header.Get("If-None-Match") == tag {
			client.WriteHeader(http.StatusNotModified)
			return
		}
	}
	s.spent++
	client.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(client) // The client may be gone.
}

func (s *Server) point(repo *forge.Repo, name, sha string) {
	to := s.commits[sha]
	base := s.trees[s.commits[to.parent].tree]
	repo.SetBranch(name, forge.Branch{SHA: sha, Message: to.Message, Base: base, Files: s.trees[to.tree]})
}

func (s *Server) createRef(c *forge.Call, repo *forge.Repo) {
	var body struct{ Ref, SHA string }
	if !c.Decode(&body) {
		return
	}
	name, isBranch := strings.CutPrefix(body.Ref, "refs/heads/")
	_, taken := repo.Branch(name)
	switch _, exists := s.commits[body.SHA]; {
	case !isBranch:
		c.Refuse(http.StatusUnprocessableEntity, "Reference name must start with 'refs/'")
	case taken:
		c.Refuse(http.StatusUnprocessableEntity, "Reference already exists")
	case !exists:
		c.Refuse(http.StatusUnprocessableEntity, "Object does not exist")
	default:
		s.point(repo, name, body.SHA)
		c.Reply(http.StatusCreated, refOf(name, body.SHA))
	}
}

func deleteRef(c *forge.Call, repo *forge.Repo) {
	if repo.DeleteBranch(c.Request.PathValue("branch")) {
		c.Reply(http.StatusNoContent, nil)
	} else {
		c.Refuse(http.StatusUnprocessableEntity, "Reference does not exist")
	}
}

// showPull has the fields of a list's item. Only merged_at tells a merged request from a closed one there.
func showPull(repo *forge.Repo, number int64) forge.Object {
	pull := repo.Pull(number)
	shown := forge.Object{
		"number": number, "title": pull.Title, "body": pull.Body, "state": pull.State, "merged_at": nil,
		"html_url": fmt.Sprintf("https://github.invalid/%s/pull/%d", repo.FullName(), number),
		"head":     forge.Object{"ref": pull.Branch, "sha": pull.Head, "repo": forge.Object{"id": repo.ID}},
	}
	if pull.State == forge.Merged {
		shown["state"], shown["merged_at"] = forge.Closed, repo.Created
	}
	return shown
}

func invalidPull(c *forge.Call, message string) {
	c.Reply(http.StatusUnprocessableEntity, forge.Object{
		"message": "Validation Failed",
		"errors":  []forge.Object{{"resource": "PullRequest", "code": "custom", "message": message}},
	})
}

func listPulls(c *forge.Call, repo *forge.Repo) {
	query := c.Request.URL.Query()
	state := cmp.Or(query.Get("state"), forge.Open)
	owner, branch, filters := strings.Cut(query.Get("head"), ":") // A head without an owner is ignored.
	numbers := repo.PullNumbers(func(pull forge.Pull) bool {
		return (state == "all" || (state == forge.Open) == (pull.State == forge.Open)) &&
			(!filters || strings.EqualFold(owner, repo.Path) && branch == pull.Branch)
	})
	c.Reply(http.StatusOK, forge.Page(c, paging, numbers, func(n int64) forge.Object { return showPull(repo, n) }))
}

func getPull(c *forge.Call, repo *forge.Repo) {
	if repo.Pull(c.Number("number")) == nil {
		notFound(c)
		return
	}
	c.Reply(http.StatusOK, showPull(repo, c.Number("number")))
}

func createPull(c *forge.Call, repo *forge.Repo) {
	var body struct{ Head, Base, Title, Body string }
	if !c.Decode(&body) {
		return
	}
	switch branch, exists := repo.Branches[body.Head]; {
	case !exists || body.Base != repo.DefaultBranch || body.Title == "":
		invalidPull(c, "head, base or title is invalid")
	case repo.OpenPull(body.Head) != nil:
		invalidPull(c, "A pull request already exists for "+repo.Path+":"+body.Head+".")
	case len(repo.PullNumbers(func(p forge.Pull) bool { return p.State == forge.Merged && p.Head == branch.SHA })) > 0:
		invalidPull(c, "No commits between "+body.Base+" and "+body.Head)
	default:
		c.Reply(http.StatusCreated, showPull(repo, repo.AddPull(body.Head, body.Title, body.Body)))
	}
}

func editPull(c *forge.Call, repo *forge.Repo) {
	var body struct{ Title, Body, State string }
	switch pull := repo.Pull(c.Number("number")); {
	case pull == nil:
		notFound(c)
	case !c.Decode(&body):
	case body.State != "" && pull.State == forge.Merged:
		invalidPull(c, "state cannot be changed")
	default:
		pull.Title, pull.Body = cmp.Or(body.Title, pull.Title), cmp.Or(body.Body, pull.Body)
		pull.State = cmp.Or(body.State, pull.State)
		getPull(c, repo)
	}
}
