// Package github implements git.Host for github.com and GitHub Enterprise.
package github

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	sdk "github.com/google/go-github/v57/github"

	"pawl.dev/pawl/activities/clients/git"
)

const product = "GitHub"

type host struct {
	credentials git.Credentials
	// installations are the App's, by their accounts in lower case. They are listed when first needed.
	installations map[string]*sdk.Installation
	lastKey       sealingKey
}

// New returns the GitHub that the credentials name.
func New(credentials git.Credentials) git.Host { return &host{credentials: credentials} }

func (h *host) Traits() git.Traits {
	return git.Traits{Product: product, Actions: true, SecretTimes: true, LoneFirstFile: true, Lag: 30 * time.Second}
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
		c := sdk.NewClient(h.credentials.HTTPClient()).WithAuthToken(bearer)
		c.BaseURL = base
		return c, nil
	}
	probe := func(ctx context.Context, c *sdk.Client) error {
		_, _, err := c.Meta.Get(ctx)
		return err
	}
	return session{Credentials: h.credentials, Product: product, Connect: connect, Probe: probe}
}

// in returns the session for requests about the repo.
func (h *host) in(ctx context.Context, repo *git.Repo) session {
	return h.signIn(ctx, repo.Path).In(repo)
}

func pageOf(number int) *sdk.ListOptions { return &sdk.ListOptions{Page: number, PerPage: 100} }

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

func (h *host) FindByID(ctx context.Context, id int64) (*git.Repo, error) {
	// The repo's owner is not known, so an App tries each of its installations.
	owners := []string{""}
	if app := h.credentials.App; app != nil && app.Installation == 0 {
		if err := h.listInstallations(ctx); err != nil {
			return nil, err
		}
		owners = slices.Sorted(maps.Keys(h.installations))
	}
	var repo *sdk.Repository
	get := func(ctx context.Context, c *sdk.Client) (err error) {
		repo, _, err = c.Repositories.GetByID(ctx, id)
		return err
	}
	for _, owner := range owners {
		switch found, err := h.signIn(ctx, owner).Lookup(ctx, "read the repo", get); {
		case err != nil:
			return nil, err
		case found:
			return h.convert(repo)
		}
	}
	return nil, nil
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
