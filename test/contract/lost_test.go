package contract

import (
	"net/http"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/faults"
)

// madeAgain deletes the repo on the host, and confirms that Pawl may make an empty one.
func (s *scene) madeAgain() *scene {
	s.Helper()
	s.remove(s.name)
	result, err := s.ensure()
	s.stalls("DataLost", err)
	require.Len(s, result.Held, 1)
	object.Confirm(&s.owner, result.Held)
	return s.created()
}

func TestADeletedRepoIsLostUntilANewOneIsConfirmed(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		old := s.created().repo(s.name).ID
		assert.NotEqual(s, old, s.madeAgain().repo(s.name).ID)
		s.converged(s.ensure)

		s.remove(s.name)
		s.writesNothing(func() { assert.Contains(s, s.stalls("DataLost", errorOf(s.ensure())), "pawl confirm") })
		result, err := s.archiving().retire()
		assert.Empty(s, s.changes(result, err))
		assert.Equal(s, []string{"DataLost"}, warnings(result))
	})
}

func TestAProjectThatIsRestoredBeforeItsPurgeIsPawlsAgain(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		repo, err := s.created().managed().Claimed(s.Context())
		require.NoError(s, err)
		require.NoError(s, s.managed().Host.Delete(s.Context(), repo))
		s.writesNothing(func() { s.stalls("DataLost", errorOf(s.ensure())) })
		s.gitlab.Restore(repo.ID)
		s.converged(s.ensure)
		assert.Equal(s, repo.ID, s.repo(s.name).ID, "its path was still free")
	})
}

func TestANewRepoThatGitHubDoesNotShowYetIsNotLost(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.fake.Advance(headStart)
		notFound := faults.Answer(http.StatusNotFound, `{"message": "Not Found"}`)
		s.created().proxy.Always(http.MethodGet, "/repositories/", notFound)
		assert.Contains(s, s.retries("GitHostUnavailable", errorOf(s.ensure())), "does not show the new repo")
		assert.Equal(s, step.ClassTransient, s.failure(s.retire()).Class)
	})
}

func TestTheContentsOfANewRepoWaitUntilGitHubServesThem(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.fake.Advance(headStart)
		s.github.DelayNewRepos(time.Minute)
		key := s.created().newKey("ci")
		syncs := []func() (step.Result, error){
			func() (step.Result, error) { return s.syncKeys(key) },
			func() (step.Result, error) { return s.syncFiles(git.File{Path: "a"}) },
			func() (step.Result, error) { return s.syncVariables(git.Variable{Name: "A", Value: "1"}) },
		}
		for _, sync := range syncs {
			assert.Contains(s, s.retries("GitHostUnavailable", errorOf(sync())), "is still setting up the new repo")
		}
		s.fake.Advance(time.Minute)
		for _, sync := range syncs {
			assert.Len(s, s.changes(sync()), 1)
		}

		s.proxy.Once(http.MethodDelete, "/keys", faults.Answer(http.StatusNotFound, `{"message": "Not Found"}`))
		s.retries("GitHostUnavailable", errorOf(s.syncKeys()))
		s.changes(s.syncKeys())
		assert.Empty(s, s.keys())
	})
}

func TestARefusalInARepoThatIsNoLongerNewStalls(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.github.DelayNewRepos(time.Hour)
		s.stalls("GitHostRefused", errorOf(s.created().syncKeys(s.newKey("ci"))))
	})
}

// signInAsOwner gives Pawl a user who is no administrator, with the scopes that the manual names.
// It returns the switch for that user's place among the organisation's owners.
func (s *scene) signInAsOwner() (setOwner func(bool)) {
	if s.fake != nil {
		return func(owner bool) { s.fake.SetMember(org, owner) }
	}
	const password = "only-for-this-test"
	g, user := s.person.(atGitea), s.name+"-user"
	g.got(g.api.AdminCreateUser(gitea.CreateUserOption{
		Username: user, Email: user + "@example.invalid", Password: password, MustChangePassword: new(false),
	}))
	own, err := gitea.NewClient(local.GiteaURL(), gitea.SetBasicAuth(user, password), gitea.SetGiteaVersion(""))
	require.NoError(s, err)
	token, _, err := own.CreateAccessToken(gitea.CreateAccessTokenOption{
		Name: "pawl", Scopes: []gitea.AccessTokenScope{"write:repository", "write:organization"},
	})
	require.NoError(s, err)
	s.secret["token"] = token.Token
	teams, _, err := g.api.ListOrgTeams(org, gitea.ListTeamsOptions{})
	require.NoError(s, err)
	setOwner = func(owner bool) {
		if owner {
			g.did(g.api.AddTeamMember(teams[0].ID, user))
		} else {
			g.did(g.api.RemoveTeamMember(teams[0].ID, user))
		}
	}
	setOwner(true)
	return setOwner
}

func TestATokenThatLostItsAccessCannotTellThatARepoIsGone(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		setOwner := s.signInAsOwner()
		s.created()
		setOwner(false)
		s.writesNothing(func() {
			assert.Contains(s, s.stalls("GitHostDenied", errorOf(s.retire())), "may still exist")
			s.stalls("GitHostDenied", errorOf(s.ensure()))
			s.stalls("GitHostDenied", errorOf(s.managed().RevokeAccess(s.Context())))
		})
		setOwner(true)
		s.converged(s.ensure)
		s.remove(s.name)
		s.stalls("DataLost", errorOf(s.ensure()))
		s.changes(s.retire())
	})
}

func TestAnAppThatIsKeptToSomeReposCannotTellThatOneIsGone(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.signInAsApp(org)
		s.created().madeAgain().github.DeselectRepos()
		s.stalls("GitHostDenied", errorOf(s.retire()))
	})
}

func TestARepoOfTheTokensOwnUserCanBeToldToBeGone(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.template.Path = forge.User
		repo, _, err := s.managed().Ensure(s.Context())
		require.NoError(s, err)
		require.NoError(s, s.managed().Host.Delete(s.Context(), repo))
		s.stalls("DataLost", errorOf(s.ensure()))
	})
}

func TestARepoThatSomeoneMadePublicIsMadePrivateAgain(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.template.CreationPolicy = v1alpha1.CreationPolicyAdopt
		s.created().publish(s.name)
		result, err := s.ensure()
		assert.Equal(s, []string{"updated repo (private again)"}, s.changes(result, err))
		assert.Equal(s, []string{"RepoWasPublic"}, warnings(result))
		assert.True(s, s.repo(s.name).Private)
		s.converged(s.ensure)
	})
}

func TestAnAdoptedPublicRepoStaysPublic(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.create(s.name)
		s.template.CreationPolicy = v1alpha1.CreationPolicyAdopt
		s.created().template.CreationPolicy = v1alpha1.CreationPolicyCreate
		s.converged(s.ensure)
		assert.False(s, s.repo(s.name).Private)
	})
}
