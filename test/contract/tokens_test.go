package contract

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/fakes/forge"
	"pawl.dev/pawl/test/faults"
)

const day = 24 * time.Hour

var withTokens = []string{onGitLab}

type tokenStore struct {
	git.AccessToken
	// fault fails the next save.
	fault error
}

func (t *tokenStore) Load(context.Context) (git.AccessToken, error) { return t.AccessToken, nil }

func (t *tokenStore) Save(_ context.Context, token git.AccessToken) (err error) {
	err, t.fault = t.fault, nil
	if err == nil {
		t.AccessToken = token
	}
	return err
}

func (s *scene) syncToken(store *tokenStore, rotate bool) (step.Result, error) {
	wish := git.TokenSpec{Name: s.name, Store: store, Now: time.Now(), Rotate: rotate}
	if s.fake != nil {
		wish.Now = s.fake.Now()
	}
	return s.inRepo(func(m git.ManagedRepo, repo *git.Repo) (step.Result, error) {
		token, result, err := m.SyncAccessToken(s.Context(), repo, &s.tokenLedger, wish)
		if err == nil && !s.input.DryRun {
			assert.Equal(s, store.Value, token.Value)
		}
		return result, err
	})
}

func (s *scene) revokeTokens() (step.Result, error) {
	return s.inRepo(func(m git.ManagedRepo, repo *git.Repo) (step.Result, error) {
		return m.RevokeAccessTokens(s.Context(), repo, &s.tokenLedger)
	})
}

// liveTokens returns the values of the tokens that work.
func (s *scene) liveTokens() (values []string) {
	for _, token := range s.repo(s.name).Tokens {
		if s.gitlab.TokenWorks(token.Value) {
			values = append(values, token.Value)
		}
	}
	return values
}

func (s *scene) nextYear() time.Time { return time.Now().UTC().Add(300 * day).Truncate(day) }

// addToken makes one as a person would, with the name that Pawl uses.
func (s *scene) addToken(value string, expires time.Time) git.AccessToken {
	s.fake.Edit(org+"/"+s.name, func(r *forge.Repo) {
		r.Tokens = append(r.Tokens, forge.Token{Name: s.name, Value: value, Expires: expires})
	})
	tokens := s.repo(s.name).Tokens
	return git.AccessToken{ID: tokens[len(tokens)-1].ID, Value: value}
}

func TestAnAccessTokenIsRenewedOnceBeforeItExpiresAndTheOldOneWorksToItsEnd(t *testing.T) {
	on(t, withTokens, func(s *scene) {
		var store tokenStore
		s.changes(s.created().syncToken(&store, false))
		issued, first := s.repo(s.name).Tokens[0], store.AccessToken
		assert.Equal(s, []any{s.name, []string{"write_repository"}, 40},
			[]any{issued.Name, issued.Scopes, issued.AccessLevel})
		assert.WithinRange(s, first.Expires, time.Now().Add(28*day), time.Now().Add(30*day))
		assert.Equal(s, first.Expires.Add(-10*day), first.RenewAt())
		assert.NotContains(s, s.tokenLedger.saved, first.Value)

		s.fake.Advance(time.Until(first.RenewAt()) - time.Hour)
		s.converged(func() (step.Result, error) { return s.syncToken(&store, false) })
		s.fake.Advance(time.Hour)
		assert.Len(s, s.changes(s.syncToken(&store, false)), 1)
		s.converged(func() (step.Result, error) { return s.syncToken(&store, false) })
		assert.Equal(s, []string{first.Value, store.Value}, s.liveTokens())
		s.fake.Advance(10 * day)
		assert.Equal(s, []string{store.Value}, s.liveTokens())
	})
}

