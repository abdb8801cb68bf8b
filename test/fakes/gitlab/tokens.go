package gitlab

import (
	"crypto/rand"
	"net/http"
	"slices"
	"time"

	"pawl.dev/pawl/test/fakes/forge"
)

const day = 24 * time.Hour

// TokenWorks reports whether a project access token with that value would be let in.
// One of a project that is marked for deletion can still clone.
func (s *Server) TokenWorks(value string) (works bool) {
	s.withToken(value, func(state *forge.State, _ *forge.Repo, token *forge.Token) {
		works = isActive(state, *token)
	})
	return works
}

// AgeToken brings the expiry of the token with that value closer, as if it had been issued so many days earlier.
func (s *Server) AgeToken(value string, days int) {
	s.withToken(value, func(_ *forge.State, _ *forge.Repo, token *forge.Token) {
		token.Created, token.Expires = token.Created.AddDate(0, 0, -days), token.Expires.AddDate(0, 0, -days)
	})
}

// DropTokenDescriptions makes the server one of those versions that have none.
func (s *Server) DropTokenDescriptions() { s.With(func(*forge.State) { s.noTokenDescriptions = true }) }

// LimitTokenLife sets the instance's maximum lifetime of access tokens.
func (s *Server) LimitTokenLife(days int) { s.With(func(*forge.State) { s.maxTokenDays = days }) }

// Demote takes the role that access tokens need from every user.
func (s *Server) Demote() { s.With(func(*forge.State) { s.belowMaintainer = true }) }

func (s *Server) withToken(value string, use func(*forge.State, *forge.Repo, *forge.Token)) {
	s.With(func(state *forge.State) {
		for _, repo := range state.Repos {
			for i := range repo.Tokens {
				if repo.Tokens[i].Value == value {
					use(state, repo, &repo.Tokens[i])
				}
			}
		}
	})
}

func isActive(state *forge.State, token forge.Token) bool {
	return !token.Revoked && state.Now().Before(token.Expires)
}

func (s *Server) showToken(c *forge.Call, token forge.Token) forge.Object {
	shown := forge.Object{
		"id":           token.ID,
		"name":         token.Name,
		"description":  orNull(token.Description),
		"scopes":       token.Scopes,
		"access_level": token.AccessLevel,
		"expires_at":   token.Expires.Format(time.DateOnly),
		"active":       isActive(c.State, token),
		"revoked":      token.Revoked,
	}
	if !token.Created.IsZero() {
		shown["created_at"] = token.Created
	}
	if s.noTokenDescriptions {
		delete(shown, "description")
	}
	return shown
}

func (s *Server) listTokens(c *forge.Call, repo *forge.Repo) {
	if s.belowMaintainer {
		c.Refuse(http.StatusUnauthorized, "401 Unauthorized")
		return
	}
	c.Reply(http.StatusOK,
		forge.Page(c, paging, repo.Tokens, func(token forge.Token) forge.Object { return s.showToken(c, token) }))
}

func (s *Server) createToken(c *forge.Call, repo *forge.Repo) {
	var body struct {
		Name, Description string
		Scopes            []string
		AccessLevel       int    `json:"access_level"`
		Expires           string `json:"expires_at"`
	}
	if !c.Decode(&body) {
		return
	}
	latest := c.Now().Truncate(day).AddDate(0, 0, s.maxTokenDays)
	switch expires, err := time.Parse(time.DateOnly, body.Expires); {
	case body.Name == "" || len(body.Scopes) == 0 || err != nil:
		c.Reply(http.StatusBadRequest, forge.Object{"error": "name, scopes or expires_at is missing or invalid"})
	case expires.After(latest):
		c.Refuse(http.StatusBadRequest,
			"400 Bad request - Expiration date must be before "+latest.Format(time.DateOnly))
	default:
		token := forge.Token{
			ID: c.NextID(), Name: body.Name, Description: body.Description, Value: "glpat-" + rand.Text(),
			Scopes: body.Scopes, AccessLevel: body.AccessLevel, Created: c.Now(), Expires: expires,
		}
		repo.Tokens = append(repo.Tokens, token)
		shown := s.showToken(c, token)
		shown["token"] = token.Value
		c.Reply(http.StatusCreated, shown)
	}
}

func revokeToken(c *forge.Call, repo *forge.Repo) {
	switch i := slices.IndexFunc(repo.Tokens, func(token forge.Token) bool { return token.ID == c.Number("id") }); {
	case i < 0:
		c.Refuse(http.StatusNotFound, "404 Could not find project access token")
	case repo.Tokens[i].Revoked:
		c.Refuse(http.StatusBadRequest, "400 Bad request - Token already revoked")
	default:
		repo.Tokens[i].Revoked = true
		c.Reply(http.StatusNoContent, nil)
	}
}
