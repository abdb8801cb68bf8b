package contract

import (
	"encoding/base64"
	"net/http"
	"slices"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/test/fakes/forge"
)

// person looks at a repo in the organisation and tampers with it, with none of the code under test.
type person interface {
	// repo returns its settings, keys, variables and commits, or nil. Gitea does not show the values of secrets.
	repo(name string) *forge.Repo
	files(name string) map[string]string
	create(name string)
	rename(name, newName string)
	transfer(name, newOwner string)
	publish(name string)
	archive(name string)
	remove(name string)
	addKey(name, title, key string)
	removeKey(name, title string)
	addVariable(name, variable, value string)
	// setSecret creates or overwrites an Actions secret, or on GitLab a variable.
	setSecret(name, secret, value string)
	removeVariable(name, variable string)
	push(name, file, content string)
	reviewer
}

type atFake struct {
	*forge.Server
	hasSecrets bool
}

func (f atFake) repo(name string) *forge.Repo        { return f.Repo(org + "/" + name) }
func (f atFake) files(name string) map[string]string { return f.repo(name).Files }
func (f atFake) create(name string)                  { f.AddRepo(org + "/" + name) }
func (f atFake) rename(name, newName string)         { f.Rename(org+"/"+name, org+"/"+newName) }
func (f atFake) remove(name string)                  { f.Remove(org + "/" + name) }
func (f atFake) push(name, file, content string)     { f.Push(org+"/"+name, file, content) }

func (f atFake) transfer(name, newOwner string) {
	f.AddOwner(newOwner)
	f.Rename(org+"/"+name, newOwner+"/"+name)
}

func (f atFake) publish(name string) {
	f.Edit(org+"/"+name, func(r *forge.Repo) { r.Private = false })
}

func (f atFake) setSecret(name, secret, value string) {
	f.removeVariable(name, secret)
	set := forge.Variable{Name: secret, Value: value, Secret: f.hasSecrets, Updated: f.Now()}
	f.Edit(org+"/"+name, func(r *forge.Repo) { r.Variables = append(r.Variables, set) })
}

func (f atFake) archive(name string) {
	f.Edit(org+"/"+name, func(r *forge.Repo) { r.Archived = true })
}

func (f atFake) addKey(name, title, key string) {
	f.Edit(org+"/"+name, func(r *forge.Repo) { r.Keys = append(r.Keys, forge.Key{Title: title, Key: key}) })
}

func (f atFake) removeKey(name, title string) {
	f.Edit(org+"/"+name, func(r *forge.Repo) { r.RemoveKey(r.Key(title).ID) })
}

func (f atFake) addVariable(name, variable, value string) {
	f.Edit(org+"/"+name,
		func(r *forge.Repo) { r.Variables = append(r.Variables, forge.Variable{Name: variable, Value: value}) })
}

func (f atFake) removeVariable(name, variable string) {
	f.Edit(org+"/"+name, func(r *forge.Repo) {
		r.Variables = slices.DeleteFunc(r.Variables, func(v forge.Variable) bool { return v.Name == variable })
	})
}

type atGitea struct {
	t   *testing.T
	api *gitea.Client
}

func (g atGitea) did(_ *gitea.Response, err error) {
	g.t.Helper()
	require.NoError(g.t, err)
}

func (g atGitea) got(_ any, response *gitea.Response, err error) {
	g.t.Helper()
	g.did(response, err)
}

func allPages[T any](t *testing.T, read func(gitea.ListOptions) ([]T, *gitea.Response, error)) (all []T) {
	t.Helper()
	for page := 1; ; page++ {
		items, response, err := read(gitea.ListOptions{Page: page, PageSize: 50})
		if response != nil && response.StatusCode == http.StatusConflict {
			return nil // An empty repo has no commits.
		}
		require.NoError(t, err)
		all = append(all, items...)
		if len(items) < 50 {
			return all
		}
	}
}

