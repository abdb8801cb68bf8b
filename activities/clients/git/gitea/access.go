package gitea

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	sdk "code.gitea.io/sdk/gitea"

	"pawl.dev/pawl/activities/clients/git"
)

func (h *host) DeployKeys(ctx context.Context, repo *git.Repo) ([]git.HostedKey, error) {
	read := func(_ context.Context, c *sdk.Client, page int) ([]*sdk.DeployKey, *sdk.Response, error) {
		return c.ListDeployKeys(repo.Path, repo.Name, sdk.ListDeployKeysOptions{ListOptions: pageOf(page)})
	}
	listed, _, err := git.List(ctx, h.api.In(repo), "list the deploy keys", read)
	var keys []git.HostedKey
	for _, key := range listed {
		keys = append(keys, hostedKey(key))
	}
	return keys, err
}

func hostedKey(key *sdk.DeployKey) git.HostedKey {
	return git.HostedKey{ID: key.ID, DeployKey: git.DeployKey{Title: key.Title, Key: key.Key, Write: !key.ReadOnly}}
}

func (h *host) AddDeployKey(ctx context.Context, repo *git.Repo, key git.DeployKey) (git.HostedKey, error) {
	var added *sdk.DeployKey
	_, err := h.api.In(repo).Write(ctx, "add "+key.Name(), func(_ context.Context, c *sdk.Client) (err error) {
		options := sdk.CreateKeyOption{Title: key.Title, Key: key.Key, ReadOnly: !key.Write}
		added, _, err = c.CreateDeployKey(repo.Path, repo.Name, options)
		return err
	})
	if err != nil {
		return git.HostedKey{}, err
	}
	return hostedKey(added), nil
}

func (h *host) RemoveDeployKey(ctx context.Context, repo *git.Repo, key git.HostedKey) error {
	return h.api.In(repo).Remove(ctx, "remove "+key.Name(), func(_ context.Context, c *sdk.Client) error {
		_, err := c.DeleteDeployKey(repo.Path, repo.Name, key.ID)
		return err
	})
}

func (h *host) Variables(ctx context.Context, repo *git.Repo) ([]git.HostedVariable, error) {
	type listedVariable struct{ Name, Data, Description string }
	readVariables := func(ctx context.Context, _ *sdk.Client, page int) (items []listedVariable, _ any, err error) {
		query := fmt.Sprintf("?page=%d&limit=%d", page, pageSize)
		err = h.variableRequest(ctx, repo, http.MethodGet, query, nil, &items)
		return items, nil, err
	}
	plain, _, err := git.List(ctx, h.api.In(repo), "list the variables", readVariables)
	if err != nil {
		return nil, err
	}
	readSecrets := func(_ context.Context, c *sdk.Client, page int) ([]*sdk.Secret, *sdk.Response, error) {
		return c.ListRepoActionSecret(repo.Path, repo.Name, sdk.ListRepoActionSecretOption{ListOptions: pageOf(page)})
	}
	secrets, _, err := git.List(ctx, h.api.In(repo), "list the secrets", readSecrets)
	var all []git.HostedVariable
	for _, v := range plain {
		variable := git.Variable{Name: v.Name, Value: v.Data, Description: v.Description}
		all = append(all, git.HostedVariable{Variable: variable})
	}
	for _, v := range secrets {
		secret := git.Variable{Name: v.Name, Description: v.Description, Secret: true}
		all = append(all, git.HostedVariable{Variable: secret, Unreadable: true})
	}
	return all, err
}

func (h *host) SetVariable(ctx context.Context, repo *git.Repo, v git.Variable, exists bool) error {
	method := http.MethodPost
	if exists {
		method = http.MethodPut
	}
	request := func(ctx context.Context, _ *sdk.Client) error {
		body := map[string]string{"value": v.Value, "description": v.Description}
		return h.variableRequest(ctx, repo, method, "/"+url.PathEscape(v.Name), body, nil)
	}
	if v.Secret {
		request = func(_ context.Context, c *sdk.Client) error {
			options := sdk.CreateOrUpdateSecretOption{Data: v.Value, Description: v.Description}
			_, err := c.CreateRepoActionSecret(repo.Path, repo.Name, v.Name, options)
			return err
		}
	}
	_, err := h.api.In(repo).Write(ctx, "set "+v.String(), request, v.Value)
	return err
}

func (h *host) RemoveVariable(ctx context.Context, repo *git.Repo, v git.Variable) error {
	return h.api.In(repo).Remove(ctx, "remove "+v.String(), func(_ context.Context, c *sdk.Client) error {
		remove := c.DeleteRepoActionVariable
		if v.Secret {
			remove = c.DeleteRepoActionSecret
		}
		_, err := remove(repo.Path, repo.Name, url.PathEscape(v.Name))
		return err
	})
}

// variableRequest goes around the SDK, which neither sends nor reads the description of a repo's variable.
func (h *host) variableRequest(ctx context.Context, repo *git.Repo, method, suffix string, body, answer any) error {
	credentials := h.api.Credentials
	var encoded bytes.Buffer
	if body != nil {
		_ = json.NewEncoder(&encoded).Encode(body) // It holds only strings.
	}
	address := fmt.Sprintf("%s/api/v1/repos/%s/%s/actions/variables%s",
		credentials.Endpoint, url.PathEscape(repo.Path), url.PathEscape(repo.Name), suffix)
	request, err := http.NewRequestWithContext(ctx, method, address, &encoded)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "token "+credentials.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := credentials.HTTPClient().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return errors.New(response.Status)
	case answer == nil:
		return nil
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
