package contract

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/faults"
)

func TestADeployKeyThatIsChangedInPlaceIsUpdated(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		assert.Equal(s, []string{`created deploy key "steward"`}, s.changes(s.created().syncKeys(s.newKey("steward"))))
		key := s.newKey("steward")
		for _, key.Write = range []bool{false, true} {
			assert.Equal(s, []string{`updated deploy key "steward"`}, s.changes(s.syncKeys(key)))
			assert.Equal(s, []git.DeployKey{key}, s.keys())
		}
		kind, encoded, _ := strings.Cut(key.Key, " ")
		for _, spelling := range []string{
			key.Key + "\n", " " + kind + "\t " + encoded + " me@home\r\n", `restrict,command="a b" ` + key.Key, kind + " " + encoded[:30] + "\n" + encoded[30:],
		} {
			s.converged(func() (step.Result, error) {
				return s.syncKeys(git.DeployKey{Title: "steward\n", Key: spelling, Write: true})
			})
		}
	})
}

func TestOnlyKeysThatTheSpecNamedAreTouched(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		theirs, earlier, ours := s.adopting().
			created().
			newKey("theirs"),
			s.newKey("earlier"), s.newKey(`"a/../b?c" & <d>`)
		s.addKey(s.name, theirs.Title, theirs.Key)
		s.addKey(s.name, earlier.Title, earlier.Key+" with a comment")
		assert.Len(s, s.changes(s.syncKeys(earlier, ours)), 1)
		assert.True(s, s.uses(&s.keyLedger))

		s.removeKey(s.name, ours.Title)
		s.changes(s.syncKeys(earlier, ours))
		assert.ElementsMatch(s, []git.DeployKey{theirs, earlier, ours}, s.keys())

		s.writesNothing(func() {
			s.keyLedger.refuse = func() error { return assert.AnError }
			assert.ErrorIs(s, errorOf(s.syncKeys(s.newKey("unnoted"))), assert.AnError)
			s.keyLedger.refuse = nil
		})
		assert.Contains(s, s.stalls("Conflict", errorOf(s.syncKeys(git.DeployKey{Title: "mine", Key: theirs.Key}))),
			`already there as deploy key "theirs"`)
		s.changes(s.syncKeys())
		assert.Equal(s, []git.DeployKey{theirs}, s.keys())
		assert.False(s, s.uses(&s.keyLedger))
	})
}

func TestKeysCanSwapAndChangeTheirTitles(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		a, b, c := s.created().newKey("a"), s.newKey("b"), s.newKey("c")
		s.changes(s.syncKeys(a, b, c))
		a.Key, b.Key, c.Title = b.Key, a.Key, "d"
		s.changes(s.syncKeys(a, b, c))
		assert.ElementsMatch(s, []git.DeployKey{a, b, c}, s.keys())
	})
}

func TestWhatWasNotedForOneRepoGivesNoRightInItsSuccessor(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.changes(s.created().syncKeys(s.newKey("ci")))
		theirs := s.madeAgain().newKey("ci")
		s.addKey(s.name, theirs.Title, theirs.Key)
		assert.Empty(s, s.changes(s.syncKeys()))
		assert.Equal(s, []git.DeployKey{theirs}, s.keys())
		assert.False(s, s.uses(&s.keyLedger))
	})
}

func TestABadKeyLeavesTheOldOneAndDelaysNoOther(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		old, other := s.created().newKey("steward"), s.newKey("other")
		s.changes(s.syncKeys(old))
		result, err := s.syncKeys(git.DeployKey{Title: "steward", Key: "-----BEGIN OPENSSH PRIVATE KEY----- c2VjcmV0"},
			s.newKey("two\nlines"), other)
		message := s.stalls("InvalidSpec", err)
		assert.Regexp(s, `"steward" is not a public SSH key.*"two lines" must be one line`, message)
		assert.NotContains(s, message, "c2VjcmV0")
		assert.Equal(s, []string{`created deploy key "other"`}, s.described(result))
		assert.ElementsMatch(s, []git.DeployKey{old, other}, s.keys())
	})
}

