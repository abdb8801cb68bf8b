package gitea

import (
	"context"
	"strings"

	sdk "code.gitea.io/sdk/gitea"
)

func (h *host) SeesAllRepos(ctx context.Context, owner string) (bool, error) {
	// Gitea shows this list only to an organisation's owners, and it takes no scope to read users.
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
