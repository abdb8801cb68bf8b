// Package github implements git.Host for github.com and GitHub Enterprise.
package github

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	sdk "github.com/google/go-github/v57/github"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

const (
	product  = "GitHub"
	pageSize = 100

	// contentsLag is how long the contents of a new repo may be out of reach.
	contentsLag = 5 * time.Minute
	// creationPause follows the refusal of too many new repos, for which GitHub names no time.
	creationPause = 5 * time.Minute
)

type host struct {
	credentials git.Credentials
	// installations are the App's, by their accounts in lower case. They are listed when first needed.
	installations map[string]*sdk.Installation
	lastKey       sealingKey
}

// New returns the GitHub that the credentials name.
func New(credentials git.Credentials) git.Host { return &host{credentials: credentials} }

func (h *host) Traits() git.Traits {
	return git.Traits{
		Product: product, Actions: true, SecretTimes: true, LoneFirstFile: true, KeysFollowSignIn: true,
		Lag: 30 * time.Second,
	}
}

// session sends requests with one bearer token.
type session = git.API[*sdk.Client]

func (h *host) session(bearer string) session {
	// Each request has its own client, so that the library remembers no rate limit: the workflow waits.
	connect := func(context.Context) (*sdk.Client, error) {
		base, err := url.Parse(h.credentials.Endpoint + "/api/v3/")
		if err != nil {
			return nil, err
		}
		if git.IsGitHubCloud(base.Host) {
			base.Host, base.Path = "api."+base.Host, "/"
		}
		client := h.credentials.HTTPClient()
		client.Transport = unversioned{client.Transport}
		c := sdk.NewClient(client).WithAuthToken(bearer)
		c.BaseURL = base
		return c, nil
	}
	probe := func(ctx context.Context, c *sdk.Client) error {
		_, _, err := c.Meta.Get(ctx)
		return err
	}
	return session{Credentials: h.credentials, Product: product, Connect: connect, Probe: probe, Lag: contentsLag}
}

// unversioned drops the API version that the library names, which GitHub answers with 410 once it has ended.
// A request without one gets the oldest version that the host still supports.
type unversioned struct{ http.RoundTripper }

func (u unversioned) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del("X-GitHub-Api-Version")
	return u.RoundTripper.RoundTrip(request)
}

// in returns the session for requests about the repo.
func (h *host) in(ctx context.Context, repo *git.Repo) session {
	return h.signIn(ctx, repo.Path).In(repo)
}

func pageOf(number int) *sdk.ListOptions { return &sdk.ListOptions{Page: number, PerPage: pageSize} }

func (h *host) Find(ctx context.Context, location git.Location) (*git.Repo, error) {
	if err := location.CheckFlat(product); err != nil {
		return nil, err
	}
	var repo *sdk.Repository
	get := func(ctx context.Context, c *sdk.Client) (err error) {
		repo, _, err = c.Repositories.Get(ctx, location.Path, location.Name)
		return err
	}
	if found, err := h.signIn(ctx, location.Path).Lookup(ctx, "read repo "+location.String(), get); !found {
		return nil, err
	}
	return h.convert(repo)
}

// FindByID makes an App try its other installations too, since the repo may have been transferred.
func (h *host) FindByID(ctx context.Context, id int64, lastOwner string) (*git.Repo, error) {
	if app := h.credentials.App; app == nil || app.Installation != 0 {
		return h.findUnder(ctx, id, lastOwner)
	}
	lastOwner = strings.ToLower(lastOwner)
	repo, lastErr := h.findUnder(ctx, id, lastOwner)
	if repo != nil || (lastErr != nil && !step.HasReason(lastErr, "GitHostDenied")) {
		return repo, lastErr
	}
	if err := h.listInstallations(ctx); err != nil {
		return nil, err
	}
	for _, owner := range slices.Sorted(maps.Keys(h.installations)) {
		if owner == lastOwner {
			continue
		}
		repo, err := h.findUnder(ctx, id, owner)
		// An installation that has nothing to do with the repo may refuse, for example with an IP allow list.
		unrelated := lastOwner != "" && step.IsPermanent(err)
		if repo != nil || (err != nil && !unrelated) {
			return repo, err
		}
	}
	if h.installations[lastOwner] == nil {
		return nil, nil
	}
	return nil, lastErr
}

