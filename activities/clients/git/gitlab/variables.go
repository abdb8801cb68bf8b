package gitlab

import (
	"context"
	"net/http"

	sdk "github.com/xanzy/go-gitlab"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

// everywhere is the scope of Pawl's variables. A namesake for some environment is another variable.
const everywhere = "*"

func (h *host) Variables(ctx context.Context, repo *git.Repo) ([]git.HostedVariable, error) {
	listed, _, err := list(ctx, h, repo, "list the variables", func(client *sdk.Client, page sdk.ListOptions) ([]*sdk.ProjectVariable, error) {
		variables, _, err := client.ProjectVariables.ListVariables(int(repo.ID), new(sdk.ListProjectVariablesOptions(page)))
		return variables, err
	})
	var variables []git.HostedVariable
	for _, v := range listed {
		if v.EnvironmentScope == everywhere {
			variables = append(variables, git.HostedVariable{Unreadable: v.Hidden, Variable: git.Variable{
				Name: v.Key, Value: v.Value, Description: v.Description, Protected: v.Protected, Masked: v.Masked, Raw: v.Raw,
			}})
		}
	}
	return variables, err
}

func (h *host) SetVariable(ctx context.Context, repo *git.Repo, v git.Variable, exists bool) error {
	answer, err := h.api.In(repo).Write(ctx, "set "+v.String(), h.request(func(client *sdk.Client) (err error) {
		if exists {
			_, _, err = client.ProjectVariables.UpdateVariable(int(repo.ID), v.Name, &sdk.UpdateProjectVariableOptions{
				Value: &v.Value, Description: &v.Description, Protected: &v.Protected, Masked: &v.Masked, Raw: &v.Raw,
				Filter: &sdk.VariableFilter{EnvironmentScope: everywhere},
			})
		} else {
			_, _, err = client.ProjectVariables.CreateVariable(int(repo.ID), &sdk.CreateProjectVariableOptions{
				Value: &v.Value, Description: &v.Description, Protected: &v.Protected, Masked: &v.Masked, Raw: &v.Raw,
				Key: &v.Name, EnvironmentScope: new(everywhere),
			})
		}
		return err
	}), v.Value)
	if v.Masked && answer.Code == http.StatusBadRequest && answer.Says("is invalid") {
		return step.WithWayOut(err, "A masked value needs at least 8 characters and no white space, and with unusual characters gitlabOptions.raw")
	}
	return err
}

func (h *host) RemoveVariable(ctx context.Context, repo *git.Repo, v git.Variable) error {
	return h.api.In(repo).Remove(ctx, "remove "+v.String(), h.request(func(client *sdk.Client) error {
		_, err := client.ProjectVariables.RemoveVariable(int(repo.ID), v.Name, &sdk.RemoveProjectVariableOptions{Filter: &sdk.VariableFilter{EnvironmentScope: everywhere}})
		return err
	}))
}
