// Package github is a stateful fake of the parts of GitHub's API that Pawl uses, at the URLs of GitHub Enterprise.
package github

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/nacl/box"

	"pawl.dev/pawl/test/fakes/forge"
)

var (
	paging     = forge.Paging{Default: 30}
	notInAName = regexp.MustCompile(`[^\w.-]+`)
)

// Server is a GitHub. It knows the user forge.User, and the organisations from AddOwner.
// Its own fields are guarded by the lock on the state.
type Server struct {
	*forge.Server

	appKey        *rsa.PublicKey
	installations []string
	// someRepos is set once the App is kept to selected repos, of which there are none.
	someRepos bool
	sessions  map[string]session

	// fenced are the accounts whose IP allow list keeps Pawl out.
	fenced []string

	// spent counts the requests that have used some of the hourly quota.
	spent int

	lag            time.Duration
	keysForbidden  bool
	creationsSpent bool
	versionRetired bool

	sealPublic, sealPrivate *[32]byte

	blobs   map[string]string
	trees   map[string]map[string]string
	commits map[string]commit
	// executables are those of each tree.
	executables map[string][]string
}

// New starts a GitHub on loopback that lasts as long as the test.
func New(tb testing.TB, options ...forge.Option) *Server {
	tb.Helper()
	s := &Server{
		Server: forge.Start(tb, "ghp_", options...), sessions: map[string]session{},
		blobs: map[string]string{}, trees: map[string]map[string]string{emptyTree: {}}, commits: map[string]commit{},
		executables: map[string][]string{},
	}
	var err error
	s.sealPublic, s.sealPrivate, err = box.GenerateKey(rand.Reader)
	require.NoError(tb, err)
	s.routeApp()
	s.route("/", func(c *call) { notFound(c.Call) })
	s.route("GET /meta",
		func(c *call) { c.Reply(http.StatusOK, forge.Object{"verifiable_password_authentication": true}) })
	s.route("GET /user", asUser(func(c *call) { c.Reply(http.StatusOK, forge.Object{"login": forge.User}) }))
	s.route("GET /user/memberships/orgs/{owner}", asUser(getMembership))
	s.route("POST /user/repos", asUser(func(c *call) { s.createRepo(c.Call, forge.User) }))
	s.route("POST /orgs/{owner}/repos", s.createInOrganisation)
	s.route("GET /repositories/{id}", inRepo(getRepo))
	for pattern, handler := range map[string]func(*forge.Call, *forge.Repo){
		"GET ": getRepo, "PATCH ": editRepo, "DELETE ": deleteRepo,
		"GET /keys": s.listKeys, "POST /keys": writable(s.addKey), "DELETE /keys/{key}": writable(deleteKey),
		"GET /actions/variables": listVariables, "POST /actions/variables": writable(createVariable),
		"PATCH /actions/variables/{name}": writable(updateVariable), "DELETE /actions/variables/{name}": writable(deleteVariable(false)),
		"GET /actions/secrets": listSecrets, "GET /actions/secrets/public-key": s.getSealingKey,
		"PUT /actions/secrets/{name}": writable(s.putSecret), "DELETE /actions/secrets/{name}": writable(deleteVariable(true)),
		"PUT /contents/{path...}": writable(s.putContents), "POST /git/blobs": writable(s.filled(s.createBlob)),
		"GET /git/ref/heads/{branch...}": s.filled(getRef), "PATCH /git/refs/heads/{branch...}": writable(s.filled(s.updateRef)),
		"POST /git/refs": writable(s.filled(s.createRef)), "DELETE /git/refs/heads/{branch...}": writable(s.filled(deleteRef)),
		"GET /pulls": listPulls, "POST /pulls": writable(createPull), "GET /pulls/{number}": getPull, "PATCH /pulls/{number}": writable(editPull),
		"GET /git/commits/{sha}": s.filled(s.getCommit), "POST /git/commits": writable(s.filled(s.createCommit)),
		"GET /git/blobs/{sha}": s.filled(forge.ServeBlob), "GET /git/trees/{sha}": s.filled(s.getTree), "POST /git/trees": writable(s.filled(s.createTree)),
	} {
		s.route(strings.Replace(pattern, " ", " /repos/{owner}/{repo}", 1), inRepo(s.lagging(pattern, handler)))
	}
	return s
}

// DelayNewRepos makes the routes to a repo's contents fail until the repo is that old.
func (s *Server) DelayNewRepos(lag time.Duration) { s.With(func(*forge.State) { s.lag = lag }) }

func (s *Server) lagging(pattern string, handler func(*forge.Call, *forge.Repo)) func(*forge.Call, *forge.Repo) {
	return func(c *forge.Call, repo *forge.Repo) {
		switch {
		case !strings.Contains(pattern, "/") || s.lag == 0 || c.Now().Sub(repo.Created) >= s.lag:
			handler(c, repo)
		case strings.Contains(pattern, "/git/"):
			c.Refuse(http.StatusConflict, "Git Repository is empty.")
		default:
			notFound(c)
		}
	}
}

// LimitCreations refuses new repos, or allows them again. Other requests go on.
func (s *Server) LimitCreations(spent bool) { s.With(func(*forge.State) { s.creationsSpent = spent }) }

// RetireAPIVersion ends the support for the version 2022-11-28. A request that names no version gets the next.
func (s *Server) RetireAPIVersion() { s.With(func(*forge.State) { s.versionRetired = true }) }

