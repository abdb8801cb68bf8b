package github

import (
	"context"
	"slices"
	"strings"

	sdk "github.com/google/go-github/v57/github"
)

func (h *host) SeesAllRepos(ctx context.Context, owner string) (bool, error) {
	if app := h.credentials.App; app != nil {
		err := h.listInstallations(ctx)
		installation := h.installations[strings.ToLower(owner)]
		inUse := app.Installation == 0 || app.Installation == installation.GetID()
		return inUse && installation.GetRepositorySelection() == "all", err
	}
	s := h.session(h.credentials.Token)
	var user *sdk.User
	var response *sdk.Response
	_, err := s.Read(ctx, "read its own user", s.request(func(ctx context.Context, client *sdk.Client) (err error) {
		user, response, err = client.Users.Get(ctx, "")
		return err
	}))
	if err != nil || lacksRepoScope(response) {
		return false, err
	}
	if strings.EqualFold(user.GetLogin(), owner) {
		return true, nil
	}
	var membership *sdk.Membership
	_, err = s.Lookup(ctx, "read its role in "+owner, s.request(func(ctx context.Context, client *sdk.Client) (err error) {
		membership, _, err = client.Organizations.GetOrgMembership(ctx, "", owner)
		return err
	}))
	return membership.GetState() == "active" && membership.GetRole() == "admin", err
}

// lacksRepoScope reports whether the answer is to a classic token that sees no private repo. Others have no scopes.
func lacksRepoScope(response *sdk.Response) bool {
	scopes := response.Header.Values("X-OAuth-Scopes")
	return len(scopes) > 0 && !slices.Contains(strings.Split(scopes[0], ", "), "repo")
}
