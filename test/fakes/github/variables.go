package github

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/nacl/box"

	"pawl.dev/pawl/test/fakes/forge"
)

const (
	sealingKeyID = "568250167242549743"
	maxSecrets   = 100
	maxValue     = 48 << 10
)

var variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

func ofKind(repo *forge.Repo, secret bool) []forge.Variable {
	return slices.DeleteFunc(slices.Clone(repo.Variables), func(v forge.Variable) bool { return v.Secret != secret })
}

func indexOf(repo *forge.Repo, name string, secret bool) int {
	return slices.IndexFunc(repo.Variables,
		func(v forge.Variable) bool { return v.Secret == secret && strings.EqualFold(v.Name, name) })
}

func listVariables(c *forge.Call, repo *forge.Repo) {
	all := ofKind(repo, false)
	page := forge.Page(c, forge.Paging{Default: 10, Max: 30}, all,
		func(v forge.Variable) forge.Object { return forge.Object{"name": v.Name, "value": v.Value} })
	c.Reply(http.StatusOK, forge.Object{"total_count": len(all), "variables": page})
}

func listSecrets(c *forge.Call, repo *forge.Repo) {
	all := ofKind(repo, true)
	page := forge.Page(c, paging, all, func(v forge.Variable) forge.Object {
		return forge.Object{"name": v.Name, "updated_at": v.Updated.Format(time.RFC3339)}
	})
	c.Reply(http.StatusOK, forge.Object{"total_count": len(all), "secrets": page})
}

func createVariable(c *forge.Call, repo *forge.Repo) {
	var body struct{ Name, Value string }
	switch {
	case !c.Decode(&body):
	case indexOf(repo, body.Name, false) >= 0:
		c.Refuse(http.StatusConflict, "Already exists - Variable already exists")
	default:
		store(c, repo, forge.Variable{Name: body.Name, Value: body.Value})
	}
}

func updateVariable(c *forge.Call, repo *forge.Repo) {
	var body struct{ Value string }
	switch name := c.Request.PathValue("name"); {
	case !c.Decode(&body):
	case indexOf(repo, name, false) < 0:
		notFound(c)
	default:
		store(c, repo, forge.Variable{Name: name, Value: body.Value})
	}
}

func (s *Server) getSealingKey(c *forge.Call, _ *forge.Repo) {
	c.Reply(http.StatusOK,
		forge.Object{"key_id": sealingKeyID, "key": base64.StdEncoding.EncodeToString(s.sealPublic[:])})
}

func (s *Server) putSecret(c *forge.Call, repo *forge.Repo) {
	var body struct {
		KeyID  string `json:"key_id"`
		Sealed []byte `json:"encrypted_value"`
	}
	if !c.Decode(&body) {
		return
	}
	value, opened := box.OpenAnonymous(nil, body.Sealed, s.sealPublic, s.sealPrivate)
	if !opened || body.KeyID != sealingKeyID {
		c.Refuse(http.StatusUnprocessableEntity,
			"Bad request - the secret is not encrypted with the repository's public key")
		return
	}
	store(c, repo,
		forge.Variable{Name: c.Request.PathValue("name"), Value: string(value), Secret: true, Updated: c.Now()})
}

func store(c *forge.Call, repo *forge.Repo, v forge.Variable) {
	v.Name = strings.ToUpper(v.Name)
	switch i := indexOf(repo, v.Name, v.Secret); {
	case !variableName.MatchString(v.Name) || strings.HasPrefix(v.Name, "GITHUB_"):
		c.Refuse(
			http.StatusUnprocessableEntity,
			"Names can only contain alphanumeric characters or underscores, and must not start with a number or GITHUB_.",
		)
	case v.Value == "" && !v.Secret:
		c.Refuse(http.StatusUnprocessableEntity, "Variable value cannot be empty.")
	case len(v.Value) > maxValue:
		c.Refuse(http.StatusUnprocessableEntity, "Value is too large.")
	case i >= 0:
		repo.Variables[i] = v
		c.Reply(http.StatusNoContent, nil)
	case v.Secret && len(ofKind(repo, true)) >= maxSecrets:
		c.Refuse(http.StatusBadRequest, "The maximum number of secrets has been reached.")
	default:
		repo.Variables = append(repo.Variables, v)
		c.Reply(http.StatusCreated, forge.Object{})
	}
}

func deleteVariable(secret bool) func(*forge.Call, *forge.Repo) {
	return func(c *forge.Call, repo *forge.Repo) {
		i := indexOf(repo, c.Request.PathValue("name"), secret)
		if i < 0 {
			notFound(c)
			return
		}
		repo.Variables = slices.Delete(repo.Variables, i, i+1)
		c.Reply(http.StatusNoContent, nil)
	}
}
