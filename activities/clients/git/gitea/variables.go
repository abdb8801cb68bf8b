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

func (h *host) Variables(ctx context.Context, repo *git.Repo) ([]git.HostedVariable, error) {
	type listedVariable struct{ Name, Data, Description string }
	plain, _, err := git.List(ctx, h.api.In(repo), "list the variables", func(ctx context.Context, page int) (items []listedVariable, err error) {
		err = h.variableRequest(ctx, repo, http.MethodGet, fmt.Sprintf("?page=%d&limit=%d", page, pageSize), nil, &items)
		return items, err
	})
	if err != nil {
		return nil, err
	}
	secrets, err := list(ctx, h, repo, "list the secrets", func(client *sdk.Client, page sdk.ListOptions) ([]*sdk.Secret, *sdk.Response, error) {
		return client.ListRepoActionSecret(repo.Path, repo.Name, sdk.ListRepoActionSecretOption{ListOptions: page})
	})
	var all []git.HostedVariable
	for _, v := range plain {
		all = append(all, git.HostedVariable{Variable: git.Variable{Name: v.Name, Value: v.Data, Description: v.Description}})
	}
	for _, v := range secrets {
		all = append(all, git.HostedVariable{Variable: git.Variable{Name: v.Name, Description: v.Description, Secret: true}, Unreadable: true})
	}
	return all, err
}

func (h *host) SetVariable(ctx context.Context, repo *git.Repo, v git.Variable, exists bool) error {
	method := http.MethodPost
	if exists {
		method = http.MethodPut
	}
	request := func(ctx context.Context) error {
		return h.variableRequest(ctx, repo, method, "/"+url.PathEscape(v.Name), map[string]string{"value": v.Value, "description": v.Description}, nil)
	}
	if v.Secret {
		request = h.request(func(client *sdk.Client) error {
			_, err := client.CreateRepoActionSecret(repo.Path, repo.Name, v.Name, sdk.CreateOrUpdateSecretOption{Data: v.Value, Description: v.Description})
			return err
		})
	}
	_, err := h.api.In(repo).Write(ctx, "set "+v.String(), request, v.Value)
	return err
}

func (h *host) RemoveVariable(ctx context.Context, repo *git.Repo, v git.Variable) error {
	return h.api.In(repo).Remove(ctx, "remove "+v.String(), h.request(func(client *sdk.Client) error {
		remove := client.DeleteRepoActionVariable
		if v.Secret {
			remove = client.DeleteRepoActionSecret
		}
		_, err := remove(repo.Path, repo.Name, url.PathEscape(v.Name))
		return err
	}))
}

// variableRequest goes around the SDK, which neither sends nor reads the description of a repo's variable.
func (h *host) variableRequest(ctx context.Context, repo *git.Repo, method, suffix string, body map[string]string, answer any) error {
	credentials := h.api.Credentials
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	address := fmt.Sprintf("%s/api/v1/repos/%s/%s/actions/variables%s", credentials.Endpoint, url.PathEscape(repo.Path), url.PathEscape(repo.Name), suffix)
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
