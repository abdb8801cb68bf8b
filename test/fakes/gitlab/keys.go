package gitlab

import (
	"net/http"
	"slices"

	"pawl.dev/pawl/test/fakes/forge"
)

func showKey(key forge.Key) forge.Object {
	shown := forge.Object{"id": key.ID, "title": key.Title, "key": key.Key, "can_push": key.Write, "expires_at": nil}
	if !key.Expires.IsZero() {
		shown["expires_at"] = key.Expires
	}
	return shown
}

// KeyWorks reports whether the project has a deploy key of that title which would be let in.
func (s *Server) KeyWorks(fullName, title string) (works bool) {
	s.With(func(state *forge.State) {
		key := state.At(fullName).Key(title)
		works = key != nil && !slices.Contains(s.blocked, key.AddedWith) &&
			(key.Expires.IsZero() || state.Now().Before(key.Expires))
	})
	return works
}

// holders returns the projects that have the public key.
func holders(c *forge.Call, key string) []*forge.Repo {
	same := func(other forge.Key) bool { return forge.BareKey(other.Key) == forge.BareKey(key) }
	lacksIt := func(repo *forge.Repo) bool { return !slices.ContainsFunc(repo.Keys, same) }
	return slices.DeleteFunc(slices.Clone(c.Repos), lacksIt)
}

func listKeys(c *forge.Call, repo *forge.Repo) {
	c.Reply(http.StatusOK, forge.Page(c, paging, repo.Keys, showKey))
}

// addKey shares a key that another project has, under the title that it has there, if the comment matches too
// and the user can reach one of those projects.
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
	reachable := slices.ContainsFunc(holders(c, body.Key), func(holder *forge.Repo) bool { return !c.Hides(holder) })
	if owner != nil && (key.Key != body.Key || !reachable) {
		c.Refuse(http.StatusBadRequest,
			forge.Object{"deploy_key.fingerprint_sha256": []string{"has already been taken"}})
		return
	}
	if owner == nil {
		key = forge.Key{ID: c.NextID(), Title: body.Title, Key: body.Key, AddedWith: tokenOf(c)}
	}
	if i := slices.IndexFunc(repo.Keys, func(other forge.Key) bool { return other.ID == key.ID }); i >= 0 {
		key = repo.Keys[i]
	} else {
		key.Write = body.Write
		repo.Keys = append(repo.Keys, key)
	}
	c.Reply(http.StatusCreated, showKey(key))
}

// updateKey leaves the title of a shared key as it is, without a word.
func updateKey(c *forge.Call, repo *forge.Repo) {
	i := slices.IndexFunc(repo.Keys, func(key forge.Key) bool { return key.ID == c.Number("id") })
	if i < 0 {
		c.Refuse(http.StatusNotFound, "404 Not found")
		return
	}
	key := &repo.Keys[i]
	body := struct {
		Title string
		Write bool `json:"can_push"`
	}{key.Title, key.Write}
	if !c.Decode(&body) {
		return
	}
	key.Write = body.Write
	if len(holders(c, key.Key)) == 1 {
		key.Title = body.Title
	}
	c.Reply(http.StatusOK, showKey(*key))
}

func deleteKey(c *forge.Call, repo *forge.Repo) {
	if repo.RemoveKey(c.Number("id")) {
		c.Reply(http.StatusNoContent, nil)
	} else {
		c.Refuse(http.StatusNotFound, "404 Deploy Key Not Found")
	}
}