func TestATokenThatNoLongerWorksIsReplaced(t *testing.T) {
	on(t, withTokens, func(s *scene) {
		var store tokenStore
		s.changes(s.created().syncToken(&store, false))
		for name, spoil := range map[string]func(){
			"expired": func() { s.fake.Advance(31 * day) },
			"aged":    func() { s.gitlab.AgeToken(store.Value, 25) },
			"revoked": func() { s.fake.Edit(org+"/"+s.name, func(r *forge.Repo) { r.Tokens[len(r.Tokens)-1].Revoked = true }) },
			"lost":    func() { store = tokenStore{} },
			"blanked": func() { store.Value = "" },
		} {
			before := store.Value
			spoil()
			assert.Len(s, s.changes(s.syncToken(&store, false)), 1, name)
			assert.NotEqual(s, before, store.Value, name)
			assert.True(s, s.gitlab.TokenWorks(store.Value), name)
		}
	})
}

func TestASpareTokenIsRevokedAndAStrangersIsNot(t *testing.T) {
	on(t, withTokens, func(s *scene) {
		s.created().addToken("before", s.nextYear())
		var store tokenStore
		s.proxy.Once(http.MethodPost, "access_tokens", faults.LoseReply)
		assert.Equal(s, step.ClassTransient, s.failure(s.syncToken(&store, false)).Class)
		s.addToken("lookalike", s.repo(s.name).Tokens[1].Expires)
		store.fault = assert.AnError
		assert.ErrorIs(s, errorOf(s.syncToken(&store, false)), assert.AnError)
		s.changes(s.syncToken(&store, false))
		assert.Equal(s, []string{"before", "lookalike", store.Value}, s.liveTokens())
		s.converged(func() (step.Result, error) { return s.syncToken(&store, false) })
	})
}

func TestASpareTokenIsRevokedOnAGitLabWithoutDescriptions(t *testing.T) {
	on(t, withTokens, func(s *scene) {
		s.gitlab.DropTokenDescriptions()
		s.created().addToken("before", time.Now().UTC().Add(30*day).Truncate(day))
		var store tokenStore
		s.fake.LoseReply(http.MethodPost, "access_tokens")
		s.failure(s.syncToken(&store, false))
		s.addToken("after", s.nextYear())
		s.changes(s.syncToken(&store, false))
		assert.Equal(s, []string{"before", "after", store.Value}, s.liveTokens())
	})
}

func TestATokenWhoseRequestLandsLateIsRevoked(t *testing.T) {
	on(t, withTokens, func(s *scene) {
		var store tokenStore
		landed := make(chan struct{})
		gate := faults.NewGate(s)
		s.created().proxy.Once(http.MethodPost, "access_tokens",
			func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
				w.Header().Set("Content-Length", "0")
				w.Header().Set("Connection", "close")
				w.WriteHeader(http.StatusGatewayTimeout)
				_ = http.NewResponseController(w).Flush()
				gate.Before(httptest.NewRecorder(), forward)
				close(landed)
			})
		s.failure(s.syncToken(&store, false))
		s.changes(s.syncToken(&store, false))
		result, err := s.revokeTokens()
		require.NoError(s, err)
		assert.NotNil(s, result.Waiting)

		gate.Open()
		<-landed
		assert.Len(s, s.liveTokens(), 1)
		result, err = s.revokeTokens()
		require.NoError(s, err)
		assert.Nil(s, result.Waiting)
		assert.Empty(s, s.liveTokens())
	})
}

func TestAStoredTokenIsTakenOverAndRevokedWithPawlsOwn(t *testing.T) {
	on(t, withTokens, func(s *scene) {
		s.created().addToken("theirs", s.nextYear())
		store := tokenStore{AccessToken: s.addToken("inherited", s.nextYear())}
		assert.Empty(s, s.changes(s.syncToken(&store, false)))
		assert.True(s, s.uses(&s.tokenLedger))
		store = tokenStore{}
		s.changes(s.syncToken(&store, false))

		assert.Len(s, s.changes(s.revokeTokens()), 2)
		assert.Equal(s, []string{"theirs"}, s.liveTokens())
		assert.False(s, s.uses(&s.tokenLedger))
		s.converged(s.revokeTokens)
	})
}