func TestAKeyThatTheHostRefusesLeavesTheOldOne(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		old, refused := s.created().newKey("steward"), s.newKey("steward")
		s.changes(s.syncKeys(old))
		if s.host == onGitea {
			weak, err := rsa.GenerateKey(rand.Reader, 1024)
			require.NoError(s, err)
			refused.Key = s.authorized(&weak.PublicKey)
		} else {
			s.create("elsewhere")
			s.addKey("elsewhere", "known", refused.Key)
		}
		failure := s.failure(s.syncKeys(refused))
		assert.Equal(s, step.ClassPermanent, failure.Class)
		assert.Contains(
			s,
			failure.Message,
			map[string]string{onGitea: "key length", onGitHub: "only one repo", onGitLab: `as deploy key "known"`}[s.host],
		)
		assert.Equal(s, []git.DeployKey{old}, s.keys())
	})
}

func TestLostRepliesMakeNoKeyTwice(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created()
		for _, method := range []string{http.MethodPost, http.MethodDelete, http.MethodPost} {
			key := s.newKey("steward")
			s.proxy.Once(method, "keys", faults.LoseReply)
			assert.Equal(s, step.ClassTransient, s.failure(s.syncKeys(key)).Class)
			s.changes(s.syncKeys(key))
			assert.Equal(s, []git.DeployKey{key}, s.keys())
		}
		s.proxy.Once(http.MethodPost, "keys", faults.LoseReply)
		s.failure(s.syncKeys(s.newKey("short-lived")))
		s.changes(s.syncKeys())
		assert.Empty(s, s.keys())
	})
}

func TestOursAreFoundOnTheLastPage(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		const others = 120
		s.adopting().created()
		for i := range others {
			s.addKey(s.name, fmt.Sprint("theirs-", i), s.newKey("").Key)
			s.addVariable(s.name, fmt.Sprint("A", i), "theirs")
		}
		// One of ours is at each end, whichever way a host sorts.
		earliest, key := s.keys()[0], s.newKey("zz")
		variables := []git.Variable{{Name: "A0", Value: "theirs"}, {Name: "ZZ", Value: "ours"}}
		assert.Len(s, s.changes(s.syncKeys(earliest, key)), 1)
		assert.Len(s, s.changes(s.syncVariables(variables...)), 1)
		s.converged(func() (step.Result, error) { return s.syncKeys(earliest, key) })
		s.converged(func() (step.Result, error) { return s.syncVariables(variables...) })
		assert.Len(s, s.keys(), others+1)
		assert.Len(s, s.variables(), others+1)

		if s.host == onGitLab {
			s.fake.Edit(org+"/"+s.name, func(r *forge.Repo) {
				for range others {
					r.Tokens = append(r.Tokens, forge.Token{Name: s.name, Expires: s.nextYear()})
				}
			})
			var store tokenStore
			assert.Len(s, s.changes(s.syncToken(&store, false)), 1)
			s.converged(func() (step.Result, error) { return s.syncToken(&store, false) })
			assert.Len(s, s.liveTokens(), others+1)
		}
	})
}

func TestASharedKeyThatPawlCouldNotAddAgainIsNeverUnlinked(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		shared, refused := s.adopting().created().newKey("ci"), s.newKey("ci")
		s.addKey(s.name, shared.Title, shared.Key)
		s.fake.AddOwner("others")
		s.fake.AddRepo("others/app")
		s.fake.Edit("others/app", func(r *forge.Repo) {
			r.Private, r.Keys = true, []forge.Key{{Title: "ci", Key: shared.Key}, {Title: "ci", Key: refused.Key}}
		})
		s.fake.SetMember("others", false)

		shared.Write = true
		assert.Equal(s, []string{`updated deploy key "ci"`}, s.changes(s.syncKeys(shared)))
		s.stalls("GitHostRefused", errorOf(s.syncKeys(refused)))
		renamed := shared
		renamed.Title = "renamed"
		assert.Contains(s, s.stalls("Conflict", errorOf(s.syncKeys(renamed))), "one title in all projects")
		assert.Equal(s, []git.DeployKey{shared}, s.keys())

		s.changes(s.syncKeys())
		assert.Empty(s, s.keys())
	})
}

