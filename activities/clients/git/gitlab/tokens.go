package gitlab

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

var _ git.TokenHost = (*host)(nil)

type accessToken struct {
	sdk.ProjectAccessToken
	// Description is null for a token without one, and absent on a GitLab that has none.
	Description json.RawMessage `json:"description"`
}

func (t accessToken) expires() time.Time {
	if t.ExpiresAt == nil {
		return time.Time{}
	}
	return time.Time(*t.ExpiresAt)
}

func tokensPath(repo *git.Repo) string { return fmt.Sprintf("projects/%d/access_tokens", repo.ID) }

func (h *host) AccessTokens(ctx context.Context, repo *git.Repo) ([]git.HostedToken, error) {
	listed, _, err := list(ctx, h, repo, "list the access tokens", func(client *sdk.Client, page sdk.ListOptions) (tokens []accessToken, err error) {
		err = direct(client, http.MethodGet, tokensPath(repo), page, &tokens)
		return tokens, err
	})
	var working []git.HostedToken
	for _, token := range listed {
		hosted := git.HostedToken{ID: int64(token.ID), Name: token.Name, Expires: token.expires()}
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
	answer, err := h.api.In(repo).Write(ctx, "create an access token", h.request(func(client *sdk.Client) error {
		return direct(client, http.MethodPost, tokensPath(repo), options, &issued)
	}))
	switch {
	case answer.Code == http.StatusBadRequest && answer.Says("permission"):
		return git.AccessToken{}, step.WithWayOut(err, "That takes a personal access token, and on GitLab.com a paid tier")
	case err != nil:
		return git.AccessToken{}, err
	case issued.ID == 0 || issued.Token == "":
		return git.AccessToken{}, h.api.Foreign()
	}
	return git.AccessToken{ID: int64(issued.ID), Value: issued.Token, Expires: issued.expires()}, nil
}

func (h *host) RevokeAccessToken(ctx context.Context, repo *git.Repo, id int64) error {
	answer, err := h.api.In(repo).Write(ctx, "revoke an access token", h.request(func(client *sdk.Client) error {
		_, err := client.ProjectAccessTokens.RevokeProjectAccessToken(int(repo.ID), int(id))
		return err
	}))
	if answer.Code == http.StatusNotFound || (answer.Code == http.StatusBadRequest && answer.Says("already revoked")) {
		return nil
	}
	return err
}
