// Package gitlab implements git.Host and git.TokenHost for GitLab.
package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	sdk "github.com/xanzy/go-gitlab"
	"golang.org/x/time/rate"

	"pawl.dev/pawl/activities/clients/git"
)

const (
	product  = "GitLab"
	pageSize = 100
)

type host struct{ api git.API }

// New returns the GitLab that the credentials name.
func New(credentials git.Credentials) git.Host {
	h := &host{git.API{Credentials: credentials, Product: product}}
	h.api.Probe = h.request(func(client *sdk.Client) error {
		_, _, err := client.Version.GetVersion()
		return err
	})
	return h
}

func (h *host) Traits() git.Traits { return git.Traits{Product: product, VariableDescriptions: true} }

// request turns off the library's retries and its limiter. The workflow does the waiting,
// and a repeated write could make something twice.
func (h *host) request(send func(*sdk.Client) error) git.Request {
	credentials := h.api.Credentials
	return func(ctx context.Context) error {
		client, err := sdk.NewClient(credentials.Token, sdk.WithBaseURL(credentials.Endpoint),
			sdk.WithHTTPClient(credentials.HTTPClient()), sdk.WithRequestOptions(sdk.WithContext(ctx)),
			sdk.WithoutRetries(), sdk.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)))
		if err != nil {
			return err
		}
		return send(client)
	}
}

// direct sends a request whose options or answer have fields that the library's own types lack.
func direct(client *sdk.Client, method, path string, options, answer any) error {
	request, err := client.NewRequest(method, path, options, nil)
	if err == nil {
		_, err = client.Do(request, answer)
	}
	return err
}

func list[T any](
	ctx context.Context, h *host, repo *git.Repo, purpose string,
	read func(*sdk.Client, sdk.ListOptions) ([]T, *sdk.Response, error),
) ([]T, git.Answer, error) {
	return git.List(ctx, h.api.In(repo), purpose, func(ctx context.Context, page int) (items []T, err error) {
		err = h.request(func(client *sdk.Client) (err error) {
			items, _, err = read(client, sdk.ListOptions{Page: page, PerPage: pageSize})
			return err
		})(ctx)
		return items, err
	})
}

type project struct {
	ID            int64     `json:"id"`
	FullPath      string    `json:"path_with_namespace"`
	Created       time.Time `json:"created_at"`
	Description   string    `json:"description"`
	Archived      bool      `json:"archived"`
	Visibility    string    `json:"visibility"`
	SSHURL        string    `json:"ssh_url_to_repo"`
	DefaultBranch string    `json:"default_branch"`
	MarkedOn      string    `json:"marked_for_deletion_on"`
	MarkedAt      string    `json:"marked_for_deletion_at"`
}

func (h *host) Find(ctx context.Context, location git.Location) (*git.Repo, error) {
	repo, err := h.find(ctx, "read repo "+location.String(), sdk.PathEscape(location.String()))
	// GitLab may also serve a moved project at its old path.
	if repo == nil || repo.Marked || !repo.Is(location) {
		return nil, err
	}
	return repo, nil
}

func (h *host) FindByID(ctx context.Context, id int64) (*git.Repo, error) {
	return h.find(ctx, "read the repo", fmt.Sprint(id))
}

func (h *host) find(ctx context.Context, purpose, name string) (*git.Repo, error) {
	var p project
	found, err := h.api.Lookup(ctx, purpose, h.request(func(client *sdk.Client) error {
		return direct(client, http.MethodGet, "projects/"+name, nil, &p)
	}))
	if !found {
		return nil, err
	}
	return h.convert(p)
}

func (h *host) convert(p project) (*git.Repo, error) {
	slash := strings.LastIndexByte(p.FullPath, '/')
	if p.ID == 0 || slash < 0 {
		return nil, h.api.Foreign()
	}
	return &git.Repo{
		Location: git.Location{Path: p.FullPath[:slash], Name: p.FullPath[slash+1:]}, ID: p.ID, SSHURL: p.SSHURL,
		Created: p.Created.Truncate(time.Second), Description: p.Description, Archived: p.Archived,
		Public: p.Visibility == "public" || p.Visibility == "internal", Marked: p.MarkedOn != "" || p.MarkedAt != "",
		DefaultBranch: cmp.Or(p.DefaultBranch, "main"),
	}, nil
}

