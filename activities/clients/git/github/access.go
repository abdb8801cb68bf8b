package github

import (
	"cmp"
	"context"
	"encoding/base64"

	sdk "github.com/google/go-github/v57/github"
	"golang.org/x/crypto/nacl/box"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

func (h *host) DeployKeys(ctx context.Context, repo *git.Repo) ([]git.HostedKey, error) {
	s, err := h.in(ctx, repo)
	if err != nil {
		return nil, err
	}
	read := func(ctx context.Context, client *sdk.Client, page *sdk.ListOptions) ([]*sdk.Key, *sdk.Response, error) {
		return client.Repositories.ListKeys(ctx, repo.Path, repo.Name, page)
	}
	listed, err := list(ctx, s, "list the deploy keys", read)
	var keys []git.HostedKey
	for _, key := range listed {
		deployKey := git.DeployKey{Title: key.GetTitle(), Key: key.GetKey(), Write: !key.GetReadOnly()}
		keys = append(keys, git.HostedKey{ID: key.GetID(), DeployKey: deployKey})
	}
	return keys, err
}

func (h *host) AddDeployKey(ctx context.Context, repo *git.Repo, key git.DeployKey) error {
	answer, err := h.write(ctx, repo, "add "+key.Name(), func(ctx context.Context, client *sdk.Client) error {
		options := &sdk.Key{Title: &key.Title, Key: &key.Key, ReadOnly: new(!key.Write)}
		_, _, err := client.Repositories.CreateKey(ctx, repo.Path, repo.Name, options)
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

// variablesPerPage is all that GitHub allows for this list.
const variablesPerPage = 30

func (h *host) Variables(ctx context.Context, repo *git.Repo) ([]git.HostedVariable, error) {
	s, err := h.in(ctx, repo)
	if err != nil {
		return nil, err
	}
	readVariables := func(
		ctx context.Context, client *sdk.Client, page *sdk.ListOptions,
	) ([]*sdk.ActionsVariable, *sdk.Response, error) {
		page.PerPage = variablesPerPage
		listed, response, err := client.Actions.ListRepoVariables(ctx, repo.Path, repo.Name, page)
		return cmp.Or(listed, &sdk.ActionsVariables{}).Variables, response, err
	}
	plain, err := list(ctx, s, "list the variables", readVariables)
	if err != nil {
		return nil, err
	}
	readSecrets := func(ctx context.Context, c *sdk.Client, p *sdk.ListOptions) ([]*sdk.Secret, *sdk.Response, error) {
		listed, response, err := c.Actions.ListRepoSecrets(ctx, repo.Path, repo.Name, p)
		return cmp.Or(listed, &sdk.Secrets{}).Secrets, response, err
	}
	secrets, err := list(ctx, s, "list the secrets", readSecrets)
	var all []git.HostedVariable
	for _, v := range plain {
		all = append(all, git.HostedVariable{Variable: git.Variable{Name: v.Name, Value: v.Value}})
	}
	for _, v := range secrets {
		secret := git.Variable{Name: v.Name, Secret: true}
		all = append(all, git.HostedVariable{Variable: secret, Unreadable: true, Updated: v.UpdatedAt.Time})
	}
	return all, err
}

func (h *host) SetVariable(ctx context.Context, repo *git.Repo, v git.Variable, exists bool) error {
	if v.Secret {
		return h.setSecret(ctx, repo, v)
	}
	_, err := h.write(ctx, repo, "set "+v.String(), func(ctx context.Context, client *sdk.Client) error {
		set := client.Actions.CreateRepoVariable
		if exists {
			set = client.Actions.UpdateRepoVariable
		}
		_, err := set(ctx, repo.Path, repo.Name, &sdk.ActionsVariable{Name: v.Name, Value: v.Value})
		return err
	}, v.Value)
	return err
}

func (h *host) setSecret(ctx context.Context, repo *git.Repo, v git.Variable) error {
	key, err := h.sealingKey(ctx, repo)
	if err != nil {
		return err
	}
	sealed, err := box.SealAnonymous(nil, []byte(v.Value), &key.public, nil)
	if err != nil {
		return err
	}
	encoded := base64.StdEncoding.EncodeToString(sealed)
	secret := &sdk.EncryptedSecret{Name: v.Name, KeyID: key.id, EncryptedValue: encoded}
	_, err = h.write(ctx, repo, "set "+v.String(), func(ctx context.Context, client *sdk.Client) error {
		_, err := client.Actions.CreateOrUpdateRepoSecret(ctx, repo.Path, repo.Name, secret)
		return err
	}, v.Value)
	return err
}

// sealingKey is the public key with which a repo's secrets are sent.
type sealingKey struct {
	repo   int64
	id     string
	public [32]byte
}

func (h *host) sealingKey(ctx context.Context, repo *git.Repo) (sealingKey, error) {
	if h.lastKey.repo == repo.ID {
		return h.lastKey, nil
	}
	var key *sdk.PublicKey
	_, err := h.read(ctx, repo, "read the key for the secrets", func(ctx context.Context, c *sdk.Client) (err error) {
		key, _, err = c.Actions.GetRepoPublicKey(ctx, repo.Path, repo.Name)
		return err
	})
	if err != nil {
		return sealingKey{}, err
	}
	public, err := base64.StdEncoding.DecodeString(key.GetKey())
	if err != nil || len(public) != len(sealingKey{}.public) {
		return sealingKey{}, git.API{Credentials: h.credentials, Product: product}.Foreign()
	}
	h.lastKey = sealingKey{repo.ID, key.GetKeyID(), [32]byte(public)}
	return h.lastKey, nil
}

func (h *host) RemoveVariable(ctx context.Context, repo *git.Repo, v git.Variable) error {
	return h.remove(ctx, repo, "remove "+v.String(), func(ctx context.Context, client *sdk.Client) error {
		remove := client.Actions.DeleteRepoVariable
		if v.Secret {
			remove = client.Actions.DeleteRepoSecret
		}
		_, err := remove(ctx, repo.Path, repo.Name, v.Name)
		return err
	})
}
