// Package gitea implements git.Host for Gitea.
package gitea

import (
	"context"
	"net/http"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"pawl.dev/pawl/activities/clients/git"
)

const (
	product  = "Gitea"
	pageSize = 50
)

type host struct{ api git.API }

// New returns the Gitea that the credentials name.
func New(credentials git.Credentials) git.Host {
	h := &host{git.API{Credentials: credentials, Product: product}}
	h.api.Probe = h.request(func(client *sdk.Client) error {
		_, _, err := client.ServerVersion()
		return err
	})
	return h
}

func (h *host) Traits() git.Traits {
	return git.Traits{Product: product, Actions: true, VariableDescriptions: true, UnixLineEnds: true}
}

// request gives each request a client of its own, because the SDK keeps the context in the client.
func (h *host) request(send func(*sdk.Client) error) git.Request {
	credentials := h.api.Credentials
	return func(ctx context.Context) error {
		client, err := sdk.NewClient(credentials.Endpoint, sdk.SetToken(credentials.Token),
			sdk.SetHTTPClient(credentials.HTTPClient()), sdk.SetContext(ctx), sdk.SetGiteaVersion(""))
		if err != nil {
			return err
		}
		return send(client)
	}
}

type listCall[T any] func(*sdk.Client, sdk.ListOptions) ([]T, *sdk.Response, error)

func list[T any](ctx context.Context, h *host, repo *git.Repo, purpose string, read listCall[T]) ([]T, error) {
	all, _, err := git.List(ctx, h.api.In(repo), purpose, func(ctx context.Context, page int) (items []T, err error) {
		err = h.request(func(client *sdk.Client) (err error) {
			items, _, err = read(client, sdk.ListOptions{Page: page, PageSize: pageSize})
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
	return h.find(ctx, "read repo "+location.String(), func(c *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
		return c.GetRepo(location.Path, location.Name)
	})
}

func (h *host) FindByID(ctx context.Context, id int64) (*git.Repo, error) {
	return h.find(ctx, "read the repo", func(client *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
		return client.GetRepoByID(id)
	})
}

func (h *host) find(
	ctx context.Context, purpose string, get func(*sdk.Client) (*sdk.Repository, *sdk.Response, error),
) (*git.Repo, error) {
	var repo *sdk.Repository
	found, err := h.api.Lookup(ctx, purpose, h.request(func(client *sdk.Client) (err error) {
		repo, _, err = get(client)
		return err
	}))
	if !found {
		return nil, err
	}
	return h.convert(repo)
}

func (h *host) convert(repo *sdk.Repository) (*git.Repo, error) {
	if repo.ID == 0 || repo.Owner == nil {
		return nil, h.api.Foreign()
	}
	return &git.Repo{
		Location: git.Location{Path: repo.Owner.UserName, Name: repo.Name}, ID: repo.ID, Created: repo.Created,
		Description: repo.Description, Archived: repo.Archived, SSHURL: repo.SSHURL, DefaultBranch: repo.DefaultBranch,
		Public: !repo.Private,
	}, nil
}

func (h *host) Create(ctx context.Context, location git.Location, description string) (*git.Repo, error) {
	options := sdk.CreateRepoOption{Name: location.Name, Description: description, Private: true}
	var repo *sdk.Repository
	answer, err := h.api.CreateUnderOwner(ctx, location, git.OwnerRequests{
		InOrganisation: h.request(func(client *sdk.Client) (err error) {
			repo, _, err = client.CreateOrgRepo(location.Path, options)
			return err
		}),
		ReadUser: func(login *string) git.Request {
			return h.request(func(client *sdk.Client) error {
				user, _, err := client.GetMyUserInfo()
				if err == nil {
					*login = user.UserName
				}
				return err
			})
		},
		ForUser: h.request(func(client *sdk.Client) (err error) {
			repo, _, err = client.CreateRepo(options)
			return err
		}),
	})
	switch {
	case answer.Code == http.StatusUnprocessableEntity:
		return nil, git.BadName(err)
	case answer.Code == http.StatusConflict:
		return nil, git.NameTaken(err)
	case err != nil:
		return nil, err
	}
	return h.convert(repo)
}

func (h *host) SetDescription(ctx context.Context, repo *git.Repo, description string) error {
	return h.edit(ctx, repo, sdk.EditRepoOption{Description: &description})
}

func (h *host) MakePrivate(ctx context.Context, repo *git.Repo) error {
	return h.edit(ctx, repo, sdk.EditRepoOption{Private: new(true)})
}

func (h *host) SetArchived(ctx context.Context, repo *git.Repo, archived bool) error {
	return h.edit(ctx, repo, sdk.EditRepoOption{Archived: &archived})
}

func (h *host) edit(ctx context.Context, repo *git.Repo, options sdk.EditRepoOption) error {
	return h.api.Edit(ctx, repo, h.request(func(client *sdk.Client) error {
		_, _, err := client.EditRepo(repo.Path, repo.Name, options)
		return err
	}))
}

func (h *host) Delete(ctx context.Context, repo *git.Repo) error {
	return h.api.Remove(ctx, "delete repo "+repo.String(), h.request(func(client *sdk.Client) error {
		_, err := client.DeleteRepo(repo.Path, repo.Name)
		return err
	}))
}

func (h *host) SeesAllRepos(ctx context.Context, owner string) (bool, error) {
	// Gitea shows this list only to an organisation's owners, and it needs no scope to read users.
	owns, err := h.api.Lookup(ctx, "act as an owner of "+owner, h.request(func(client *sdk.Client) error {
		_, _, err := client.ListOrgActionSecret(owner, sdk.ListOrgActionSecretOption{})
		return err
	}))
	if owns || err != nil {
		return owns, err
	}
	var user *sdk.User
	_, err = h.api.Read(ctx, "read its own user", h.request(func(client *sdk.Client) (err error) {
		user, _, err = client.GetMyUserInfo()
		return err
	}))
	return err == nil && (user.IsAdmin || strings.EqualFold(user.UserName, owner)), err
}
