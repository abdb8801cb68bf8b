package contract

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/faults"
)

var withActions = []string{onGitea, onGitHub}

func (s *scene) variablesConverged(variables ...git.Variable) {
	s.Helper()
	s.converged(func() (step.Result, error) { return s.syncVariables(variables...) })
}

// variablesRefreshed checks that a sync only writes that many secrets again, and reports and notes nothing.
func (s *scene) variablesRefreshed(secrets int, variables ...git.Variable) {
	s.Helper()
	writes, saves := len(s.proxy.Writes()), s.variableLedger.saves
	assert.Empty(s, s.changes(s.syncVariables(variables...)))
	assert.Equal(s, []int{writes + secrets, saves}, []int{len(s.proxy.Writes()), s.variableLedger.saves})
}

// secretsConverged allows for Gitea, which does not tell whether a secret was overwritten.
func (s *scene) secretsConverged(secrets int, variables ...git.Variable) {
	s.Helper()
	if s.host != onGitea {
		secrets = 0
	}
	s.variablesRefreshed(secrets, variables...)
}

func TestOnlyVariablesThatTheSpecNamedAreTouched(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.adopting().created().addVariable(s.name, "THEIRS", "theirs")
		s.addVariable(s.name, "EARLIER", "old")
		const hostile = " \"a\" 'b'\n../$c %2F &é\n"
		wanted := []git.Variable{{Name: "EARLIER", Value: "new", Raw: true}, {Name: "TEXT", Value: hostile}}
		assert.Equal(s, []string{"updated variable EARLIER", "created variable TEXT"},
			s.changes(s.syncVariables(wanted...)))
		s.variablesConverged(wanted...)

		s.removeVariable(s.name, "TEXT")
		s.changes(s.syncVariables(wanted...))
		assert.Equal(s, map[string]string{"THEIRS": "theirs", "EARLIER": "new", "TEXT": hostile}, s.variables())

		assert.Equal(s, []string{"deleted variable EARLIER", "deleted variable TEXT"}, s.changes(s.syncVariables()))
		assert.Equal(s, map[string]string{"THEIRS": "theirs"}, s.variables())
		assert.False(s, s.uses(&s.variableLedger))
	})
}

func TestEmptyValuesAndWindowsLineEndsConverge(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		wanted := []git.Variable{
			{Name: "PLAIN", Value: "set"},
			{Name: "MASKED", Value: "long-enough", Masked: true},
			{Name: "LINES", Value: "a\r\nb"},
		}
		s.changes(s.created().syncVariables(wanted...))
		wanted[0].Value, wanted[1].Value = "", ""
		assert.Len(s, s.changes(s.syncVariables(wanted...)), 2)
		s.variablesConverged(wanted...)
		values := s.variables()
		assert.Empty(s, values["PLAIN"]+values["MASKED"])
	})
}

func TestASecretFollowsItsValueAndComesBackWhenItIsGone(t *testing.T) {
	on(t, withActions, func(s *scene) {
		secret := git.Variable{Name: "api_Token", Value: "first-value", Secret: true}
		assert.Equal(s, []string{"created secret API_TOKEN"}, s.changes(s.created().syncVariables(secret)))
		s.secretsConverged(1, secret)
		assert.NotContains(s, s.variableLedger.saved, secret.Value)

		s.removeVariable(s.name, "API_TOKEN")
		assert.Equal(s, []string{"created secret API_TOKEN"}, s.changes(s.syncVariables(secret)))

		// The host took the second value unbeknown to Pawl, so going back to the first needs a write.
		s.proxy.Once(http.MethodPut, "/secrets/", faults.LoseReply)
		s.failure(s.syncVariables(git.Variable{Name: secret.Name, Value: "second-value", Secret: true}))
		assert.Equal(s, []string{"updated secret API_TOKEN"}, s.changes(s.syncVariables(secret)))
		if s.host == onGitHub {
			assert.Equal(s, "first-value", s.repo(s.name).Variable("API_TOKEN").Value)
		}

		secret.Secret = false
		assert.Equal(s, []string{"created variable API_TOKEN", "deleted secret API_TOKEN"},
			s.changes(s.syncVariables(secret)))
		secret.Masked = true
		s.changes(s.syncVariables(secret))
		assert.Equal(s, map[string]string{"API_TOKEN": "(secret)"}, s.variables())
	})
}

func TestManySecretsConverge(t *testing.T) {
	on(t, withActions, func(s *scene) {
		var wanted []git.Variable
		for i := range 60 {
			wanted = append(wanted, git.Variable{Name: fmt.Sprint("S", i), Value: "value", Secret: true})
		}
		assert.Len(s, s.changes(s.created().syncVariables(wanted...)), len(wanted))
		s.secretsConverged(len(wanted), wanted...)
	})
}

func TestNamesThatCannotWorkDelayNoOther(t *testing.T) {
	on(t, withActions, func(s *scene) {
		s.changes(s.created().syncVariables(git.Variable{Name: "twice", Value: "kept"}))
		result, err := s.syncVariables(git.Variable{Name: "twice", Value: "1"},
			git.Variable{Name: "Twice", Value: "2"},
			git.Variable{
				Name:  "../keys",
				Value: "3",
			},
			git.Variable{Name: "GITHUB_X", Value: "reserved"}, git.Variable{Name: "FINE", Value: "4"})
		assert.Regexp(s, `would be TWICE on .*"../keys": use only.*refuses to set variable GITHUB_X`,
			s.stalls("InvalidSpec", err))
		assert.Equal(s, []string{"created variable FINE"}, s.described(result))
		assert.Equal(s, map[string]string{"TWICE": "kept", "FINE": "4"}, s.variables())
	})
}

