package contract

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/faults"
)

func TestARepoIsCreatedDescribedArchivedAndDeleted(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.template.DisplayName = "It's \"prod\"\n../../admin?x=1#y %2F"
		assert.Equal(s, []string{"created repo"}, s.changes(s.ensure()))
		repo := s.repo(s.name)
		assert.True(s, repo.Private)
		assert.Equal(s, `It's "prod" ../../admin?x=1#y %2F`, repo.Description)
		s.converged(s.ensure)

		s.template.DeletionPolicy = v1alpha1.DeletionPolicyArchive
		assert.Equal(s, []string{"updated repo (archived)"}, s.changes(s.retire()))
		assert.True(s, s.repo(s.name).Archived)
		s.converged(s.retire)

		s.template.DeletionPolicy = v1alpha1.DeletionPolicyDelete
		assert.Equal(s, []string{"deleted repo"}, s.changes(s.retire()))
		assert.Nil(s, s.repo(s.name))
		s.converged(s.retire)
	})
}

func TestAnExistingRepoIsLeftAloneUnlessItIsAdopted(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		theirs := s.newKey("theirs")
		s.create(s.name)
		s.addKey(s.name, theirs.Title, theirs.Key)
		s.archive(s.name)
		s.writesNothing(func() {
			assert.Contains(s, s.stalls("Conflict", errorOf(s.ensure())), "is not ours")
			claimed, err := s.managed().Claimed(s.Context())
			require.NoError(s, err)
			assert.Nil(s, claimed)
			assert.Empty(s, s.changes(s.retire()))
		})

		s.template.CreationPolicy = v1alpha1.CreationPolicyAdopt
		assert.Equal(s, []string{"updated repo (adopted)"}, s.changes(s.ensure()))
		ours := s.newKey("ours")
		s.changes(s.syncKeys(ours))
		assert.False(s, s.repo(s.name).Archived)
		assert.ElementsMatch(s, []git.DeployKey{theirs, ours}, s.keys())
	})
}

func TestARetryKnowsTheRepoWhoseCreationGotNoReply(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.proxy.Once(http.MethodPost, "", faults.LoseReply)
		assert.Equal(s, step.ClassTransient, s.failure(s.ensure()).Class)
		made := s.repo(s.name).ID
		assert.Equal(s, []string{"created repo"}, s.changes(s.ensure()))
		repo := s.repo(s.name)
		assert.Equal(s, made, repo.ID)
		assert.Empty(s, repo.Description)
	})
}

func TestARepoThatSomeoneElseCreatesAtTheSameMomentIsNotTaken(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.proxy.Once(http.MethodPost, "", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
			s.create(s.name)
			forward(w)
		})
		failure := s.failure(s.ensure())
		assert.Equal(s, []any{step.ClassTransient, "Conflict"}, []any{failure.Class, failure.Reason})
		s.stalls("Conflict", errorOf(s.ensure()))
	})
}

func TestARenamedRepoIsFollowedAndNotMadeAgain(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		first, second := s.created().newKey("first"), s.newKey("second")
		s.changes(s.syncKeys(first))
		stale, err := s.managed().Claimed(s.Context())
		require.NoError(s, err)
		old := s.name
		s.name += "-renamed"
		s.rename(old, s.name)

		s.converged(s.ensure)
		s.changes(s.syncKeys(second))
		assert.Equal(s, []git.DeployKey{second}, s.keys())
		found, err := s.managed().Host.Find(s.Context(), stale.Location)
		require.NoError(s, err)
		assert.Nil(s, found, "the old location is free")
		if s.host != onGitLab { // GitLab is called by the repo's id.
			assert.Equal(s, "ConcurrentChange",
				s.failure(s.managed().SyncDeployKeys(s.Context(), stale, &s.keyLedger, nil)).Reason)
		}

		s.changes(s.retire())
		assert.Nil(s, s.repo(s.name))
	})
}

func TestADeletionEndsPromptlyAndFreesTheNameEvenIfItsReplyIsLost(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		repo, err := s.created().managed().Claimed(s.Context())
		require.NoError(s, err)
		s.proxy.Once(http.MethodDelete, "", faults.LoseReply)
		assert.Equal(s, step.ClassTransient, s.failure(s.retire()).Class)
		result, err := s.retire()
		require.NoError(s, err)
		assert.Nil(s, result.Waiting)
		require.NoError(s, s.managed().Host.Delete(s.Context(), repo), "a second deletion")

		s.becomeNamesake()
		assert.Equal(s, []string{"created repo"}, s.changes(s.ensure()))
		assert.NotEqual(s, repo.ID, s.repo(s.name).ID)
		if s.host == onGitLab {
			all := s.fake.Repos()
			require.Len(s, all, 2, "nothing is purged")
			assert.True(s, all[0].MarkedForDeletion)
		}
	})
}

