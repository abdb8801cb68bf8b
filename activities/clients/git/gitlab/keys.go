package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	sdk "github.com/xanzy/go-gitlab"
	"k8s.io/apimachinery/pkg/util/cache"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

var _ git.SharedKeyHost = (*host)(nil)

func (h *host) DeployKeys(ctx context.Context, repo *git.Repo) ([]git.HostedKey, error) {
	read := func(_ context.Context, c *sdk.Client, page int) ([]*sdk.ProjectDeployKey, *sdk.Response, error) {
		return c.DeployKeys.ListProjectDeployKeys(int(repo.ID), new(sdk.ListProjectDeployKeysOptions(pageOf(page))))
	}
	listed, _, err := git.List(ctx, h.api.In(repo), "list the deploy keys", read)
	var keys []git.HostedKey
	for _, key := range listed {
		keys = append(keys, hostedKey(key))
	}
	return keys, err
}

func hostedKey(key *sdk.ProjectDeployKey) git.HostedKey {
	hosted := git.HostedKey{ID: int64(key.ID)}
	hosted.DeployKey = git.DeployKey{Title: key.Title, Key: key.Key, Write: key.CanPush}
	if key.ExpiresAt != nil && key.ExpiresAt.Before(time.Now()) {
		hosted.Fault = "it has expired. Use another key, or remove it from every project on GitLab and replay"
	}
	return hosted
}

func (h *host) AddDeployKey(ctx context.Context, repo *git.Repo, key git.DeployKey) (git.HostedKey, error) {
	var added *sdk.ProjectDeployKey
	answer, err := h.api.In(repo).Write(ctx, "add "+key.Name(), func(_ context.Context, c *sdk.Client) (err error) {
		options := &sdk.AddDeployKeyOptions{Title: &key.Title, Key: &key.Key, CanPush: &key.Write}
		added, _, err = c.DeployKeys.AddDeployKey(int(repo.ID), options)
		return err
	})
	if answer.Says("has already been taken") {
		err = step.WithWayOut(err, "GitLab knows the key with a comment, as a user's key, or from a project that "+
			"the token cannot manage: use another key")
	}
	if err != nil {
		return git.HostedKey{}, err
	}
	hosted := hostedKey(added)
	if strings.TrimSpace(hosted.Title) == key.Title {
		return hosted, nil
	}
	// GitLab has shared another project's key, with that project's title. Pawl could never prune it under that title.
	return git.HostedKey{}, cmp.Or(h.RemoveDeployKey(ctx, repo, hosted), sharedTitle(key, hosted))
}

func (h *host) RemoveDeployKey(ctx context.Context, repo *git.Repo, key git.HostedKey) error {
	return h.api.In(repo).Remove(ctx, "remove "+key.Name(), func(_ context.Context, c *sdk.Client) error {
		_, err := c.DeployKeys.DeleteDeployKey(int(repo.ID), int(key.ID))
		return err
	})
}

func (h *host) EditDeployKey(ctx context.Context, repo *git.Repo, id int64, key git.DeployKey) error {
	var edited *sdk.ProjectDeployKey
	_, err := h.api.In(repo).Write(ctx, "change "+key.Name(), func(_ context.Context, c *sdk.Client) (err error) {
		options := &sdk.UpdateDeployKeyOptions{Title: &key.Title, CanPush: &key.Write}
		edited, _, err = c.DeployKeys.UpdateDeployKey(int(repo.ID), int(id), options)
		return err
	})
	if err == nil && strings.TrimSpace(edited.Title) != key.Title {
		return sharedTitle(key, hostedKey(edited))
	}
	return err
}

func sharedTitle(key git.DeployKey, shared git.HostedKey) error {
	return step.Refusal("Conflict", "GitLab knows the key of %s as %s, and a key has one title in all projects: "+
		"use that title, or another key", key.Name(), shared.Name())
}

func (h *host) UserID(ctx context.Context) (int64, error) {
	user, err := h.ownUser(ctx)
	return int64(user.ID), err
}

// activeUsers spares GitLab the same question from every repo, as it limits lookups of users tightly.
var activeUsers = cache.NewExpiring()

const activeUserTTL = 20 * time.Second

func (h *host) IsBlocked(ctx context.Context, id int64) (bool, error) {
	key := h.api.Credentials.Digest(h.api.Credentials.Endpoint, fmt.Sprint(id))
	if _, active := activeUsers.Get(key); active {
		return false, nil
	}
	var user *sdk.User
	found, err := h.api.Lookup(ctx, "read a key's owner", func(_ context.Context, c *sdk.Client) (err error) {
		user, _, err = c.Users.GetUser(int(id), sdk.GetUsersOptions{})
		return err
	})
	blocked := found && (strings.Contains(user.State, "blocked") || user.State == "banned")
	if err == nil && !blocked {
		activeUsers.Set(key, true, activeUserTTL)
	}
	return blocked, err
}
