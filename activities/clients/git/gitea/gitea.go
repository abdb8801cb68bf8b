// Package gitea implements git.Host for Gitea.
package gitea

import (
	"cmp"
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

type host struct{ api git.API[*sdk.Client] }

// New returns the Gitea that the credentials name.
func New(credentials git.Credentials) git.Host {
	// Each request has its own client, because the SDK keeps the context in the client.
	connect := func(ctx context.Context) (*sdk.Client, error) {
		return sdk.NewClient(credentials.Endpoint, sdk.SetToken(credentials.Token),
			sdk.SetHTTPClient(credentials.HTTPClient()), sdk.SetContext(ctx), sdk.SetGiteaVersion(""))
	}
	probe := func(_ context.Context, c *sdk.Client) error {
		_, _, err := c.ServerVersion()
		return err
	}
	return &host{git.API[*sdk.Client]{Credentials: credentials, Product: product, Connect: connect, Probe: probe}}
}

func (h *host) Traits() git.Traits {
	return git.Traits{Product: product, Actions: true, VariableDescriptions: true, UnixLineEnds: true}
}

func pageOf(number int) sdk.ListOptions { return sdk.ListOptions{Page: number, PageSize: pageSize} }

func (h *host) Find(ctx context.Context, location git.Location) (*git.Repo, error) {
	if err := location.CheckFlat(product); err != nil {
		return nil, err
	}
	return h.find(ctx, "read repo "+location.String(), func(c *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
		return c.GetRepo(location.Path, location.Name)
	})
}

func (h *host) FindByID(ctx context.Context, id int64, _ string) (*git.Repo, error) {
	return h.find(ctx, "read the repo", func(c *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
		return c.GetRepoByID(id)
	})
}

func (h *host) find(
	ctx context.Context, purpose string, get func(*sdk.Client) (*sdk.Repository, *sdk.Response, error),
) (*git.Repo, error) {
	var repo *sdk.Repository
	found, err := h.api.Lookup(ctx, purpose, func(_ context.Context, c *sdk.Client) (err error) {
		repo, _, err = get(c)
		return err
	})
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
	answer, err := h.api.CreateUnderOwner(ctx, location, git.OwnerRequests[*sdk.Client]{
		InOrganisation: func(_ context.Context, c *sdk.Client) (err error) {
			repo, _, err = c.CreateOrgRepo(location.Path, options)
			return err
		},
		ReadUser: func(_ context.Context, c *sdk.Client) (string, error) {
			user, _, err := c.GetMyUserInfo()
			return cmp.Or(user, &sdk.User{}).UserName, err
		},
		ForUser: func(_ context.Context, c *sdk.Client) (err error) {
			repo, _, err = c.CreateRepo(options)
			return err
		},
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
	return h.api.Edit(ctx, repo, func(_ context.Context, c *sdk.Client) error {
		_, _, err := c.EditRepo(repo.Path, repo.Name, options)
		return err
	})
}

func (h *host) Delete(ctx context.Context, repo *git.Repo) error {
	return h.api.Remove(ctx, "delete repo "+repo.String(), func(_ context.Context, c *sdk.Client) error {
		_, err := c.DeleteRepo(repo.Path, repo.Name)
		return err
	})
}

func (h *host) SeesAllRepos(ctx context.Context, owner string) (bool, error) {
	// Gitea shows this list only to an organisation's owners, and it needs no scope to read users.
	owns, err := h.api.Lookup(ctx, "act as an owner of "+owner, func(_ context.Context, c *sdk.Client) error {
		_, _, err := c.ListOrgActionSecret(owner, sdk.ListOrgActionSecretOption{})
		return err
	})
	if owns || err != nil {
		return owns, err
	}
	var user *sdk.User
	_, err = h.api.Read(ctx, "read its own user", func(_ context.Context, c *sdk.Client) (err error) {
		user, _, err = c.GetMyUserInfo()
		return err
	})
	return err == nil && (user.IsAdmin || strings.EqualFold(user.UserName, owner)), err
}