func TestGitHubsLimitOnNewReposIsWaitedOut(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.github.LimitCreations(true)
		result, err := s.ensure()
		assert.Contains(s, s.retries("GitHostRateLimited", err), "how many repos")
		assert.GreaterOrEqual(s, s.failure(result, err).RetryAfter, time.Minute)
		assert.Equal(s, "{}", s.claim.saved, "no intent is left")
		s.github.LimitCreations(false)
		assert.Equal(s, []string{"created repo"}, s.changes(s.ensure()))
	})
}

func TestANamesakeThatGitLabIsPurgingIsWaitedOut(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		s.gitlab.SetPurging(org + "/" + s.name)
		s.retries("StillDeleting", errorOf(s.ensure()))
		s.gitlab.SetPurging()
		assert.Equal(s, []string{"created repo"}, s.changes(s.ensure()))
	})
}

func TestARepoUnderTheTokensOwnUser(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.template.Path = forge.User
		repo, _, err := s.managed().Ensure(s.Context())
		require.NoError(s, err)
		assert.Equal(s, git.Location{Path: forge.User, Name: s.name}, repo.Location)
		s.converged(s.ensure)
	})
}

func TestOnlyGitLabHasSubgroups(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.template.Path = org + "/eu.west/prod"
		if s.host != onGitLab {
			assert.Regexp(s, "Git(ea|Hub) has no nested groups: the repo's path",
				s.stalls("Unsupported", errorOf(s.ensure())))
			return
		}
		s.fake.AddOwner(s.template.Path)
		repo, _, err := s.managed().Ensure(s.Context())
		require.NoError(s, err)
		assert.Equal(s, "ssh://git@gitlab.invalid/catalogs/eu.west/prod/"+s.name+".git",
			s.managed().Credentials.CloneURL(repo))
		assert.Equal(s, "GET /api/v4/projects/catalogs%2Feu%2Ewest%2Fprod%2F"+s.name, s.fake.Requests()[0])
	})
}

func TestALocationThatCannotWorkIsNamed(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		for _, location := range []git.Location{
			{Path: "../admin", Name: "x"}, {Path: org, Name: "../x"}, {Path: org, Name: ".."}, {Path: org, Name: "a?b"}, {Path: org, Name: "a b"},
			{Path: org, Name: "a\n"}, {Path: org + "/", Name: "x"}, {Path: org, Name: "a%2Fb"}, {Path: org, Name: "a/b"}, {Path: org}, {Name: "x"},
		} {
			s.template.Path, s.template.RepoName = location.Path, location.Name
			assert.Contains(s, s.stalls("InvalidSpec", errorOf(s.ensure())), "do not name a repo")
		}
		assert.Empty(s, s.proxy.Requests())

		s.template.Path, s.template.RepoName = "absent", "x"
		assert.Regexp(s, `has no (organisation|group) "absent".*correct the repo's path`,
			s.stalls("GitHostRefused", errorOf(s.ensure())))
		s.template.Path, s.template.RepoName = org, map[string]string{onGitea: "x.wiki", onGitHub: "x.wiki", onGitLab: "x.atom"}[s.host]
		assert.Contains(s, s.stalls("InvalidSpec", errorOf(s.ensure())), "Choose another repoName")
		assert.Equal(s, "{}", s.claim.saved, "no intent is left")
	})
}

func TestAnArchivedRepoIsNamedAsTheCause(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created().archive(s.name)
		assert.Contains(s, s.stalls("RepoArchived", errorOf(s.syncFiles(git.File{Path: "a"}))), "is archived")
		if s.host != onGitea { // Gitea takes variables in an archive.
			s.stalls("RepoArchived", errorOf(s.syncVariables(git.Variable{Name: "A", Value: "1"})))
		}
	})
}

func TestADryRunReportsWhatARunThenDoes(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		keys := []git.DeployKey{s.newKey("stays"), s.newKey("goes")}
		variables := []git.Variable{{Name: "STAYS", Value: "1"}, {Name: "GOES", Value: "a-long-secret", Masked: true}}
		files := []git.File{{Path: "a"}, {Path: "b"}, {Path: "never", Delete: true}}
		pass := func() (changes []string) {
			changes = append(changes, s.changes(s.ensure())...)
			changes = append(changes, s.changes(s.syncKeys(keys...))...)
			changes = append(changes, s.changes(s.syncVariables(variables...))...)
			return append(changes, s.changes(s.syncFiles(files...))...)
		}
		check := func(count int) {
			var planned []string
			s.input.DryRun = true
			s.writesNothing(func() { planned = pass() })
			s.input.DryRun = false
			assert.Len(s, planned, count)
			// A run sums up the files that a plan names one by one.
			assert.Equal(s, strings.Replace(strings.Join(planned, "\n"), "file a\ncreated file b", "files a, b", 1),
				strings.Join(pass(), "\n"))
		}
		check(7)
		keys, variables = []git.DeployKey{s.newKey("stays")}, []git.Variable{{Name: "STAYS", Value: "2"}}
		files = []git.File{{Path: "a", Delete: true}, {Path: "c"}}
		check(6)
		check(0)
	})
}
