// Package gitlab is a stateful fake of the parts of GitLab's API that Pawl uses.
package gitlab

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pawl.dev/pawl/test/fakes/forge"
)

const ownerRole = 50

var (
	paging      = forge.Paging{Default: 20, Headers: true}
	projectPath = regexp.MustCompile(`^\w([\w.-]*\w)?$`)
)

// Server is a GitLab. It knows the namespace of forge.User, and the groups from AddOwner.
type Server struct {
	*forge.Server
	noTokenDescriptions bool
	maxTokenDays        int
	// blocked are the tokens of the users that are blocked.
	blocked []string
	// purging are the paths of the projects whose purge has begun.
	purging []string
	// belowMaintainer is set while the token's role is too low for a project's access tokens.
	belowMaintainer bool
	// commits has the files of each commit that an answer has named.
	commits map[string]map[string]string
}

// New starts a GitLab on loopback that lasts as long as the test.
func New(tb testing.TB, options ...forge.Option) *Server {
	tb.Helper()
	s := &Server{
		Server:       forge.Start(tb, "glpat-", options...),
		maxTokenDays: 365,
		commits:      map[string]map[string]string{},
	}
	s.route("/", func(c *forge.Call) { c.Reply(http.StatusNotFound, forge.Object{"error": "404 Not Found"}) })
	s.route("GET /version",
		func(c *forge.Call) { c.Reply(http.StatusOK, forge.Object{"version": "18.4.0", "revision": "fake"}) })
	s.route("GET /namespaces/{path}", getNamespace)
	s.route("GET /user", getUser)
	s.route("GET /users/{id}", s.getUserByID)
	s.route("GET /groups/{path}/members/all/{user}", getMember)
	s.route("POST /projects", s.createProject)
	for pattern, handler := range map[string]func(*forge.Call, *forge.Repo){
		"GET ": getProject, "PUT ": editProject, "DELETE ": deleteProject,
		"POST /archive": setArchived(true), "POST /unarchive": setArchived(false),
		"GET /deploy_keys": listKeys, "POST /deploy_keys": addKey, "PUT /deploy_keys/{id}": updateKey, "DELETE /deploy_keys/{id}": deleteKey,
		"GET /variables": withCI(listVariables), "POST /variables": withCI(createVariable),
		"PUT /variables/{key}": withCI(updateVariable), "DELETE /variables/{key}": withCI(deleteVariable),
		"GET /repository/files/{file}": s.getFile, "GET /repository/branches/{branch}": s.getBranch, "DELETE /repository/branches/{branch}": deleteBranch,
		"GET /merge_requests": listMergeRequests, "POST /merge_requests": createMergeRequest,
		"GET /merge_requests/{number}": getMergeRequest, "PUT /merge_requests/{number}": editMergeRequest,
		"GET /repository/tree": listTree, "GET /repository/blobs/{sha}": forge.ServeBlob, "POST /repository/commits": s.createCommit,
		"GET /access_tokens": s.listTokens, "POST /access_tokens": s.createToken, "DELETE /access_tokens/{id}": revokeToken,
	} {
		s.route(strings.Replace(pattern, " ", " /projects/{project}", 1), inProject(handler))
	}
	return s
}

// Limit answers every request with 429 until Unlimit. With a pause of 0 it sends no headers, as some of GitLab's limits do.
func (s *Server) Limit(pause time.Duration) {
	s.LimitWith(func(c *forge.Call) {
		if header := c.Writer.Header(); pause > 0 {
			header.Set("Retry-After", strconv.Itoa(int(pause.Seconds())))
			header.Set("RateLimit-Limit", "400")
			header.Set("RateLimit-Remaining", "0")
			header.Set("RateLimit-Reset", strconv.FormatInt(time.Now().Add(pause).Unix(), 10))
		}
		http.Error(c.Writer, "Retry later", http.StatusTooManyRequests)
	})
}

func (s *Server) route(pattern string, handler func(*forge.Call)) {
	s.Handle(strings.Replace(pattern, "/", "/api/v4/", 1), func(c *forge.Call) {
		if c.UserID(tokenOf(c)) == 0 || slices.Contains(s.blocked, tokenOf(c)) {
			c.Refuse(http.StatusUnauthorized, "401 Unauthorized")
			return
		}
		handler(c)
	})
}

func tokenOf(c *forge.Call) string { return c.Request.Header.Get("Private-Token") }

// BlockUser blocks the token's user. The deploy keys that it created are still listed, and no longer work.
func (s *Server) BlockUser(token string) {
	s.With(func(*forge.State) { s.blocked = append(s.blocked, token) })
}

// SetPurging keeps paths taken by projects that no request shows any longer.
func (s *Server) SetPurging(fullNames ...string) {
	s.With(func(*forge.State) { s.purging = fullNames })
}

// Restore takes back the deletion of a project. If its old path is taken, the project gets a suffix.
func (s *Server) Restore(id int64) {
	s.With(func(state *forge.State) {
		repo := state.ByID(id)
		old, _, _ := strings.Cut(repo.FullName(), "-deletion_scheduled-")
		if state.At(old) != nil {
			old += "-Ab3xZ"
		}
		repo.MarkedForDeletion = false
		state.Move(repo, old)
	})
}

