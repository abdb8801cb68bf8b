package github

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"

	sdk "github.com/google/go-github/v57/github"
	"golang.org/x/crypto/nacl/box"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

const keysForbidden = "its organisation or enterprise forbids deploy keys, as new ones do by default. Have an " +
	"owner allow deploy keys in the settings there, and replay"

// deployKey has a field that the library's type lacks.
type deployKey struct {
	sdk.Key
	// Enabled is nil on a GitHub Enterprise that has no policy for deploy keys.
	Enabled *bool `json:"enabled"`
}

func (k deployKey) hosted() git.HostedKey {
	key := git.HostedKey{ID: k.GetID()}
	key.DeployKey = git.DeployKey{Title: k.GetTitle(), Key: k.GetKey(), Write: !k.GetReadOnly()}
	if k.Enabled != nil && !*k.Enabled {
		key.Fault = keysForbidden
	}
	return key
}

func (h *host) DeployKeys(ctx context.Context, repo *git.Repo) ([]git.HostedKey, error) {
	read := func(ctx context.Context, c *sdk.Client, page int) (keys []deployKey, _ *sdk.Response, _ error) {
		path := fmt.Sprintf("repos/%s/keys?page=%d&per_page=%d", repo.Location, page, pageSize)
		request, err := c.NewRequest(http.MethodGet, path, nil)
		if err == nil {
			_, err = c.Do(ctx, request, &keys)
		}
		return keys, nil, err
	}
	listed, _, err := git.List(ctx, h.in(ctx, repo), "list the deploy keys", read)
	var keys []git.HostedKey
	for _, key := range listed {
		keys = append(keys, key.hosted())
	}
	return keys, err
}

func (h *host) AddDeployKey(ctx context.Context, repo *git.Repo, key git.DeployKey) (git.HostedKey, error) {
	var added *sdk.Key
	answer, err := h.in(ctx, repo).Write(ctx, "add "+key.Name(), func(ctx context.Context, c *sdk.Client) (err error) {
		options := &sdk.Key{Title: &key.Title, Key: &key.Key, ReadOnly: new(!key.Write)}
		added, _, err = c.Repositories.CreateKey(ctx, repo.Path, repo.Name, options)
		return err
	})
	switch {
	case answer.Says("already in use"):
		err = step.WithWayOut(err, "On GitHub a key serves only one repo: use another key, or generatedDeployKeys")
	case answer.Says("keys are disabled"):
		err = git.UnusableKey(repo, key, keysForbidden)
	}
	return git.HostedKey{ID: added.GetID(), DeployKey: key}, err
}

func (h *host) RemoveDeployKey(ctx context.Context, repo *git.Repo, key git.HostedKey) error {
	return h.in(ctx, repo).Remove(ctx, "remove "+key.Name(), func(ctx context.Context, c *sdk.Client) error {
		_, err := c.Repositories.DeleteKey(ctx, repo.Path, repo.Name, key.ID)
		return err
	})
}

func (h *host) Variables(ctx context.Context, repo *git.Repo) ([]git.HostedVariable, error) {
	s := h.in(ctx, repo)
	readVariables := func(ctx context.Context, c *sdk.Client, page int) ([]*sdk.ActionsVariable, *sdk.Response, error) {
		options := &sdk.ListOptions{Page: page, PerPage: 30} // GitHub allows no more for this list.
		listed, response, err := c.Actions.ListRepoVariables(ctx, repo.Path, repo.Name, options)
		return cmp.Or(listed, &sdk.ActionsVariables{}).Variables, response, err
	}
	plain, _, err := git.List(ctx, s, "list the variables", readVariables)
	if err != nil {
		return nil, err
	}
	readSecrets := func(ctx context.Context, c *sdk.Client, page int) ([]*sdk.Secret, *sdk.Response, error) {
		listed, response, err := c.Actions.ListRepoSecrets(ctx, repo.Path, repo.Name, pageOf(page))
		return cmp.Or(listed, &sdk.Secrets{}).Secrets, response, err
	}
	secrets, _, err := git.List(ctx, s, "list the secrets", readSecrets)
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
	_, err := h.in(ctx, repo).Write(ctx, "set "+v.String(), func(ctx context.Context, c *sdk.Client) error {
		set := c.Actions.CreateRepoVariable
		if exists {
			set = c.Actions.UpdateRepoVariable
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
	_, err = h.in(ctx, repo).Write(ctx, "set "+v.String(), func(ctx context.Context, c *sdk.Client) error {
		_, err := c.Actions.CreateOrUpdateRepoSecret(ctx, repo.Path, repo.Name, secret)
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
	readKey := func(ctx context.Context, c *sdk.Client) (err error) {
		key, _, err = c.Actions.GetRepoPublicKey(ctx, repo.Path, repo.Name)
		return err
	}
	if _, err := h.in(ctx, repo).Read(ctx, "read the key for the secrets", readKey); err != nil {
		return sealingKey{}, err
	}
	public, err := base64.StdEncoding.DecodeString(key.GetKey())
	if err != nil || len(public) != len(sealingKey{}.public) {
		return sealingKey{}, h.session("").Foreign()
	}
	h.lastKey = sealingKey{repo.ID, key.GetKeyID(), [32]byte(public)}
	return h.lastKey, nil
}

func (h *host) RemoveVariable(ctx context.Context, repo *git.Repo, v git.Variable) error {
	return h.in(ctx, repo).Remove(ctx, "remove "+v.String(), func(ctx context.Context, c *sdk.Client) error {
		remove := c.Actions.DeleteRepoVariable
		if v.Secret {
			remove = c.Actions.DeleteRepoSecret
		}
		_, err := remove(ctx, repo.Path, repo.Name, v.Name)
		return err
	})
}
