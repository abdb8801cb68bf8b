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
	"pawl.dev/pawl/internal/core/step"
)

const product = "GitLab"

type api = git.API[*sdk.Client]

type host struct{ api api }

// New returns the GitLab that the credentials name.
func New(credentials git.Credentials) git.Host {
	// The library's retries and its limiter are off. The workflow does the waiting,
	// and a repeated write could make something twice.
	connect := func(ctx context.Context) (*sdk.Client, error) {
		return sdk.NewClient(credentials.Token, sdk.WithBaseURL(credentials.Endpoint),
			sdk.WithHTTPClient(credentials.HTTPClient()), sdk.WithRequestOptions(sdk.WithContext(ctx)),
			sdk.WithoutRetries(), sdk.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)))
	}
	probe := func(_ context.Context, c *sdk.Client) error {
		_, _, err := c.Version.GetVersion()
		return err
	}
	return &host{api{Credentials: credentials, Product: product, Connect: connect, Probe: probe}}
}

func (h *host) Traits() git.Traits {
	return git.Traits{Product: product, VariableDescriptions: true, KeysFollowSignIn: true}
}

// direct sends a request whose options or answer have fields that the library's own types lack.
func direct(ctx context.Context, c *sdk.Client, method, path string, options, answer any) error {
	request, err := c.NewRequest(method, path, options, []sdk.RequestOptionFunc{sdk.WithContext(ctx)})
	if err == nil {
		_, err = c.Do(request, answer)
	}
	return err
}

func pageOf(number int) sdk.ListOptions { return sdk.ListOptions{Page: number, PerPage: 100} }

type project struct {
	ID            int64     `json:"id"`
	FullPath      string    `json:"path_with_namespace"`
	Created       time.Time `json:"created_at"`
	Description   string    `json:"description"`
	Archived      bool      `json:"archived"`
	Visibility    string    `json:"visibility"`
	SSHURL        string    `json:"ssh_url_to_repo"`
	DefaultBranch string    `json:"default_branch"`
	CIAccess      string    `json:"builds_access_level"`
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

func (h *host) FindByID(ctx context.Context, id int64, _ string) (*git.Repo, error) {
	return h.find(ctx, "read the repo", fmt.Sprint(id))
}

func (h *host) find(ctx context.Context, purpose, name string) (*git.Repo, error) {
	var p project
	found, err := h.api.Lookup(ctx, purpose, func(ctx context.Context, c *sdk.Client) error {
		return direct(ctx, c, http.MethodGet, "projects/"+name, nil, &p)
	})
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
	readGroup := func(_ context.Context, c *sdk.Client) (err error) {
		namespace, _, err = c.Namespaces.GetNamespace(location.Path)
		return err
	}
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
	answer, err := h.api.Write(ctx, "create repo "+location.String(), func(ctx context.Context, c *sdk.Client) error {
		// The intent on record allows one WriteTimeout for both requests together.
		ctx, cancel := context.WithDeadline(ctx, landsBy)
		defer cancel()
		return direct(ctx, c, http.MethodPost, "projects", options, &p)
	})
	switch {
	case answer.Says("still being deleted"):
		return nil, step.Transient("StillDeleting", "GitLab is still purging a former %s", location).AsRefused()
	case answer.Code == http.StatusBadRequest && answer.Says("has already been taken"):
		return nil, git.NameTaken(err)
	case answer.Code == http.StatusBadRequest && answer.Says("path ", "name "):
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
	return h.api.Edit(ctx, repo, func(_ context.Context, c *sdk.Client) error {
		_, _, err := c.Projects.EditProject(int(repo.ID), options)
		return err
	})
}

func (h *host) SetArchived(ctx context.Context, repo *git.Repo, archived bool) error {
	return h.api.Edit(ctx, repo, func(_ context.Context, c *sdk.Client) error {
		set := c.Projects.UnarchiveProject
		if archived {
			set = c.Projects.ArchiveProject
		}
		_, _, err := set(int(repo.ID))
		return err
	})
}

func (h *host) Delete(ctx context.Context, repo *git.Repo) error {
	request := func(_ context.Context, c *sdk.Client) error {
		_, err := c.Projects.DeleteProject(int(repo.ID), nil)
		return err
	}
	return remove(ctx, h.api, "delete repo "+repo.String(), "marked for deletion", request)
}

// remove is API.Remove for the calls that GitLab answers, when they are repeated, with a 400 that holds the phrase.
func remove(ctx context.Context, api api, purpose, phrase string, request git.Request[*sdk.Client]) error {
	answer, err := api.Write(ctx, purpose, request)
	if answer.Code == http.StatusNotFound || (answer.Code == http.StatusBadRequest && answer.Says(phrase)) {
		return nil
	}
	return err
}

func (h *host) ownUser(ctx context.Context) (user sdk.User, _ error) {
	_, err := h.api.Read(ctx, "read its own user", func(ctx context.Context, c *sdk.Client) error {
		return direct(ctx, c, http.MethodGet, "user", nil, &user)
	})
	return user, err
}

func (h *host) SeesAllRepos(ctx context.Context, owner string) (bool, error) {
	user, err := h.ownUser(ctx)
	if err != nil || user.IsAdmin || strings.EqualFold(user.Username, owner) {
		return err == nil, err
	}
	var member *sdk.GroupMember
	readRole := func(_ context.Context, c *sdk.Client) (err error) {
		member, _, err = c.GroupMembers.GetInheritedGroupMember(owner, user.ID)
		return err
	}
	found, err := h.api.Lookup(ctx, "read its role in group "+owner, readRole)
	return found && member.AccessLevel >= sdk.GuestPermissions, err
}
