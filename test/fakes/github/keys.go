package github

import (
	"net/http"

	"pawl.dev/pawl/test/fakes/forge"
)

func showKey(key forge.Key) forge.Object {
	return forge.Object{"id": key.ID, "title": key.Title, "key": key.Key, "read_only": !key.Write, "verified": true}
}

func listKeys(c *forge.Call, repo *forge.Repo) {
	c.Reply(http.StatusOK, forge.Page(c, paging, repo.Keys, showKey))
}

func addKey(c *forge.Call, repo *forge.Repo) {
	var body struct {
		Title, Key string
		ReadOnly   bool `json:"read_only"`
	}
	if !c.Decode(&body) {
		return
	}
	switch owner, _ := c.KeyOwner(body.Key); {
	case forge.BareKey(body.Key) == "":
		invalid(c, "Validation Failed", "PublicKey", "key",
			"key is invalid. You must supply a key in OpenSSH public key format")
	case owner != nil:
		invalid(c, "Validation Failed", "PublicKey", "key", "key is already in use")
	default:
		key := forge.Key{ID: c.NextID(), Title: body.Title, Key: forge.BareKey(body.Key), Write: !body.ReadOnly}
		repo.Keys = append(repo.Keys, key)
		c.Reply(http.StatusCreated, showKey(key))
	}
}

func deleteKey(c *forge.Call, repo *forge.Repo) {
	if repo.RemoveKey(c.Number("key")) {
		c.Reply(http.StatusNoContent, nil)
	} else {
		notFound(c)
	}
}