func TestAProtectedVariableIsNotSetWithoutItsProtection(t *testing.T) {
	on(t, withActions, func(s *scene) {
		_, err := s.created().
			syncVariables(git.Variable{Name: "GUARDED", Value: "1", Protected: true}, git.Variable{Name: "FINE", Value: "2"})
		assert.Regexp(s, `Git(ea|Hub) has no protected variables.*"GUARDED".*gitlabOptions.protected`,
			s.stalls("Unsupported", err))
		assert.Equal(s, map[string]string{"FINE": "2"}, s.variables())
	})
}

func TestADescriptionIsSentAsWellAsCompared(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created()
		for _, description := range []string{"first", "second", ""} {
			wanted := []git.Variable{
				{Name: "PLAIN", Value: "1", Description: description},
				{Name: "SECRET", Value: "2", Secret: true, Description: description},
			}
			if s.host == onGitHub {
				assert.Contains(s, s.stalls("Unsupported", errorOf(s.syncVariables(wanted...))),
					`GitHub has no descriptions of variables: remove gitlabOptions.description from "PLAIN"`)
				assert.Len(s, s.variables(), 2)
				return
			}
			assert.Len(s, s.changes(s.syncVariables(wanted...)), 2)
			assert.Equal(s, description, s.repo(s.name).Variable("SECRET").Description)
			s.secretsConverged(1, wanted...)
		}
	})
}

func TestGitLabsOptionsScopesAndHiddenValues(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		scoped := forge.Variable{Name: "Token", Value: "theirs", Scope: "production"}
		s.created().fake.Edit(org+"/"+s.name, func(r *forge.Repo) { r.Variables = append(r.Variables, scoped) })
		wanted := git.Variable{Name: "Token", Value: "long-enough", Secret: true}
		s.changes(s.syncVariables(wanted))
		wanted.Protected, wanted.Masked, wanted.Raw = true, true, true
		s.changes(s.syncVariables(wanted))
		assert.Equal(s,
			[]forge.Variable{scoped, {Name: "Token", Value: "long-enough", Protected: true, Masked: true, Raw: true}},
			s.repo(s.name).Variables)

		s.fake.Edit(org+"/"+s.name, func(r *forge.Repo) { r.Variable("Token").Hidden = true })
		s.changes(s.syncVariables(wanted))
		s.variablesRefreshed(1, wanted)

		wanted.Value = "short"
		assert.Contains(s, s.stalls("GitHostRefused", errorOf(s.syncVariables(wanted))), "at least 8 characters")
		s.changes(s.syncVariables())
		assert.Equal(s, []forge.Variable{scoped}, s.repo(s.name).Variables)
	})
}

func TestAFileOrHiddenVariableOnGitLabBecomesWhatTheSpecSays(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		wanted := git.Variable{Name: "A", Value: "long-enough"}
		s.changes(s.created().syncVariables(wanted))
		for _, tamper := range []func(*forge.Repo){
			func(r *forge.Repo) { r.Variable("A").File = true },
			func(r *forge.Repo) { r.Variable("A").Hidden, r.Variable("A").Masked = true, true },
		} {
			s.edit(tamper)
			assert.Equal(s, []string{"updated variable A"}, s.changes(s.syncVariables(wanted)))
			assert.Equal(s, []forge.Variable{{Name: "A", Value: "long-enough"}}, s.repo(s.name).Variables)
			s.variablesConverged(wanted)
		}
	})
}

func TestAProjectWithoutCIIsNotTakenForABadToken(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		wanted := git.Variable{Name: "A", Value: "1"}
		s.created().proxy.Once(http.MethodGet, "/variables", faults.Answer(http.StatusForbidden, forbidden))
		s.stalls("GitHostDenied", errorOf(s.syncVariables(wanted)))
		s.edit(func(r *forge.Repo) { r.CIDisabled = true })
		assert.Contains(s, s.stalls("GitHostRefused", errorOf(s.syncVariables(wanted))), "CI/CD is switched off")
	})
}

func TestLostRepliesMakeNoVariableTwice(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		wanted := git.Variable{Name: "A", Value: "1"}
		s.created().proxy.Once(http.MethodPost, "/variables", faults.LoseReply)
		assert.Equal(s, step.ClassTransient, s.failure(s.syncVariables(wanted)).Class)
		s.variablesConverged(wanted)
		s.proxy.Once(http.MethodDelete, "/variables", faults.LoseReply)
		s.failure(s.syncVariables())
		assert.Empty(s, s.changes(s.syncVariables()))
		assert.Empty(s, s.variables())
		assert.False(s, s.uses(&s.variableLedger))
	})
}

func TestWhatAHostEchoesIsRedacted(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created()
		for _, value := range []string{"hunter2", "CANARY-first \"line\"\nCANARY-second line", "CANARY" + strings.Repeat("x", 1000)} {
			encoded := base64.StdEncoding.EncodeToString([]byte(value))
			for _, echo := range []string{value, fmt.Sprintf("%q", value), fmt.Sprintf("%.12s...", value), encoded, s.secret["token"]} {
				body, err := json.Marshal(map[string]string{"message": "cannot take " + echo})
				require.NoError(s, err)
				for _, method := range []string{http.MethodPost, http.MethodPut} {
					s.proxy.Always(method, "", faults.Answer(http.StatusUnprocessableEntity, string(body)))
				}
				for _, err := range []error{errorOf(s.syncVariables(git.Variable{Name: "A", Value: value})), errorOf(s.syncFiles(git.File{Path: "a", Content: value}))} {
					message := s.stalls("GitHostRefused", err)
					assert.Contains(s, message, "cannot take")
					for _, secret := range []string{"hunter2", "CANARY", encoded[:8], s.secret["token"]} {
						assert.NotContains(s, message, secret)
					}
				}
				s.proxy.Heal()
			}
		}
	})
}