func (h *host) Create(ctx context.Context, location git.Location, description string) (*git.Repo, error) {
	landsBy := time.Now().Add(git.WriteTimeout)
	var namespace *sdk.Namespace
	readGroup := h.request(func(client *sdk.Client) (err error) {
		namespace, _, err = client.Namespaces.GetNamespace(location.Path)
		return err
	})
	found, err := h.api.Lookup(context.WithoutCancel(ctx), "read group "+location.Path, readGroup)
	if err != nil {
		return nil, err
	}
	// GitLab takes a path of digits for an id, and still knows a group by the path it had before a move.
	if !found || !strings.EqualFold(namespace.FullPath, location.Path) {
		return nil, h.api.NoOwner("group", location)
	}
	options := sdk.CreateProjectOptions{
		Name: &location.Name, Path: &location.Name, NamespaceID: &namespace.ID, Description: &description,
		Visibility: new(sdk.PrivateVisibility),
	}
	var p project
	answer, err := h.api.Write(ctx, "create repo "+location.String(), func(ctx context.Context) error {
		// The intent on record allows one WriteTimeout for both requests together.
		ctx, cancel := context.WithDeadline(ctx, landsBy)
		defer cancel()
		return h.request(func(c *sdk.Client) error { return direct(c, http.MethodPost, "projects", options, &p) })(ctx)
	})
	switch {
	case answer.Code == http.StatusBadRequest && answer.Says("has already been taken"):
		return nil, git.NameTaken(err)
	case answer.Code == http.StatusBadRequest && (answer.Says("path ") || answer.Says("name ")):
		return nil, git.BadName(err)
	case err != nil:
		return nil, err
	}
	return h.convert(p)
}

func (h *host) SetDescription(ctx context.Context, repo *git.Repo, description string) error {
	return h.edit(ctx, repo, &sdk.EditProjectOptions{Description: &description})
}

func (h *host) MakePrivate(ctx context.Context, repo *git.Repo) error {
	return h.edit(ctx, repo, &sdk.EditProjectOptions{Visibility: new(sdk.PrivateVisibility)})
}

func (h *host) edit(ctx context.Context, repo *git.Repo, options *sdk.EditProjectOptions) error {
	return h.api.Edit(ctx, repo, h.request(func(client *sdk.Client) error {
		_, _, err := client.Projects.EditProject(int(repo.ID), options)
		return err
	}))
}

func (h *host) SetArchived(ctx context.Context, repo *git.Repo, archived bool) error {
	return h.api.Edit(ctx, repo, h.request(func(client *sdk.Client) error {
		set := client.Projects.UnarchiveProject
		if archived {
			set = client.Projects.ArchiveProject
		}
		_, _, err := set(int(repo.ID))
		return err
	}))
}

func (h *host) Delete(ctx context.Context, repo *git.Repo) error {
	return remove(ctx, h.api, "delete repo "+repo.String(), "marked for deletion", h.request(func(c *sdk.Client) error {
		_, err := c.Projects.DeleteProject(int(repo.ID), nil)
		return err
	}))
}

// remove is API.Remove for the calls that GitLab answers, when they are repeated, with a 400 that holds the phrase.
func remove(ctx context.Context, api git.API, purpose, phrase string, request git.Request) error {
	answer, err := api.Write(ctx, purpose, request)
	if answer.Code == http.StatusNotFound || (answer.Code == http.StatusBadRequest && answer.Says(phrase)) {
		return nil
	}
	return err
}

func (h *host) SeesAllRepos(ctx context.Context, owner string) (bool, error) {
	var user *sdk.User
	_, err := h.api.Read(ctx, "read its own user", h.request(func(client *sdk.Client) (err error) {
		user, _, err = client.Users.CurrentUser()
		return err
	}))
	if err != nil || user.IsAdmin || strings.EqualFold(user.Username, owner) {
		return err == nil, err
	}
	var member *sdk.GroupMember
	found, err := h.api.Lookup(ctx, "read its role in group "+owner, h.request(func(client *sdk.Client) (err error) {
		member, _, err = client.GroupMembers.GetInheritedGroupMember(owner, user.ID)
		return err
	}))
	return found && member.AccessLevel >= sdk.GuestPermissions, err
}