func TestKeysThatAnOrganisationForbidsAreNotReady(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		key := s.created().newKey("ci")
		s.github.ForbidDeployKeys(true)
		assert.Contains(s, s.stalls("DeployKeyUnusable", errorOf(s.syncKeys(key))), "allow deploy keys")
		s.github.ForbidDeployKeys(false)
		s.changes(s.syncKeys(key))
		s.github.ForbidDeployKeys(true)
		s.writesNothing(func() {
			assert.Contains(s, s.stalls("DeployKeyUnusable", errorOf(s.syncKeys(key))), "allow deploy keys")
		})
		assert.Len(s, s.changes(s.syncKeys()), 1, "it can still be removed")
	})
}

func TestAnExpiredKeyIsNotReady(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		key := s.created().newKey("ci")
		s.changes(s.syncKeys(key))
		s.edit(func(r *forge.Repo) { r.Key("ci").Expires = time.Now().Add(time.Hour) })
		s.converged(func() (step.Result, error) { return s.syncKeys(key) })
		s.edit(func(r *forge.Repo) { r.Key("ci").Expires = time.Now().Add(-time.Hour) })
		s.writesNothing(func() {
			assert.Contains(s, s.stalls("DeployKeyUnusable", errorOf(s.syncKeys(key))), "has expired")
		})
		s.changes(s.syncKeys(s.newKey("ci")))
		assert.True(s, s.gitlab.KeyWorks(org+"/"+s.name, "ci"))
	})
}

func TestTheKeysOfABlockedUserAreAddedAgainOrNamed(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		own, shared := s.created().newKey("own"), s.newKey("shared")
		s.changes(s.syncKeys(own, shared))
		s.create("elsewhere")
		held := *s.repo(s.name).Key("shared")
		s.fake.Edit(org+"/elsewhere", func(r *forge.Repo) { r.Keys = []forge.Key{held} })
		s.gitlab.BlockUser(s.secret["token"])
		s.secret["token"] = s.fake.AddToken()

		result, err := s.syncKeys(own, shared)
		assert.Regexp(s, `deploy key "shared" .* is blocked`, s.stalls("DeployKeyUnusable", err))
		assert.Equal(s, []string{`updated deploy key "own" (the user who added it is blocked)`}, s.described(result))
		assert.True(s, s.gitlab.KeyWorks(org+"/"+s.name, "own"))
		s.stalls("DeployKeyUnusable", errorOf(s.syncKeys(own, shared)))

		s.fake.Remove(org + "/elsewhere")
		s.changes(s.syncKeys(own, shared))
		assert.True(s, s.gitlab.KeyWorks(org+"/"+s.name, "shared"))
		s.converged(func() (step.Result, error) { return s.syncKeys(own, shared) })
	})
}

func TestTheKeysOfAFormerUserWhoIsActiveStay(t *testing.T) {
	on(t, []string{onGitLab}, func(s *scene) {
		key := s.created().newKey("ci")
		s.changes(s.syncKeys(key))
		s.secret["token"] = s.fake.AddToken()
		assert.Empty(s, s.changes(s.syncKeys(key)))
		before := len(s.proxy.Requests())
		s.converged(func() (step.Result, error) { return s.syncKeys(key) })
		assert.Len(s, s.proxy.Requests(), before+2, "the project and its keys")
	})
}

func TestKeysAreCheckedForADayAfterTheCredentialsChange(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		checksFrom := func(now time.Time) (checks []time.Time) {
			for {
				next, err := s.managed().NextKeyCheck(s.Context(), &s.keyLedger, now)
				require.NoError(s, err)
				if next.IsZero() {
					return checks
				}
				// The worker's clock is a little behind the trigger's.
				checks, now = append(checks, next), next.Add(-time.Second)
			}
		}
		key, start := s.created().newKey("ci"), time.Now()
		s.changes(s.syncKeys(key))
		assert.Empty(s, checksFrom(start))

		if s.host == onGitea {
			s.signInAsOwner()
			s.converged(func() (step.Result, error) { return s.syncKeys(key) })
			assert.Empty(s, checksFrom(start), "its keys outlast any token")
			return
		}
		s.secret["token"] = s.fake.AddToken()
		assert.Empty(s, s.changes(s.syncKeys(key)))
		checks := checksFrom(start.Add(-time.Second))
		require.Len(s, checks, 7)
		assert.Equal(s, 24*time.Hour-time.Minute, checks[6].Sub(checks[0]))
		s.converged(func() (step.Result, error) { return s.syncKeys(key) })
	})
}
