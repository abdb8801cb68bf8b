package gitlab

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

// everywhere is the scope of Pawl's variables. The same name in a narrower scope is another variable.
const everywhere = "*"

func (h *host) Variables(ctx context.Context, repo *git.Repo) ([]git.HostedVariable, error) {
	read := func(_ context.Context, c *sdk.Client, page int) ([]*sdk.ProjectVariable, *sdk.Response, error) {
		return c.ProjectVariables.ListVariables(int(repo.ID), new(sdk.ListProjectVariablesOptions(pageOf(page))))
	}
	listed, answer, err := git.List(ctx, h.api.In(repo), "list the variables", read)
	if answer.Code == http.StatusForbidden && step.IsPermanent(err) && h.lacksCI(ctx, repo) {
		return nil, step.Refusal("GitHostRefused", "CI/CD is switched off in repo %s, so GitLab closes its variables: "+
			"switch it on in the project's settings, and replay", repo.Location)
	}
	var variables []git.HostedVariable
	for _, v := range listed {
		if v.EnvironmentScope == everywhere {
			isFile := v.VariableType == sdk.FileVariableType
			variables = append(variables, git.HostedVariable{Unreadable: v.Hidden, File: isFile, Variable: git.Variable{
				Name: v.Key, Value: v.Value, Description: v.Description,
				Protected: v.Protected, Masked: v.Masked, Raw: v.Raw,
			}})
		}
	}
	return variables, err
}

func (h *host) lacksCI(ctx context.Context, repo *git.Repo) bool {
	var p project
	_, err := h.api.Read(ctx, "read the repo", func(ctx context.Context, c *sdk.Client) error {
		return direct(ctx, c, http.MethodGet, fmt.Sprint("projects/", repo.ID), nil, &p)
	})
	return err == nil && p.CIAccess == "disabled"
}

func (h *host) SetVariable(ctx context.Context, repo *git.Repo, v git.Variable, exists bool) error {
	answer, err := h.api.In(repo).Write(ctx, "set "+v.String(), func(_ context.Context, c *sdk.Client) (err error) {
		if exists {
			_, _, err = c.ProjectVariables.UpdateVariable(int(repo.ID), v.Name, &sdk.UpdateProjectVariableOptions{
				Value: &v.Value, Description: &v.Description, Protected: &v.Protected, Masked: &v.Masked, Raw: &v.Raw,
				VariableType: new(sdk.EnvVariableType), Filter: &sdk.VariableFilter{EnvironmentScope: everywhere},
			})
		} else {
			_, _, err = c.ProjectVariables.CreateVariable(int(repo.ID), &sdk.CreateProjectVariableOptions{
				Value: &v.Value, Description: &v.Description, Protected: &v.Protected, Masked: &v.Masked, Raw: &v.Raw,
				Key: &v.Name, EnvironmentScope: new(everywhere),
			})
		}
		return err
	}, v.Value)
	if v.Masked && answer.Code == http.StatusBadRequest && answer.Says("is invalid") {
		return step.WithWayOut(err, "A masked value needs at least 8 characters and no white space, and with "+
			"unusual characters gitlabOptions.raw")
	}
	return err
}

func (h *host) RemoveVariable(ctx context.Context, repo *git.Repo, v git.Variable) error {
	return h.api.In(repo).Remove(ctx, "remove "+v.String(), func(_ context.Context, c *sdk.Client) error {
		options := &sdk.RemoveProjectVariableOptions{Filter: &sdk.VariableFilter{EnvironmentScope: everywhere}}
		_, err := c.ProjectVariables.RemoveVariable(int(repo.ID), v.Name, options)
		return err
	})
}

var _ git.TokenHost = (*host)(nil)

type accessToken struct {
	sdk.ProjectAccessToken
	// Description is null for a token without one, and absent on a GitLab that has none.
	Description json.RawMessage `json:"description"`
}

func (t accessToken) expires() time.Time { return time.Time(*cmp.Or(t.ExpiresAt, &sdk.ISOTime{})) }

func (t accessToken) created() time.Time { return *cmp.Or(t.CreatedAt, &time.Time{}) }

// latestExpiry matches the refusal of a token that would outlive the instance's maximum.
var latestExpiry = regexp.MustCompile(`must be before \d{4}-\d\d-\d\d`)

func tokensPath(repo *git.Repo) string { return fmt.Sprintf("projects/%d/access_tokens", repo.ID) }

func (h *host) AccessTokens(ctx context.Context, repo *git.Repo) ([]git.HostedToken, error) {
	read := func(ctx context.Context, c *sdk.Client, page int) (tokens []accessToken, _ *sdk.Response, err error) {
		err = direct(ctx, c, http.MethodGet, tokensPath(repo), pageOf(page), &tokens)
		return tokens, nil, err
	}
	listed, answer, err := git.List(ctx, h.api.In(repo), "list the access tokens", read)
	if answer.Code == http.StatusUnauthorized {
		// The same token has just read the project, so it is valid.
		return nil, h.api.Denied("list the access tokens of repo "+repo.String(), "that takes the role Maintainer")
	}
	var working []git.HostedToken
	for _, token := range listed {
		hosted := git.HostedToken{ID: int64(token.ID), Name: token.Name}
		hosted.Created, hosted.Expires = token.created(), token.expires()
		var description string
		if json.Unmarshal(token.Description, &description) == nil {
			hosted.Description = &description
		}
		if token.Active && !token.Revoked {
			working = append(working, hosted)
		}
	}
	return working, err
}

func (h *host) IssueAccessToken(ctx context.Context, repo *git.Repo, order git.TokenOrder) (git.AccessToken, error) {
	options := map[string]any{
		"name": order.Name, "description": order.Mark, "expires_at": sdk.ISOTime(order.Expires),
		"scopes": []string{"write_repository"}, "access_level": sdk.MaintainerPermissions,
	}
	var issued accessToken
	answer, err := h.api.In(repo).Write(ctx, "create an access token", func(ctx context.Context, c *sdk.Client) error {
		return direct(ctx, c, http.MethodPost, tokensPath(repo), options, &issued)
	})
	latest, parseErr := time.Parse("must be before "+time.DateOnly, answer.Find(latestExpiry))
	switch {
	case parseErr == nil:
		return git.AccessToken{}, git.ExpiryTooLateError{Latest: latest, Refusal: err}
	case answer.Code == http.StatusBadRequest && answer.Says("permission"):
		return git.AccessToken{}, step.WithWayOut(err,
			"That takes a personal access token, and on GitLab.com a paid tier")
	case err != nil:
		return git.AccessToken{}, err
	case issued.ID == 0 || issued.Token == "":
		return git.AccessToken{}, h.api.Foreign()
	}
	return git.AccessToken{
		ID: int64(issued.ID), Value: issued.Token, Created: issued.created(), Expires: issued.expires(),
	}, nil
}

func (h *host) RevokeAccessToken(ctx context.Context, repo *git.Repo, id int64) error {
	revoke := func(_ context.Context, c *sdk.Client) error {
		_, err := c.ProjectAccessTokens.RevokeProjectAccessToken(int(repo.ID), int(id))
		return err
	}
	return remove(ctx, h.api.In(repo), "revoke an access token", "already revoked", revoke)
}
