package gitea

import (
	"context"

	sdk "code.gitea.io/sdk/gitea"

	"pawl.dev/pawl/activities/clients/git"
)

func (h *host) DeployKeys(ctx context.Context, repo *git.Repo) ([]git.HostedKey, error) {
	listed, err := list(ctx, h, repo, "list the deploy keys", func(client *sdk.Client, page sdk.ListOptions) ([]*sdk.DeployKey, *sdk.Response, error) {
		return client.ListDeployKeys(repo.Path, repo.Name, sdk.ListDeployKeysOptions{ListOptions: page})
	})
	var keys []git.HostedKey
	for _, key := range listed {
		keys = append(keys, git.HostedKey{ID: key.ID, DeployKey: git.DeployKey{Title: key.Title, Key: key.Key, Write: !key.ReadOnly}})
	}
	return keys, err
}

func (h *host) AddDeployKey(ctx context.Context, repo *git.Repo, key git.DeployKey) error {
	_, err := h.api.In(repo).Write(ctx, "add "+key.Name(), h.request(func(client *sdk.Client) error {
		_, _, err := client.CreateDeployKey(repo.Path, repo.Name, sdk.CreateKeyOption{Title: key.Title, Key: key.Key, ReadOnly: !key.Write})
		return err
	}))
	return err
}

func (h *host) RemoveDeployKey(ctx context.Context, repo *git.Repo, key git.HostedKey) error {
	return h.api.In(repo).Remove(ctx, "remove "+key.Name(), h.request(func(client *sdk.Client) error {
		_, err := client.DeleteDeployKey(repo.Path, repo.Name, key.ID)
		return err
	}))
}
