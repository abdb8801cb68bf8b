package contract

import (
	"maps"
	"slices"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/fixture"
)

// reviewer is the part of person for branches and pull requests.
type reviewer interface {
	protect(name string)
	// branches returns all but the default branch.
	branches(name string) []string
	pushTo(name, branch, file, content string)
	// pulls returns the requests in any state, oldest first.
	pulls(name string) []forge.Pull
	openPull(name, branch string)
	// setPull merges, closes or reopens a request.
	setPull(name string, number int64, state string)
}

func (f atFake) pulls(name string) []forge.Pull { return f.repo(name).Pulls }
func (f atFake) branches(name string) []string {
	return slices.Sorted(maps.Keys(f.repo(name).Branches))
}

func (f atFake) protect(name string) {
	f.Edit(org+"/"+name, func(r *forge.Repo) { r.Rules.Protected = true })
}

func (f atFake) pushTo(name, branch, file, content string) {
	f.Edit(org+"/"+name, func(r *forge.Repo) {
		next := r.Branches[branch]
		next.SHA, next.Message, next.Files = forge.SHA(next.SHA, file), "Edit "+file, maps.Clone(next.Files)
		next.Files[file] = content
		r.SetBranch(branch, next)
	})
}

func (f atFake) openPull(name, branch string) {
	f.Edit(org+"/"+name, func(r *forge.Repo) { r.AddPull(branch, "Theirs", "") })
}

// setPull leaves a request open that does not merge, which the test then sees.
func (f atFake) setPull(name string, number int64, state string) {
	f.Edit(org+"/"+name, func(r *forge.Repo) {
		if state == forge.Merged {
			r.Merge(number)
		} else {
			r.Pull(number).State = state
		}
	})
}

func (g atGitea) in(name string) fixture.SharedRepo {
	return fixture.SharedRepo{T: g.t, API: g.api, Name: name}
}

func (g atGitea) protect(name string)                       { g.in(name).Protect() }
func (g atGitea) branches(name string) []string             { return g.in(name).Branches() }
func (g atGitea) pushTo(name, branch, file, content string) { g.in(name).Push(branch, file, content) }

func (g atGitea) pulls(name string) (pulls []forge.Pull) {
	for _, found := range g.in(name).Pulls() {
		pull := forge.Pull{
			Branch: found.Head.Name,
			Head:   found.Head.Sha,
			Title:  found.Title,
			Body:   found.Body,
			State:  string(found.State),
		}
		if found.HasMerged {
			pull.State = forge.Merged
		}
		pulls = append(pulls, pull)
	}
	return pulls
}

func (g atGitea) openPull(name, branch string) {
	g.got(
		g.api.CreatePullRequest(org, name, gitea.CreatePullRequestOption{Head: branch, Base: "main", Title: "Theirs"}),
	)
}

func (g atGitea) setPull(name string, number int64, state string) {
	if state != forge.Merged {
		g.in(name).SetState(number, gitea.StateType(state))
		return
	}
	// Gitea takes in a push a little later, and only then shows that commit as the request's.
	require.Eventually(g.t, func() bool {
		head, _, err := g.api.GetRepoRefs(org, name, "pull/")
		pull := g.pulls(name)[number-1]
		current := err == nil &&
			slices.ContainsFunc(head, func(ref *gitea.Reference) bool { return ref.Object.SHA == pull.Head })
		return current && g.in(name).TryMerge(number)
	}, 2*time.Minute, 200*time.Millisecond)
}