func inProject(handler func(*forge.Call, *forge.Repo)) func(*forge.Call) {
	return func(c *forge.Call) {
		name := c.Request.PathValue("project")
		repo := c.ByID(c.Number("project"))
		if repo == nil {
			repo = c.At(name)
		}
		switch moved := c.MovedFrom(name); {
		case repo != nil && !c.Hides(repo):
			handler(c, repo)
		case repo != nil || moved == nil:
			c.Refuse(http.StatusNotFound, "404 Project Not Found")
		case c.Request.Method == http.MethodGet:
			c.Redirect(http.StatusMovedPermanently, fmt.Sprintf("/api/v4/projects/%d", moved.ID))
		default:
			c.Refuse(http.StatusMethodNotAllowed, "Non GET methods are not allowed for moved projects")
		}
	}
}

func getUser(c *forge.Call) {
	c.Reply(http.StatusOK, forge.Object{"id": c.UserID(tokenOf(c)), "username": forge.User})
}

func (s *Server) getUserByID(c *forge.Call) {
	id, state := int(c.Number("id")), "active"
	if id < 1 || id > len(c.Tokens) {
		c.Refuse(http.StatusNotFound, "404 User Not Found")
		return
	}
	if slices.Contains(s.blocked, c.Tokens[id-1]) {
		state = "blocked"
	}
	c.Reply(http.StatusOK, forge.Object{"id": id, "username": forge.User, "state": state})
}

func getMember(c *forge.Call) {
	userID := c.UserID(tokenOf(c))
	if c.IsMember(c.Request.PathValue("path")) && c.Number("user") == int64(userID) {
		c.Reply(http.StatusOK, forge.Object{"id": userID, "username": forge.User, "access_level": ownerRole})
	} else {
		c.Refuse(http.StatusNotFound, "404 Group Not Found")
	}
}

func getNamespace(c *forge.Call) {
	i := c.Owner(c.Request.PathValue("path"))
	if i < 0 {
		c.Refuse(http.StatusNotFound, "404 Namespace Not Found")
		return
	}
	c.Reply(http.StatusOK, forge.Object{"id": i + 1, "full_path": c.Owners[i]})
}

func (s *Server) createProject(c *forge.Call) {
	var body struct {
		Path, Description, Visibility string
		Namespace                     int `json:"namespace_id"`
	}
	if !c.Decode(&body) {
		return
	}
	taken := []string{"has already been taken"}
	switch owner := max(body.Namespace-1, 0); {
	case owner >= len(c.Owners):
		c.Refuse(http.StatusBadRequest, forge.Object{"namespace": []string{"is not valid"}})
	case !projectPath.MatchString(body.Path) || strings.HasSuffix(body.Path, ".atom"):
		c.Refuse(http.StatusBadRequest,
			forge.Object{
				"path": []string{"must not start or end with a special character, or end with '.git' or '.atom'"},
			})
	case slices.Contains(s.purging, c.Owners[owner]+"/"+body.Path):
		c.Refuse(http.StatusBadRequest,
			forge.Object{"base": []string{"The project is still being deleted. Please try again later."}})
	case c.At(c.Owners[owner]+"/"+body.Path) != nil:
		c.Refuse(http.StatusBadRequest, forge.Object{"name": taken, "path": taken, "project_namespace.name": taken})
	default:
		repo := c.Create(c.Owners[owner], body.Path)
		repo.Description, repo.Private = body.Description, body.Visibility == "private"
		c.Reply(http.StatusCreated, showProject(c, repo))
	}
}

func showProject(c *forge.Call, repo *forge.Repo) forge.Object {
	project := forge.Object{
		"id":                     repo.ID,
		"name":                   repo.Name,
		"path":                   repo.Name,
		"path_with_namespace":    repo.FullName(),
		"description":            orNull(repo.Description),
		"created_at":             repo.Created.Format("2006-01-02T15:04:05.000Z"),
		"archived":               repo.Archived,
		"default_branch":         repo.DefaultBranch,
		"empty_repo":             len(repo.Commits) == 0,
		"ssh_url_to_repo":        "git@gitlab.invalid:" + repo.FullName() + ".git",
		"marked_for_deletion_on": nil,
		"builds_access_level":    "enabled",
		"visibility":             repo.Visibility(),
	}
	if repo.CIDisabled {
		project["builds_access_level"] = "disabled"
	}
	if repo.MarkedForDeletion {
		project["marked_for_deletion_on"] = c.Now().Format(time.DateOnly)
	}
	return project
}

func orNull(value string) any {
	if value == "" {
		return nil
	}
	return value
}

func getProject(c *forge.Call, repo *forge.Repo) { c.Reply(http.StatusOK, showProject(c, repo)) }

func editProject(c *forge.Call, repo *forge.Repo) {
	body := struct{ Description, Visibility string }{repo.Description, repo.Visibility()}
	if c.Decode(&body) {
		repo.Description, repo.Private = body.Description, body.Visibility == "private"
		getProject(c, repo)
	}
}

func setArchived(archived bool) func(*forge.Call, *forge.Repo) {
	return func(c *forge.Call, repo *forge.Repo) {
		repo.Archived = archived
		c.Reply(http.StatusCreated, showProject(c, repo))
	}
}

func deleteProject(c *forge.Call, repo *forge.Repo) {
	switch query := c.Request.URL.Query(); {
	case !repo.MarkedForDeletion:
		repo.MarkedForDeletion = true
		c.Move(repo, fmt.Sprintf("%s-deletion_scheduled-%d", repo.FullName(), repo.ID))
	case query.Get("permanently_remove") == "true" && query.Get("full_path") == repo.FullName():
		c.Purge(repo)
	default:
		c.Refuse(http.StatusBadRequest, "Project has been already marked for deletion")
		return
	}
	c.Refuse(http.StatusAccepted, "202 Accepted")
}
