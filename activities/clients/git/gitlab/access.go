package gitlab

import (
	"context"
	"strings"

	sdk "github.com/xanzy/go-gitlab"
)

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
