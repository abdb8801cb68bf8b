package github

import (
	"net/http"

	"pawl.dev/pawl/test/fakes/forge"
)

// ForbidDeployKeys sets the policy of every organisation. It also disables the keys that exist.
func (s *Server) ForbidDeployKeys(forbidden bool) {
	s.With(func(*forge.State) { s.keysForbidden = forbidden })
}

func (s *Server) showKey(key forge.Key) forge.Object {
	return forge.Object{
		"id": key.ID, "title": key.Title, "key": key.Key, "read_only": !key.Write, "enabled": !s.keysForbidden,
	}
}

func (s *Server) listKeys(c *forge.Call, repo *forge.Repo) {
	c.Reply(http.StatusOK, forge.Page(c, paging, repo.Keys, s.showKey))
}

func (s *Server) addKey(c *forge.Call, repo *forge.Repo) {
	var body struct {
		Title, Key string
		ReadOnly   bool `json:"read_only"`
	}
	if !c.Decode(&body) {
		return
	}
	switch owner, _ := c.KeyOwner(body.Key); {
	case s.keysForbidden:
		invalid(c, "Validation Failed", "PublicKey", "", "Deploy keys are disabled for this repository")
	case forge.BareKey(body.Key) == "":
		invalid(c, "Validation Failed", "PublicKey", "key",
			"key is invalid. You must supply a key in OpenSSH public key format")
	case owner != nil:
		invalid(c, "Validation Failed", "PublicKey", "key", "key is already in use")
	default:
		key := forge.Key{ID: c.NextID(), Title: body.Title, Key: forge.BareKey(body.Key), Write: !body.ReadOnly}
		key.AddedWith = bearer(c)
		repo.Keys = append(repo.Keys, key)
		c.Reply(http.StatusCreated, s.showKey(key))
	}
}

func deleteKey(c *forge.Call, repo *forge.Repo) {
	if repo.RemoveKey(c.Number("key")) {
		c.Reply(http.StatusNoContent, nil)
	} else {
		notFound(c)
	}
}