func TestARotationIsFinishedWhereverItIsInterrupted(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*scene, *tokenStore){
		"the new token is lost": func(s *scene, _ *tokenStore) { s.proxy.Once(http.MethodPost, "", faults.LoseReply) },
		"it cannot be stored":   func(_ *scene, store *tokenStore) { store.fault = assert.AnError },
		"a revocation is lost":  func(s *scene, _ *tokenStore) { s.proxy.Once(http.MethodDelete, "", faults.LoseReply) },
		"the worker dies once it is stored": func(s *scene, store *tokenStore) {
			old := store.ID
			s.proxy.Always(http.MethodDelete, "", faults.Answer(http.StatusBadGateway, ""))
			s.tokenLedger.refuse = func() error {
				if store.ID != old {
					return assert.AnError
				}
				return nil
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, store := newScene(t, onGitLab).created(), &tokenStore{}
			s.addToken("theirs", s.nextYear())
			s.changes(s.syncToken(store, false))
			s.gitlab.AgeToken(store.Value, 25)
			s.changes(s.syncToken(store, false))
			old := store.Value

			interrupt(s, store)
			require.Error(t, errorOf(s.syncToken(store, true)))
			assert.True(t, s.gitlab.TokenWorks(store.Value), "the stored token works at every moment")
			s.proxy.Heal()
			s.tokenLedger.refuse = nil
			s.changes(s.syncToken(store, false))
			assert.NotEqual(t, old, store.Value)
			assert.Equal(t, []string{"theirs", store.Value}, s.liveTokens())
			s.converged(func() (step.Result, error) { return s.syncToken(store, false) })
		})
	}
}

func TestADryRunIssuesAndRevokesNoToken(t *testing.T) {
	on(t, withTokens, func(s *scene) {
		var store tokenStore
		s.input.DryRun = true
		assert.Len(s, s.changes(s.syncToken(&store, false)), 1, "there is no repo yet")
		s.input.DryRun = false
		s.changes(s.created().syncToken(&store, false))
		for _, action := range []func() (step.Result, error){func() (step.Result, error) { return s.syncToken(&store, true) }, s.revokeTokens} {
			var planned []string
			before := store
			s.input.DryRun = true
			s.writesNothing(func() { planned = s.changes(action()) })
			assert.Equal(s, before, store)
			s.input.DryRun = false
			assert.NotEmpty(s, planned)
			assert.Equal(s, planned, s.changes(action()))
		}
	})
}

func TestAHostWithoutAccessTokensSaysSo(t *testing.T) {
	on(t, withActions, func(s *scene) {
		assert.Regexp(s, "Git(ea|Hub) has no access tokens.*remove accessToken",
			s.stalls("Unsupported", errorOf(s.created().syncToken(&tokenStore{}, false))))
		s.converged(s.revokeTokens)
	})
}

func TestATokenLivesNoLongerThanTheInstanceAllowsAndIsRenewedHalfway(t *testing.T) {
	on(t, withTokens, func(s *scene) {
		s.gitlab.LimitTokenLife(7)
		var store tokenStore
		changes := s.changes(s.created().syncToken(&store, false))
		first := store.AccessToken
		assert.WithinRange(s, first.Expires, time.Now().Add(6*day-time.Hour), time.Now().Add(7*day))
		assert.Equal(
			s,
			[]string{"created access token (valid until " + first.Expires.Format(time.DateOnly) + ")"},
			changes,
		)
		s.fake.Advance(2 * day)
		s.converged(func() (step.Result, error) { return s.syncToken(&store, false) })
		s.fake.Advance(2 * day)
		assert.Len(s, s.changes(s.syncToken(&store, false)), 1)
		assert.Equal(s, []string{first.Value, store.Value}, s.liveTokens())
	})
}

func TestARoleThatIsTooLowForTokensIsNotTakenForABadToken(t *testing.T) {
	on(t, withTokens, func(s *scene) {
		s.created().gitlab.Demote()
		message := s.stalls("GitHostDenied", errorOf(s.syncToken(&tokenStore{}, false)))
		assert.Contains(s, message, "the role Maintainer")
		assert.NotContains(s, message, "valid one")
	})
}