func (g atGitea) repo(name string) *forge.Repo {
	found, response, err := g.api.GetRepo(org, name)
	if response != nil && response.StatusCode == http.StatusNotFound {
		return nil
	}
	require.NoError(g.t, err)
	if found.Name != name {
		return nil
	}
	repo := &forge.Repo{
		ID:          found.ID,
		Path:        org,
		Name:        name,
		Description: found.Description,
		Private:     found.Private,
		Archived:    found.Archived,
	}
	for _, key := range allPages(g.t, func(page gitea.ListOptions) ([]*gitea.DeployKey, *gitea.Response, error) {
		return g.api.ListDeployKeys(org, name, gitea.ListDeployKeysOptions{ListOptions: page})
	}) {
		repo.Keys = append(repo.Keys, forge.Key{ID: key.ID, Title: key.Title, Key: key.Key, Write: !key.ReadOnly})
	}
	for _, v := range allPages(g.t, func(page gitea.ListOptions) ([]*gitea.RepoActionVariable, *gitea.Response, error) {
		return g.api.ListRepoActionVariable(org, name, gitea.ListRepoActionVariableOption{ListOptions: page})
	}) {
		repo.Variables = append(repo.Variables, forge.Variable{Name: v.Name, Value: v.Value})
	}
	for _, v := range allPages(g.t, func(page gitea.ListOptions) ([]*gitea.Secret, *gitea.Response, error) {
		return g.api.ListRepoActionSecret(org, name, gitea.ListRepoActionSecretOption{ListOptions: page})
	}) {
		repo.Variables = append(repo.Variables, forge.Variable{Name: v.Name, Description: v.Description, Secret: true})
	}
	for _, commit := range slices.Backward(allPages(g.t, func(page gitea.ListOptions) ([]*gitea.Commit, *gitea.Response, error) {
		return g.api.ListRepoCommits(org, name, gitea.ListCommitOptions{ListOptions: page})
	})) {
		author := commit.RepoCommit.Author
		repo.Commits = append(repo.Commits,
			forge.Commit{Author: author.Name + " <" + author.Email + ">", Message: commit.RepoCommit.Message})
	}
	return repo
}

func (g atGitea) files(name string) map[string]string {
	tree, _, err := g.api.GetTrees(org, name, gitea.ListTreeOptions{Ref: "main", Recursive: true})
	require.NoError(g.t, err)
	files, blobs := map[string]string{}, map[string]string{}
	for _, entry := range tree.Entries {
		if entry.Type != "blob" {
			continue
		}
		if _, known := blobs[entry.SHA]; !known {
			blob, _, err := g.api.GetBlob(org, name, entry.SHA)
			require.NoError(g.t, err)
			content, err := base64.StdEncoding.DecodeString(blob.Content)
			require.NoError(g.t, err)
			blobs[entry.SHA] = string(content)
		}
		files[entry.Path] = blobs[entry.SHA]
	}
	return files
}

func (g atGitea) create(name string) {
	g.got(g.api.CreateOrgRepo(org, gitea.CreateRepoOption{Name: name}))
}

func (g atGitea) rename(name, newName string) {
	g.got(g.api.EditRepo(org, name, gitea.EditRepoOption{Name: &newName}))
}

func (g atGitea) transfer(name, newOwner string) {
	g.got(g.api.CreateOrg(gitea.CreateOrgOption{Name: newOwner}))
	g.got(g.api.TransferRepo(org, name, gitea.TransferRepoOption{NewOwner: newOwner}))
}

func (g atGitea) publish(name string) {
	g.got(g.api.EditRepo(org, name, gitea.EditRepoOption{Private: new(false)}))
}

func (g atGitea) setSecret(name, secret, value string) {
	g.did(g.api.CreateRepoActionSecret(org, name, secret, gitea.CreateOrUpdateSecretOption{Data: value}))
}

func (g atGitea) archive(name string) {
	g.got(g.api.EditRepo(org, name, gitea.EditRepoOption{Archived: new(true)}))
}

func (g atGitea) remove(name string) { g.did(g.api.DeleteRepo(org, name)) }

func (g atGitea) addKey(name, title, key string) {
	g.got(g.api.CreateDeployKey(org, name, gitea.CreateKeyOption{Title: title, Key: key, ReadOnly: true}))
}

func (g atGitea) removeKey(name, title string) {
	g.did(g.api.DeleteDeployKey(org, name, g.repo(name).Key(title).ID))
}

func (g atGitea) addVariable(name, variable, value string) {
	g.did(g.api.CreateRepoActionVariable(org, name, variable, value))
}

func (g atGitea) removeVariable(name, variable string) {
	if g.repo(name).Variable(variable).Secret {
		g.did(g.api.DeleteRepoActionSecret(org, name, variable))
	} else {
		g.did(g.api.DeleteRepoActionVariable(org, name, variable))
	}
}

func (g atGitea) push(name, file, content string) {
	g.pushTo(name, "", file, content)
}
