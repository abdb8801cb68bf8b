// Package gitea implements git.Host for Gitea.
package gitea

import (
	"context"
	"net/http"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"pawl.dev/pawl/activities/git"
	"pawl.dev/pawl/internal/step"
)

type host struct {
	credentials git.Credentials
}

// New returns the Gitea that the credentials name.
func New(credentials git.Credentials) git.Host { return host{credentials} }

func (h host) Find(ctx context.Context, location git.Location) (*git.Repo, error) {
	if strings.Contains(location.Path, "/") {
		return nil, step.Permanent("InvalidSpec", "spec.gitRepoTemplate.path is %q, but Gitea has no nested groups: name one organisation or user", location.Path)
	}
	return h.find(ctx, "read repo "+location.String(), func(api *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
		return api.GetRepo(location.Path, location.Name)
	})
}

func (h host) FindByID(ctx context.Context, id int64) (*git.Repo, error) {
	return h.find(ctx, "read the repo", func(api *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
		return api.GetRepoByID(id)
	})
}

func (h host) find(ctx context.Context, purpose string, get request) (*git.Repo, error) {
	ctx, cancel := context.WithTimeout(ctx, git.ReadTimeout)
	defer cancel()
	repo, code, err := h.call(ctx, purpose, get)
	// Gitea redirects from where a repo or its owner was before a rename.
	if code != http.StatusNotFound && code != http.StatusMovedPermanently && code != http.StatusTemporaryRedirect {
		return repo, err
	}
	// A proxy without a route, or a wrong endpoint, answers the same. Only Gitea's own word counts.
	return nil, h.confirmGitea(ctx)
}

func (h host) confirmGitea(ctx context.Context) error {
	_, code, err := h.call(ctx, "read its version", func(api *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
		_, response, err := api.ServerVersion()
		return nil, response, err
	})
	if code == http.StatusNotFound {
		return step.Transient("GitHostUnavailable", "what answers at %s is not Gitea's API: check that Gitea runs, and the endpoint in %s", h.credentials.Endpoint, h.credentials.Secret)
	}
	return err
}

func (h host) Create(ctx context.Context, location git.Location, description string) (*git.Repo, error) {
	ctx, cancel := step.Uninterruptible(ctx, git.WriteTimeout)
	defer cancel()
	options := sdk.CreateRepoOption{Name: location.Name, Description: description, Private: true}
	repo, code, err := h.call(ctx, "create repo "+location.String(), func(api *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
		repo, response, err := api.CreateOrgRepo(location.Path, options)
		if statusOf(response) != http.StatusNotFound {
			return repo, response, err
		}
		user, userResponse, userErr := api.GetMyUserInfo()
		switch {
		case userErr == nil && strings.EqualFold(user.UserName, location.Path):
			return api.CreateRepo(options)
		case userErr != nil && statusOf(userResponse) != http.StatusForbidden:
			return nil, userResponse, userErr
		}
		return nil, response, err
	})
	var failure *step.Failure
	switch code {
	case http.StatusNotFound:
		failure = step.Permanent("GitHostRefused", "Gitea at %s has no organisation %q that the token in %s can see: "+
			"correct spec.gitRepoTemplate.path, or create the organisation and replay", h.credentials.Endpoint, location.Path, h.credentials.Secret)
	case http.StatusUnprocessableEntity:
		failure = step.Permanent("InvalidSpec", "%v. Choose another spec.gitRepoTemplate.repoName", err)
	case http.StatusConflict:
		// It may be the work of an attempt beside this one, so the intent stays. The next look tells.
		return nil, step.Transient("Conflict", "%v. If that lasts, the name is taken by something that the token cannot see: choose another repoName", err)
	default:
		return repo, err
	}
	failure.Refused = true
	return nil, failure
}

func (h host) SetDescription(ctx context.Context, repo *git.Repo, description string) error {
	return h.edit(ctx, repo, sdk.EditRepoOption{Description: &description})
}

func (h host) SetArchived(ctx context.Context, repo *git.Repo, archived bool) error {
	return h.edit(ctx, repo, sdk.EditRepoOption{Archived: &archived})
}

func (h host) edit(ctx context.Context, repo *git.Repo, options sdk.EditRepoOption) error {
	ctx, cancel := step.Uninterruptible(ctx, git.WriteTimeout)
	defer cancel()
	_, code, err := h.call(ctx, "edit repo "+repo.String(), func(api *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
		return api.EditRepo(repo.Path, repo.Name, options)
	})
	if code == http.StatusNotFound {
		return step.Transient("ConcurrentChange", "repo %s was moved or deleted while Pawl was editing it", repo.Location)
	}
	return err
}

func (h host) Delete(ctx context.Context, repo *git.Repo) error {
	ctx, cancel := step.Uninterruptible(ctx, git.WriteTimeout)
	defer cancel()
	_, code, err := h.call(ctx, "delete repo "+repo.String(), func(api *sdk.Client) (*sdk.Repository, *sdk.Response, error) {
		response, err := api.DeleteRepo(repo.Path, repo.Name)
		return nil, response, err
	})
	if code == http.StatusNotFound {
		return h.confirmGitea(ctx)
	}
	return err
}

type request func(*sdk.Client) (*sdk.Repository, *sdk.Response, error)

// call sends a request, and returns the repo in its answer, the status code, and a sorted error.
func (h host) call(ctx context.Context, purpose string, send request) (*git.Repo, int, error) {
	api, err := sdk.NewClient(h.credentials.Endpoint, sdk.SetToken(h.credentials.Token),
		sdk.SetHTTPClient(git.HTTPClient), sdk.SetContext(ctx), sdk.SetGiteaVersion(""))
	if err != nil {
		return nil, 0, err
	}
	repo, response, err := send(api)
	if err != nil {
		var raw *http.Response
		if response != nil {
			raw = response.Response
		}
		call := git.Call{Credentials: h.credentials, Product: "Gitea", Purpose: purpose}
		return nil, statusOf(response), call.SortError(err, raw, words(err, response))
	}
	if repo == nil {
		return nil, statusOf(response), nil
	}
	if repo.ID == 0 || repo.Owner == nil {
		return nil, 0, step.Transient("GitHostUnavailable", "what answers at %s is not Gitea's API: check the endpoint in %s", h.credentials.Endpoint, h.credentials.Secret)
	}
	return &git.Repo{
		Location: git.Location{Path: repo.Owner.UserName, Name: repo.Name},
		ID:       repo.ID, Created: repo.Created, Description: repo.Description, Archived: repo.Archived, SSHURL: repo.SSHURL,
	}, statusOf(response), nil
}

// words returns Gitea's own message. Any other body, such as a proxy's error page, stays out.
func words(err error, response *sdk.Response) string {
	if statusOf(response) == 0 || !strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") || err.Error() == "" {
		return http.StatusText(statusOf(response))
	}
	return err.Error()
}

func statusOf(response *sdk.Response) int {
	if response == nil || response.Response == nil {
		return 0
	}
	return response.StatusCode
}
