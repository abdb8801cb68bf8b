package gitlab

import (
	"net/http"
	"slices"

	"pawl.dev/pawl/test/fakes/forge"
)

func showKey(key forge.Key) forge.Object {
	return forge.Object{"id": key.ID, "title": key.Title, "key": key.Key, "can_push": key.Write}
}

func listKeys(c *forge.Call, repo *forge.Repo) {
	c.Reply(http.StatusOK, forge.Page(c, paging, repo.Keys, showKey))
}

// addKey shares a key that another project has, under the title that it has there, if the comment matches too.
func addKey(c *forge.Call, repo *forge.Repo) {
	var body struct {
		Title, Key string
		Write      bool `json:"can_push"`
	}
	if !c.Decode(&body) {
		return
	}
	if forge.BareKey(body.Key) == "" {
		c.Refuse(http.StatusBadRequest, forge.Object{"deploy_key.key": []string{"is invalid"}})
		return
	}
	owner, key := c.KeyOwner(body.Key)
	if owner != nil && key.Key != body.Key {
		c.Refuse(http.StatusBadRequest,
			forge.Object{"deploy_key.fingerprint_sha256": []string{"has already been taken"}})
		return
	}
	if owner == nil {
		key = forge.Key{ID: c.NextID(), Title: body.Title, Key: body.Key}
	}
	if i := slices.IndexFunc(repo.Keys, func(other forge.Key) bool { return other.ID == key.ID }); i >= 0 {
		key = repo.Keys[i]
	} else {
		key.Write = body.Write
		repo.Keys = append(repo.Keys, key)
	}
	c.Reply(http.StatusCreated, showKey(key))
}

func deleteKey(c *forge.Call, repo *forge.Repo) {
	if repo.RemoveKey(c.Number("id")) {
		c.Reply(http.StatusNoContent, nil)
	} else {
		c.Refuse(http.StatusNotFound, "404 Deploy Key Not Found")
	}
}
