package contract

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/faults"
)

func (s *scene) adopting() *scene {
	s.template.CreationPolicy = v1alpha1.CreationPolicyAdopt
	return s
}

func TestAPersonsKeyVariableOrSecretIsAConflictUnlessAdopted(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		theirs, ours, other := s.created().newKey("ci"), s.newKey("ci"), s.newKey("other")
		s.addKey(s.name, theirs.Title, theirs.Key)
		s.addVariable(s.name, "PLAIN", "theirs")
		s.addVariable(s.name, "EMPTY", "theirs")
		s.setSecret(s.name, "SECRET", "theirs")
		before := s.variables()
		variables := []git.Variable{
			{Name: "PLAIN", Value: "1"},
			{Name: "SECRET", Value: "2", Secret: true},
			{Name: "EMPTY"},
		}

		result, err := s.syncKeys(ours, other)
		assert.Regexp(s, `deploy key "ci" .* is not ours.*Adopt`, s.stalls("Conflict", err))
		assert.Equal(s, []string{`created deploy key "other"`}, s.described(result))
		s.writesNothing(func() {
			assert.Regexp(s, "PLAIN.*SECRET.*EMPTY", s.stalls("Conflict", errorOf(s.syncVariables(variables...))))
		})
		s.changes(s.managed().RevokeAccess(s.Context()))
		assert.Equal(s, []git.DeployKey{theirs}, s.keys())
		assert.Equal(s, before, s.variables())

		s.changes(s.adopting().syncKeys(ours))
		assert.Equal(s, []git.DeployKey{ours}, s.keys())
		assert.Len(s, s.changes(s.syncVariables(variables...)), 3)
	})
}

func TestANameThatTheHostRefusedDoesNotBecomePawls(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		key, variable := s.created().newKey("ci"), git.Variable{Name: "A", Value: "1"}
		s.proxy.Always(http.MethodPost, "", faults.Answer(http.StatusForbidden, forbidden))
		s.failure(s.syncKeys(key))
		s.failure(s.syncVariables(variable))
		s.proxy.Heal()
		s.addKey(s.name, key.Title, s.newKey("").Key)
		s.addVariable(s.name, variable.Name, "theirs")
		s.stalls("Conflict", errorOf(s.syncKeys(key)))
		s.stalls("Conflict", errorOf(s.syncVariables(variable)))
	})
}

func TestWhatARecordListsByNameAloneIsPawls(t *testing.T) {
	on(t, withActions, func(s *scene) {
		repo, err := s.created().managed().Claimed(s.Context())
		require.NoError(s, err)
		s.addKey(s.name, "ci", s.newKey("").Key)
		s.setSecret(s.name, "A", "old")
		const entry = `{"repo":"%d@%d","names":{%q:""}}`
		s.keyLedger.saved = fmt.Sprintf(entry, repo.ID, repo.Created.Unix(), "ci")
		s.variableLedger.saved = fmt.Sprintf(entry, repo.ID, repo.Created.Unix(), "secret:A")
		assert.Equal(s, []string{`updated deploy key "ci"`}, s.changes(s.syncKeys(s.newKey("ci"))))
		secret := git.Variable{Name: "A", Value: "1", Secret: true}
		assert.Equal(s, []string{"updated secret A"}, s.changes(s.syncVariables(secret)))
	})
}

func TestASecretThatWasOverwrittenOnGitHubIsWrittenAgain(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		secret := git.Variable{Name: "A", Value: "ours", Secret: true}
		s.changes(s.created().syncVariables(secret))
		s.fake.Advance(time.Minute)
		s.setSecret(s.name, "A", "theirs")
		assert.Equal(s, []string{"updated secret A"}, s.changes(s.syncVariables(secret)))
		assert.Equal(s, "ours", s.repo(s.name).Variable("A").Value)
		s.variablesConverged(secret)

		s.Log("a write in the same second as Pawl's takes a replay")
		s.fake.Edit(org+"/"+s.name, func(r *forge.Repo) { r.Variable("A").Value = "theirs" })
		object.RequestReplay(&s.owner, "now")
		s.changes(s.syncVariables(secret))
		assert.Equal(s, "ours", s.repo(s.name).Variable("A").Value)
		s.variablesConverged(secret)
	})
}

func TestASecretWithoutATimeIsWrittenInEveryPassButAPlan(t *testing.T) {
	on(t, []string{onGitea}, func(s *scene) {
		variables := []git.Variable{{Name: "A", Value: "ours", Secret: true}, {Name: "PLAIN", Value: "1"}}
		s.changes(s.created().syncVariables(variables...))
		s.setSecret(s.name, "A", "theirs")
		s.variablesRefreshed(1, variables...)
		writes := s.proxy.Writes()
		assert.Equal(s, "PUT /api/v1/repos/"+org+"/"+s.name+"/actions/secrets/A", writes[len(writes)-1])
		s.input.DryRun = true
		s.variablesConverged(variables...)
	})
}

func TestASharedKeyWithACommentOutlastsAChangeOnGitLab(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		shared, refused := s.adopting().created().newKey("ci"), s.newKey("ci")
		s.create("elsewhere")
		s.addKey("elsewhere", "ci", shared.Key+" me@home")
		s.addKey("elsewhere", "other", refused.Key+" me@home")
		s.addKey(s.name, "ci", shared.Key+" me@home")
		shared.Write = true
		s.changes(s.syncKeys(shared))
		assert.Contains(s, s.stalls("GitHostRefused", errorOf(s.syncKeys(refused))), "use another key")
		assert.Equal(s, []git.DeployKey{shared}, s.keys())
	})
}