// LimitPrimary answers every request with the code, 403 or 429, as when the hourly quota is spent, until Unlimit.
func (s *Server) LimitPrimary(code int, resetIn time.Duration) {
	s.LimitWith(func(c *forge.Call) {
		setQuota(c, 0, resetIn)
		c.Refuse(code, "API rate limit exceeded for user ID 1.")
	})
}

// LimitSecondary does so as for too many requests at once. With a pause of 0 it sends no Retry-After.
func (s *Server) LimitSecondary(code int, pause time.Duration) {
	s.LimitWith(func(c *forge.Call) {
		setQuota(c, 4000, time.Hour)
		if pause > 0 {
			c.Writer.Header().Set("Retry-After", strconv.Itoa(int(pause.Seconds())))
		}
		c.Refuse(code, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.")
	})
}

func setQuota(c *forge.Call, remaining int, resetIn time.Duration) {
	c.Writer.Header().Set("X-RateLimit-Limit", "5000")
	c.Writer.Header().Set("X-RateLimit-Remaining", strconv.Itoa(remaining))
	c.Writer.Header().Set("X-RateLimit-Reset", strconv.FormatInt(time.Now().Add(resetIn).Unix(), 10))
}

func notFound(c *forge.Call) { c.Refuse(http.StatusNotFound, "Not Found") }

func invalid(c *forge.Call, message, resource, field, fault string) {
	c.Reply(http.StatusUnprocessableEntity, forge.Object{
		"message": message,
		"errors":  []forge.Object{{"resource": resource, "code": "custom", "field": field, "message": fault}},
	})
}

func inRepo(handler func(*forge.Call, *forge.Repo)) func(*call) {
	return func(c *call) {
		name := c.Request.PathValue("owner") + "/" + c.Request.PathValue("repo")
		repo := cmp.Or(c.At(name), c.ByID(c.Number("id")))
		switch moved := c.MovedFrom(name); {
		case repo != nil && c.reaches(repo.Path) && !c.hides(repo):
			handler(c.Call, repo)
		case repo != nil || moved == nil:
			notFound(c.Call)
		case c.Request.Method == http.MethodGet:
			c.Redirect(http.StatusMovedPermanently, fmt.Sprintf("/api/v3/repositories/%d", moved.ID))
		default:
			c.Redirect(http.StatusTemporaryRedirect, fmt.Sprintf("/api/v3/repositories/%d", moved.ID))
		}
	}
}

func writable(handler func(*forge.Call, *forge.Repo)) func(*forge.Call, *forge.Repo) {
	return func(c *forge.Call, repo *forge.Repo) {
		if repo.Archived {
			refuseArchived(c)
			return
		}
		handler(c, repo)
	}
}

func refuseArchived(c *forge.Call) {
	c.Refuse(http.StatusForbidden, "Repository was archived so is read-only.")
}

func getMembership(c *call) {
	if c.IsMember(c.Request.PathValue("owner")) {
		c.Reply(http.StatusOK, forge.Object{"state": "active", "role": "admin"})
	} else {
		notFound(c.Call)
	}
}

func (s *Server) createInOrganisation(c *call) {
	// The first owner is the user.
	if i := c.Owner(c.Request.PathValue("owner")); i > 0 && c.reaches(c.Owners[i]) {
		s.createRepo(c.Call, c.Owners[i])
	} else {
		notFound(c.Call)
	}
}

func (s *Server) createRepo(c *forge.Call, owner string) {
	var body struct {
		Name, Description string
		Private           bool
	}
	if !c.Decode(&body) {
		return
	}
	refuse := func(field, fault string) { invalid(c, "Repository creation failed.", "Repository", field, fault) }
	switch name := notInAName.ReplaceAllString(body.Name, "-"); {
	case s.creationsSpent:
		refuse("name", "You have created too many repositories, too quickly. Please try again later.")
	case strings.HasSuffix(name, ".wiki"):
		refuse("name", "name cannot end in .wiki")
	case strings.ContainsAny(body.Description, "\n\r\t"):
		refuse("description", "description control characters are not allowed")
	case c.At(owner+"/"+name) != nil:
		refuse("name", "name already exists on this account")
	default:
		repo := c.Create(owner, name)
		repo.Description, repo.Private = body.Description, body.Private
		c.Reply(http.StatusCreated, showRepo(repo))
	}
}

func showRepo(repo *forge.Repo) forge.Object {
	return forge.Object{
		"id":             repo.ID,
		"name":           repo.Name,
		"full_name":      repo.FullName(),
		"owner":          forge.Object{"login": repo.Path},
		"private":        repo.Private,
		"description":    repo.Description,
		"created_at":     repo.Created.Format(time.RFC3339),
		"archived":       repo.Archived,
		"default_branch": repo.DefaultBranch,
		"ssh_url":        "git@github.invalid:" + repo.FullName() + ".git",
		"visibility":     repo.Visibility(),
	}
}

func getRepo(c *forge.Call, repo *forge.Repo) { c.Reply(http.StatusOK, showRepo(repo)) }

func editRepo(c *forge.Call, repo *forge.Repo) {
	body := struct {
		Description string
		Archived    bool
		Visibility  string
	}{repo.Description, repo.Archived, repo.Visibility()}
	switch {
	case !c.Decode(&body):
	case repo.Archived && body.Archived:
		refuseArchived(c)
	default:
		repo.Description, repo.Archived, repo.Private = body.Description, body.Archived, body.Visibility == "private"
		getRepo(c, repo)
	}
}

func deleteRepo(c *forge.Call, repo *forge.Repo) {
	c.Purge(repo)
	c.Reply(http.StatusNoContent, nil)
}