func (h *host) findUnder(ctx context.Context, id int64, owner string) (*git.Repo, error) {
	var repo *sdk.Repository
	get := func(ctx context.Context, c *sdk.Client) (err error) {
		repo, _, err = c.Repositories.GetByID(ctx, id)
		return err
	}
	if found, err := h.signIn(ctx, owner).Lookup(ctx, "read the repo", get); !found {
		return nil, err
	}
	return h.convert(repo)
}

func (h *host) convert(repo *sdk.Repository) (*git.Repo, error) {
	if repo.GetID() == 0 || repo.GetOwner().GetLogin() == "" {
		return nil, h.session("").Foreign()
	}
	return &git.Repo{
		Location: git.Location{Path: repo.GetOwner().GetLogin(), Name: repo.GetName()}, ID: repo.GetID(),
		Created: repo.GetCreatedAt().Time, Description: repo.GetDescription(), Archived: repo.GetArchived(),
		SSHURL: repo.GetSSHURL(), DefaultBranch: repo.GetDefaultBranch(),
		Public: !repo.GetPrivate() || repo.GetVisibility() == "internal",
	}, nil
}

func (h *host) Create(ctx context.Context, location git.Location, description string) (*git.Repo, error) {
	var repo *sdk.Repository
	create := func(organisation string) git.Request[*sdk.Client] {
		return func(ctx context.Context, c *sdk.Client) (err error) {
			options := &sdk.Repository{Name: &location.Name, Description: &description, Private: new(true)}
			repo, _, err = c.Repositories.Create(ctx, organisation, options)
			return err
		}
	}
	answer, err := h.signIn(ctx, location.Path).CreateUnderOwner(ctx, location, git.OwnerRequests[*sdk.Client]{
		InOrganisation: create(location.Path), ForUser: create(""),
		ReadUser: func(ctx context.Context, c *sdk.Client) (string, error) {
			user, _, err := c.Users.Get(ctx, "")
			return user.GetLogin(), err
		},
	})
	switch {
	case answer.Says("too quickly"):
		failure := step.Transient("GitHostRateLimited", "GitHub at %s limits how many repos Pawl creates in a short "+
			"time", h.credentials.Endpoint).AsRefused()
		failure.RetryAfter = creationPause
		return nil, failure
	case answer.Code == http.StatusUnprocessableEntity && answer.Says("already exists"):
		return nil, git.NameTaken(err)
	case answer.Code == http.StatusUnprocessableEntity && answer.Says("name "):
		return nil, git.BadName(err)
	case err != nil:
		return nil, err
	}
	return h.convert(repo)
}

func (h *host) SetDescription(ctx context.Context, repo *git.Repo, description string) error {
	return h.edit(ctx, repo, &sdk.Repository{Description: &description})
}

func (h *host) MakePrivate(ctx context.Context, repo *git.Repo) error {
	return h.edit(ctx, repo, &sdk.Repository{Visibility: new("private")})
}

func (h *host) SetArchived(ctx context.Context, repo *git.Repo, archived bool) error {
	return h.edit(ctx, repo, &sdk.Repository{Archived: &archived})
}

func (h *host) edit(ctx context.Context, repo *git.Repo, changes *sdk.Repository) error {
	return h.signIn(ctx, repo.Path).Edit(ctx, repo, func(ctx context.Context, c *sdk.Client) error {
		_, _, err := c.Repositories.Edit(ctx, repo.Path, repo.Name, changes)
		return err
	})
}

func (h *host) Delete(ctx context.Context, repo *git.Repo) error {
	s := h.signIn(ctx, repo.Path)
	return s.Remove(ctx, "delete repo "+repo.String(), func(ctx context.Context, c *sdk.Client) error {
		_, err := c.Repositories.Delete(ctx, repo.Path, repo.Name)
		return err
	})
}
