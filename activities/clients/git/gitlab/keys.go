package gitlab

import (
	"context"
	"strings"

	sdk "github.com/xanzy/go-gitlab"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

func (h *host) DeployKeys(ctx context.Context, repo *git.Repo) ([]git.HostedKey, error) {
	listed, _, err := list(ctx, h, repo, "list the deploy keys", func(client *sdk.Client, page sdk.ListOptions) ([]*sdk.ProjectDeployKey, error) {
		keys, _, err := client.DeployKeys.ListProjectDeployKeys(int(repo.ID), new(sdk.ListProjectDeployKeysOptions(page)))
		return keys, err
	})
	var keys []git.HostedKey
	for _, key := range listed {
		keys = append(keys, hostedKey(key))
	}
	return keys, err
}

func hostedKey(key *sdk.ProjectDeployKey) git.HostedKey {
	return git.HostedKey{ID: int64(key.ID), DeployKey: git.DeployKey{Title: key.Title, Key: key.Key, Write: key.CanPush}}
}

func (h *host) AddDeployKey(ctx context.Context, repo *git.Repo, key git.DeployKey) error {
	var added *sdk.ProjectDeployKey
	answer, err := h.api.In(repo).Write(ctx, "add "+key.Name(), h.request(func(client *sdk.Client) (err error) {
		added, _, err = client.DeployKeys.AddDeployKey(int(repo.ID), &sdk.AddDeployKeyOptions{Title: &key.Title, Key: &key.Key, CanPush: &key.Write})
		return err
	}))
	if answer.Says("has already been taken") {
		return step.WithWayOut(err, "GitLab knows the key with a comment, or as a user's key: use another key")
	}
	if err != nil || strings.TrimSpace(added.Title) == key.Title {
		return err
	}
	// A key that another project has is shared with it, title and all. Under that title Pawl could never take it away again.
	shared := hostedKey(added)
	if err := h.RemoveDeployKey(ctx, repo, shared); err != nil {
		return err
	}
	return step.Refusal("Conflict", "GitLab knows the key of %s as %s, and a key has one title in all projects: use that title, or another key", key.Name(), shared.Name())
}

func (h *host) RemoveDeployKey(ctx context.Context, repo *git.Repo, key git.HostedKey) error {
	return h.api.In(repo).Remove(ctx, "remove "+key.Name(), h.request(func(client *sdk.Client) error {
		_, err := client.DeployKeys.DeleteDeployKey(int(repo.ID), int(key.ID))
		return err
	}))
}
