package github

import (
	"context"
	"encoding/base64"

	sdk "github.com/google/go-github/v57/github"
	"golang.org/x/crypto/nacl/box"

	"pawl.dev/pawl/activities/clients/git"
)

// variablesPerPage is all that GitHub allows for this list.
const variablesPerPage = 30

func (h *host) Variables(ctx context.Context, repo *git.Repo) ([]git.HostedVariable, error) {
	s, err := h.in(ctx, repo)
	if err != nil {
		return nil, err
	}
	plain, err := list(ctx, s, "list the variables", func(ctx context.Context, client *sdk.Client, page *sdk.ListOptions) ([]*sdk.ActionsVariable, error) {
		page.PerPage = variablesPerPage
		listed, _, err := client.Actions.ListRepoVariables(ctx, repo.Path, repo.Name, page)
		if err != nil {
			return nil, err
		}
		return listed.Variables, nil
	})
	if err != nil {
		return nil, err
	}
	secrets, err := list(ctx, s, "list the secrets", func(ctx context.Context, client *sdk.Client, page *sdk.ListOptions) ([]*sdk.Secret, error) {
		listed, _, err := client.Actions.ListRepoSecrets(ctx, repo.Path, repo.Name, page)
		if err != nil {
			return nil, err
		}
		return listed.Secrets, nil
	})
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
	secret := &sdk.EncryptedSecret{Name: v.Name, KeyID: key.id, EncryptedValue: base64.StdEncoding.EncodeToString(sealed)}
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
	_, err := h.read(ctx, repo, "read the key for the secrets", func(ctx context.Context, client *sdk.Client) (err error) {
		key, _, err = client.Actions.GetRepoPublicKey(ctx, repo.Path, repo.Name)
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
