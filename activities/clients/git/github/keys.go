package github

import (
	"context"

	sdk "github.com/google/go-github/v57/github"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

func (h *host) DeployKeys(ctx context.Context, repo *git.Repo) ([]git.HostedKey, error) {
	s, err := h.in(ctx, repo)
	if err != nil {
		return nil, err
	}
	listed, err := list(ctx, s, "list the deploy keys", func(ctx context.Context, client *sdk.Client, page *sdk.ListOptions) ([]*sdk.Key, error) {
		keys, _, err := client.Repositories.ListKeys(ctx, repo.Path, repo.Name, page)
		return keys, err
	})
	var keys []git.HostedKey
	for _, key := range listed {
		keys = append(keys, git.HostedKey{ID: key.GetID(), DeployKey: git.DeployKey{Title: key.GetTitle(), Key: key.GetKey(), Write: !key.GetReadOnly()}})
	}
	return keys, err
}

func (h *host) AddDeployKey(ctx context.Context, repo *git.Repo, key git.DeployKey) error {
	answer, err := h.write(ctx, repo, "add "+key.Name(), func(ctx context.Context, client *sdk.Client) error {
		_, _, err := client.Repositories.CreateKey(ctx, repo.Path, repo.Name, &sdk.Key{Title: &key.Title, Key: &key.Key, ReadOnly: new(!key.Write)})
		return err
	})
	if answer.Says("already in use") {
		return step.WithWayOut(err, "On GitHub a key serves only one repo: use another key, or generatedDeployKeys")
	}
	return err
}

func (h *host) RemoveDeployKey(ctx context.Context, repo *git.Repo, key git.HostedKey) error {
	return h.remove(ctx, repo, "remove "+key.Name(), func(ctx context.Context, client *sdk.Client) error {
		_, err := client.Repositories.DeleteKey(ctx, repo.Path, repo.Name, key.ID)
		return err
	})
}
