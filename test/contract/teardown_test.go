package contract

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/faults"
)

// furnished makes the repo, with a key and variables of Pawl's and of a person's, and on GitLab an access token.
// It returns a check that only the person's are left.
func (s *scene) furnished() (onlyTheirs func()) {
	theirs := s.created().newKey("theirs")
	s.addKey(s.name, theirs.Title, theirs.Key)
	s.addVariable(s.name, "THEIRS", "theirs")
	s.changes(s.syncKeys(s.newKey("ours")))
	variables := []git.Variable{{Name: "PLAIN", Value: "1"}, {Name: "SECRET", Value: "2", Secret: true}}
	s.changes(s.syncVariables(variables...))
	if s.host == onGitLab {
		s.changes(s.syncToken(&tokenStore{}, false))
	}
	return func() {
		s.Helper()
		assert.Equal(s, []git.DeployKey{theirs}, s.keys())
		assert.Equal(s, map[string]string{"THEIRS": "theirs"}, s.variables())
		assert.Empty(s, s.liveTokens())
	}
}

// becomeNamesake keeps the record, as the archive does.
func (s *scene) becomeNamesake() { s.input.Target.UID += "-namesake" }

func (s *scene) archiving() *scene {
	s.template.DeletionPolicy = v1alpha1.DeletionPolicyArchive
	return s
}

func warnings(result step.Result) (reasons []string) {
	for _, warning := range result.Warnings {
		reasons = append(reasons, warning.Reason)
	}
	return reasons
}

func TestAnArchiveKeepsNoAccessAndANamesakeTakesItBack(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		onlyTheirs := s.archiving().furnished()
		id := s.repo(s.name).ID
		method, path := http.MethodPatch, "/repos/"
		if s.host == onGitLab {
			method, path = http.MethodPost, "/archive"
		}
		s.proxy.Once(method, path, faults.LoseReply)
		s.failure(s.retire())
		assert.Empty(s, s.changes(s.retire()))
		require.True(s, s.repo(s.name).Archived)
		onlyTheirs()

		s.becomeNamesake()
		assert.Equal(s, []string{"updated repo (unarchived)"}, s.changes(s.ensure()))
		repo := s.repo(s.name)
		assert.Equal(s, []any{id, false}, []any{repo.ID, repo.Archived})
		s.converged(s.ensure)
		assert.Len(s, s.changes(s.syncKeys(s.newKey("ours"))), 1)
	})
}

func TestARepoThatAPersonArchivedLosesPawlsAccessAndStaysArchived(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		onlyTheirs := s.archiving().furnished()
		s.archive(s.name)
		if s.host == onGitHub {
			// GitHub refuses changes to an archive, and the reply to the unarchiving is lost.
			s.proxy.Once(http.MethodPatch, "/repos/", faults.LoseReply)
			s.failure(s.retire())
			require.False(s, s.repo(s.name).Archived)
		}
		s.changes(s.retire())
		onlyTheirs()
		s.becomeNamesake()
		assert.Empty(s, s.changes(s.ensure()))
		assert.True(s, s.repo(s.name).Archived)
	})
}

func TestAProjectThatWaitsForItsPurgeKeepsNoAccess(t *testing.T) {
	on(t, withTokens, func(s *scene) {
		onlyTheirs := s.furnished()
		s.changes(s.retire())
		marked := s.fake.Repos()[0]
		require.True(s, marked.MarkedForDeletion)
		s.name = marked.Name
		onlyTheirs()
	})
}

func TestAProjectThatAPersonDeletedLosesPawlsAccess(t *testing.T) {
	on(t, withTokens, func(s *scene) {
		onlyTheirs := s.furnished()
		s.fake.Edit(org+"/"+s.name, func(r *forge.Repo) { r.MarkedForDeletion = true })
		s.changes(s.retire())
		onlyTheirs()
	})
}

func TestANamesakeThatNamesAnotherRepoGetsThatOne(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.changes(s.archiving().created().retire())
		s.becomeNamesake()
		s.template.RepoName, s.template.DeletionPolicy = s.name+"-other", v1alpha1.DeletionPolicyDelete
		s.converged(s.retire)
		assert.Equal(s, []string{"created repo-other"}, s.changes(s.ensure()))
		assert.Equal(s, []string{"deleted repo-other"}, s.changes(s.retire()))
		assert.True(s, s.repo(s.name).Archived)
	})
}

func TestANamesakeLosesARepoThatAnotherHasAdopted(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.changes(s.archiving().created().retire())
		s.becomeNamesake()
		s.claim.holder, s.template.DeletionPolicy = "cluster/other", v1alpha1.DeletionPolicyDelete
		s.converged(s.retire)
		assert.Contains(s, s.stalls("Conflict", errorOf(s.ensure())), "belongs to cluster/other")
		s.claim.holder = ""
		s.converged(s.retire)
	})
}

func TestARepoThatWasMovedToAnotherOwnerIsLeftThere(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.changes(s.created().syncKeys(s.newKey("ours")))
		s.transfer(s.name, s.name+"-org")
		result, err := s.retire()
		assert.Equal(s, []string{`deleted deploy key "ours"`}, s.changes(result, err))
		assert.Equal(s, []string{"RepoMoved"}, warnings(result))
		moved, err := s.managed().Host.Find(s.Context(), git.Location{Path: s.name + "-org", Name: s.name})
		require.NoError(s, err)
		require.NotNil(s, moved)
		assert.False(s, moved.Archived)
	})
}

func TestWhatAHostRefusesToRemoveIsNamed(t *testing.T) {
	on(t, withActions, func(s *scene) {
		s.furnished()
		s.proxy.Always(http.MethodDelete, "/keys", faults.Answer(http.StatusForbidden, forbidden))
		managed := s.managed()
		_, err := managed.RevokeAccess(s.Context())
		s.stalls("GitHostDenied", err)
		left := managed.Access.WarnLeft(s.Context(), git.Location{Path: org, Name: s.name}, err)
		require.Len(s, left.Warnings, 1)
		assert.Contains(s, left.Warnings[0].Message, `by hand: deploy key "ours". Pawl could not`)
	})
}
