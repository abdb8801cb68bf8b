// Package github implements git.Host for github.com and GitHub Enterprise.
package github

import (
	"context"
	"net/http"
	"net/url"
	"time"

	sdk "github.com/google/go-github/v57/github"

	"pawl.dev/pawl/activities/clients/git"
)

const (
	product  = "GitHub"
	pageSize = 100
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
	return git.Traits{Product: product, Actions: true, SecretTimes: true, LoneFirstFile: true, Lag: 30 * time.Second}
}

// session sends requests with one bearer token.
type session struct {
	git.API
	bearer string
}

// send is one call of the library.
type send func(context.Context, *sdk.Client) error

func (h *host) session(bearer string) session {
	s := session{git.API{Credentials: h.credentials, Product: product}, bearer}
	s.Probe = s.request(func(ctx context.Context, client *sdk.Client) error {
		_, _, err := client.Meta.Get(ctx)
		return err
	})
	return s
}

// in returns the session for requests about the repo.
func (h *host) in(ctx context.Context, repo *git.Repo) (session, error) {
	s, err := h.signIn(ctx, repo.Path)
	s.API = s.In(repo)
	return s, err
}

// request gives each request its own client, so that the library remembers no rate limit: the workflow waits.
func (s session) request(call send) git.Request {
	return func(ctx context.Context) error {
		base, err := url.Parse(s.Credentials.Endpoint + "/api/v3/")
		if err != nil {
			return err
		}
		if git.IsGitHubCloud(base.Host) {
			base.Host, base.Path = "api."+base.Host, "/"
		}
		client := sdk.NewClient(s.Credentials.HTTPClient()).WithAuthToken(s.bearer)
		client.BaseURL = base
		return call(ctx, client)
	}
}

func (h *host) read(ctx context.Context, repo *git.Repo, purpose string, call send) (git.Answer, error) {
	s, err := h.in(ctx, repo)
	if err != nil {
		return git.Answer{}, err
	}
	return s.Read(ctx, purpose, s.request(call))
}

func (h *host) write(
	ctx context.Context, repo *git.Repo, purpose string, call send, secrets ...string,
) (git.Answer, error) {
	s, err := h.in(ctx, repo)
	if err != nil {
		return git.Answer{}, err
	}
	return s.Write(ctx, purpose, s.request(call), secrets...)
}

func (h *host) remove(ctx context.Context, repo *git.Repo, purpose string, call send) error {
	s, err := h.in(ctx, repo)
	if err != nil {
		return err
	}
	return s.Remove(ctx, purpose, s.request(call))
}

type listCall[T any] func(context.Context, *sdk.Client, *sdk.ListOptions) ([]T, *sdk.Response, error)

func list[T any](ctx context.Context, s session, purpose string, read listCall[T]) ([]T, error) {
	all, _, err := git.List(ctx, s.API, purpose, func(ctx context.Context, page int) (items []T, err error) {
		err = s.request(func(ctx context.Context, client *sdk.Client) (err error) {
			items, _, err = read(ctx, client, &sdk.ListOptions{Page: page, PerPage: pageSize})
			return err
		})(ctx)
		return items, err
	})
	return all, err
}

func (h *host) Find(ctx context.Context, location git.Location) (*git.Repo, error) {
	if err := location.CheckFlat(product); err != nil {
		return nil, err
	}
	s, err := h.signIn(ctx, location.Path)
	if err != nil {
		return nil, err
	}
	get := func(ctx context.Context, client *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
		return client.Repositories.Get(ctx, location.Path, location.Name)
	}
	return s.find(ctx, "read repo "+location.String(), get)
}

func (h *host) FindByID(ctx context.Context, id int64) (*git.Repo, error) {
	for s, err := range h.sessions(ctx) {
		if err != nil {
			return nil, err
		}
		get := func(ctx context.Context, client *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
			return client.Repositories.GetByID(ctx, id)
		}
		if repo, err := s.find(ctx, "read the repo", get); repo != nil || err != nil {
			return repo, err
		}
	}
	return nil, nil
}

func (s session) find(
	ctx context.Context, purpose string, get func(context.Context, *sdk.Client) (*sdk.Repository, *sdk.Response, error),
) (*git.Repo, error) {
	var repo *sdk.Repository
	found, err := s.Lookup(ctx, purpose, s.request(func(ctx context.Context, client *sdk.Client) (err error) {
		repo, _, err = get(ctx, client)
		return err
	}))
	if !found {
		return nil, err
	}
	return s.convert(repo)
}

func (s session) convert(repo *sdk.Repository) (*git.Repo, error) {
	if repo.GetID() == 0 || repo.GetOwner().GetLogin() == "" {
		return nil, s.Foreign()
	}
	return &git.Repo{
		Location: git.Location{Path: repo.GetOwner().GetLogin(), Name: repo.GetName()}, ID: repo.GetID(),
		Created: repo.GetCreatedAt().Time, Description: repo.GetDescription(), Archived: repo.GetArchived(),
		SSHURL: repo.GetSSHURL(), DefaultBranch: repo.GetDefaultBranch(),
		Public: !repo.GetPrivate() || repo.GetVisibility() == "internal",
	}, nil
}

func (h *host) Create(ctx context.Context, location git.Location, description string) (*git.Repo, error) {
	s, err := h.signIn(ctx, location.Path)
	if err != nil {
		return nil, err
	}
	var repo *sdk.Repository
	create := func(organisation string) git.Request {
		return s.request(func(ctx context.Context, client *sdk.Client) (err error) {
			options := &sdk.Repository{Name: &location.Name, Description: &description, Private: new(true)}
			repo, _, err = client.Repositories.Create(ctx, organisation, options)
			return err
		})
	}
	answer, err := s.CreateUnderOwner(ctx, location, git.OwnerRequests{
		InOrganisation: create(location.Path), ForUser: create(""),
		ReadUser: func(login *string) git.Request {
			return s.request(func(ctx context.Context, client *sdk.Client) error {
				user, _, err := client.Users.Get(ctx, "")
				*login = user.GetLogin()
				return err
			})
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
	return s.convert(repo)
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
	s, err := h.signIn(ctx, repo.Path)
	if err != nil {
		return err
	}
	return s.Edit(ctx, repo, s.request(func(ctx context.Context, client *sdk.Client) error {
		_, _, err := client.Repositories.Edit(ctx, repo.Path, repo.Name, changes)
		return err
	}))
}

func (h *host) Delete(ctx context.Context, repo *git.Repo) error {
	s, err := h.signIn(ctx, repo.Path)
	if err != nil {
		return err
	}
	return s.Remove(ctx, "delete repo "+repo.String(), s.request(func(ctx context.Context, client *sdk.Client) error {
		_, err := client.Repositories.Delete(ctx, repo.Path, repo.Name)
		return err
	}))
}
