package contract

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/fakes/forge"
	fakegithub "pawl.dev/pawl/test/fakes/github"
	"pawl.dev/pawl/test/faults"
)

var apiPaths = map[string]string{onGitea: "/api/v1", onGitHub: "/api/v3", onGitLab: "/api/v4"}

// behindTLS puts the host under a sub-path of an HTTPS server with a private CA, and returns that server.
func (s *scene) behindTLS() *forge.Server {
	front := forge.Start(s, "", forge.WithTLS(), forge.WithSubPath("/tools/git"))
	front.Handle("/", func(c *forge.Call) { s.proxy.ServeHTTP(c.Writer, c.Request) })
	return front
}

func TestEndpointsAndTokensAsPeopleTypeThem(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		front, api := s.behindTLS(), apiPaths[s.host]
		s.secret["endpoint"], s.secret["ca.crt"] = front.URL, front.CA
		s.secret["token"] += "\n"
		variable := git.Variable{Name: "A", Value: "1"}
		s.changes(s.created().syncVariables(variable))
		for _, endpoint := range []string{front.URL + "/", front.URL + api, " " + front.URL + api + "/\r\n", strings.TrimPrefix(front.URL, "https://")} {
			s.secret["endpoint"] = endpoint
			s.converged(s.ensure)
			s.variablesConverged(variable)
		}
	})
}

func TestACertificateOfAnotherCAIsNotTrusted(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.secret["endpoint"] = s.behindTLS().URL
		for _, s.secret["ca.crt"] = range []string{"", certs.CA("another", time.Now().Add(time.Hour)).PEM} {
			assert.Regexp(s, `is not trusted .* "ca.crt" in Secret pawl-system/git`, s.failure(s.ensure()).Message)
		}
		assert.Empty(s, s.proxy.Requests())
	})
}

func TestAWrongTokenStalls(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.secret["token"] = "0123456789abcdef0123456789abcdef01234567"
		assert.Contains(s, s.stalls("GitHostDenied", errorOf(s.ensure())),
			"does not accept the token in Secret pawl-system/git")
	})
}

// gatewayAnswers come from something that stands before the host.
var gatewayAnswers = map[string]faults.Fault{
	"no route":     faults.Answer(http.StatusNotFound, "<html>no route</html>"),
	"bare 404":     faults.Answer(http.StatusNotFound, ""),
	"login page":   faults.Answer(http.StatusOK, "<html>sign in</html>"),
	"empty page":   faults.Answer(http.StatusOK, ""),
	"to a sign-in": faults.Answer(http.StatusFound, "", "Location", "/users/sign_in?next=/api/v4/projects/1"),
	"firewall":     faults.Answer(http.StatusForbidden, "<html>blocked</html>"),
	"basic auth":   faults.Answer(http.StatusUnauthorized, "<html>who are you</html>"),
	"plain HTTP":   faults.Answer(http.StatusBadRequest, "<html>this port speaks HTTPS</html>"),
}

// A gateway answers one request at a time, so the host itself is up whenever Pawl probes it.
func TestAnAnswerThatIsNotTheAPIsIsNamedAndRetried(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		key, variable := s.newKey("ci"), git.Variable{Name: "A", Value: "1"}
		retry := func(method, path string, action func() (step.Result, error)) {
			for name, answer := range gatewayAnswers {
				s.proxy.Once(method, path, answer)
				assert.Contains(s, s.retries("GitHostUnavailable", errorOf(action())), "'s API", name)
			}
		}
		syncKeys := func() (step.Result, error) { return s.syncKeys(key) }
		syncFiles := func() (step.Result, error) { return s.syncFiles(git.File{Path: "a", Content: "<html>"}) }
		syncVariables := func() (step.Result, error) { return s.syncVariables(variable) }
		readFile := func() (step.Result, error) {
			_, err := s.managed().ReadFile(s.Context(), "a")
			return step.Result{}, err
		}
		retry(http.MethodPost, "", s.ensure)
		s.created().push(s.name, "first", "1")
		retry(http.MethodGet, "", s.ensure)
		retry(http.MethodGet, "keys", syncKeys)
		retry(http.MethodPost, "keys", syncKeys)
		retry(http.MethodGet, "/tree", syncFiles)
		retry(s.committing(), "", syncFiles)
		retry(http.MethodGet, "/variables", syncVariables)
		retry(http.MethodPost, "/variables", syncVariables)
		for _, sync := range []func() (step.Result, error){syncKeys, syncFiles, syncVariables} {
			assert.Len(s, s.changes(sync()), 1)
		}
		retry(http.MethodGet, "/blobs/", readFile)
		s.changes(readFile())
		retry(http.MethodGet, "", s.retire)
		retry(http.MethodDelete, "keys", s.retire)
		s.changes(s.managed().RevokeAccess(s.Context()))
		retry(http.MethodDelete, "", s.retire)
		assert.Equal(s, []string{"deleted repo"}, s.changes(s.retire()))
	})
}

func TestAGatewayThatSpeaksJSONCannotSayThatARepoIsGone(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created()
		for code, body := range map[int]string{http.StatusNotFound: `{"message": "no Route"}`, http.StatusOK: "{}"} {
			s.proxy.Always(http.MethodGet, "/", faults.Answer(code, body, "Content-Type", "application/json"))
			s.writesNothing(func() { s.retries("GitHostUnavailable", errorOf(s.retire())) })
			s.proxy.Heal()
		}
	})
}

func TestAnEndpointThatHasMovedStalls(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		old := forge.Start(s, "")
		old.Handle("/", func(c *forge.Call) {
			http.Redirect(c.Writer, c.Request, s.proxy.URL+c.Request.URL.RequestURI(), http.StatusMovedPermanently)
		})
		s.secret["endpoint"] = old.URL
		assert.Contains(s, s.stalls("InvalidCredentials", errorOf(s.ensure())), "redirects elsewhere")
	})
}

func TestGitHubStillServesPawlOnceTheLibrarysAPIVersionHasEnded(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.github.RetireAPIVersion()
		assert.Len(s, s.changes(s.created().syncKeys(s.newKey("ci"))), 1)
	})
}

func TestAHostOfAnotherTypeIsNamed(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.secret["type"] = everyHost[(slices.Index(everyHost, s.host)+1)%len(everyHost)]
		assert.Contains(s, s.failure(s.ensure()).Message, "the endpoint and type in Secret")
	})
}

func TestARateLimitIsPassedOnAndNoLibraryWaitsOrRetries(t *testing.T) {
	t.Parallel()
	const pause = 90 * time.Second
	for name, c := range map[string]struct {
		host  string
		limit func(*scene)
		wait  time.Duration
	}{
		"Gitea's proxy": {onGitea, func(s *scene) {
			s.proxy.Always(http.MethodGet, "/", faults.Answer(http.StatusTooManyRequests, "", "Retry-After", "90"))
		}, pause},
		"GitLab":                         {onGitLab, func(s *scene) { s.gitlab.Limit(pause) }, pause},
		"GitLab without headers":         {onGitLab, func(s *scene) { s.gitlab.Limit(0) }, 0},
		"GitHub primary 403":             {onGitHub, func(s *scene) { s.github.LimitPrimary(http.StatusForbidden, pause) }, pause},
		"GitHub primary 429":             {onGitHub, func(s *scene) { s.github.LimitPrimary(http.StatusTooManyRequests, pause) }, pause},
		"GitHub secondary 403":           {onGitHub, func(s *scene) { s.github.LimitSecondary(http.StatusForbidden, pause) }, pause},
		"GitHub secondary 429":           {onGitHub, func(s *scene) { s.github.LimitSecondary(http.StatusTooManyRequests, pause) }, pause},
		"GitHub secondary without pause": {onGitHub, func(s *scene) { s.github.LimitSecondary(http.StatusForbidden, 0) }, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, c.host)
			c.limit(s)
			managed := s.managed()
			_, _, err := managed.Ensure(t.Context())
			failure := s.failure(step.Result{}, err)
			assert.Equal(t, []any{step.ClassTransient, "GitHostRateLimited"}, []any{failure.Class, failure.Reason})
			assert.InDelta(t, c.wait.Seconds(), failure.RetryAfter.Seconds(), 10)
			assert.Len(t, s.proxy.Requests(), 1)

			s.proxy.Heal()
			if s.fake != nil {
				s.fake.Unlimit()
			}
			_, _, err = managed.Ensure(t.Context())
			assert.NoError(t, err)
		})
	}
}

func TestAnOutageEndsASyncAtOnceAndWhatWasDoneIsReported(t *testing.T) {
	on(t, everyHost, func(s *scene) {
		s.created().proxy.Once(http.MethodPost, "keys",
			func(w http.ResponseWriter, forward func(http.ResponseWriter)) { forward(w) })
		s.proxy.Always(http.MethodPost, "keys", faults.Answer(http.StatusServiceUnavailable, ""))
		before := len(s.proxy.Writes())
		result, err := s.syncKeys(s.newKey("a"), s.newKey("b"), s.newKey("c"))
		assert.Equal(s, "GitHostUnavailable", s.failure(result, err).Reason)
		assert.Equal(s, []string{`created deploy key "a"`}, s.described(result))
		assert.Len(s, s.proxy.Writes(), before+2)
	})
}

func (s *scene) signInAsApp(accounts ...string) {
	delete(s.secret, "token")
	s.secret["appID"], s.secret["privateKey"] = fakegithub.AppID+"\n", s.github.AddApp(accounts...)
}

func (s *scene) signIns() int {
	return len(slices.DeleteFunc(s.fake.Requests(),
		func(request string) bool { return !strings.HasSuffix(request, "/access_tokens") }))
}

func TestAnAppFindsItsInstallationAndKeepsItsToken(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.signInAsApp("another", org)
		secret := git.Variable{Name: "A", Value: "1", Secret: true}
		s.changes(s.created().syncVariables(secret))
		s.variablesConverged(secret)
		assert.Equal(s, 1, s.signIns())
		before := len(s.proxy.Requests())
		s.converged(s.ensure)
		assert.Len(s, s.proxy.Requests(), before+1, "neither a listing nor another installation is needed")

		s.claim, s.template.Path = ledger{}, "elsewhere"
		assert.Contains(s, s.stalls("GitHostDenied", errorOf(s.ensure())), `is not installed on "elsewhere"`)
	})
}

func TestAnInstallationThatRefusesHoldsUpOnlyItsOwnRepos(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.signInAsApp("another", org, "successor")
		s.github.Fence("another")
		s.created().converged(s.ensure)

		s.transfer(s.name, "successor")
		assert.Empty(s, s.changes(s.ensure()))
		s.fake.Remove("successor/" + s.name)
		s.stalls("DataLost", errorOf(s.ensure()))

		s.github.Fence(org)
		assert.Contains(s, s.stalls("GitHostDenied", errorOf(s.ensure())), "IP allow list")
	})
}

func TestAnAppRenewsItsToken(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.signInAsApp("another", org)
		s.secret["installationID"] = "2"
		// By a clock that is behind, a new token is about to end.
		s.fake.Advance(-58 * time.Minute)
		before := s.created().signIns()
		s.fake.Advance(58 * time.Minute)
		s.changes(s.ensure())
		s.changes(s.ensure())
		assert.Equal(s, before+1, s.signIns())

		s.github.EndSessions()
		assert.Equal(s, step.ClassTransient, s.failure(s.ensure()).Class)
		s.changes(s.ensure())
	})
}

func TestAnAppThatCannotSignInStalls(t *testing.T) {
	on(t, []string{onGitHub}, func(s *scene) {
		s.signInAsApp(org)
		s.secret["installationID"] = "7"
		assert.Contains(s, s.stalls("GitHostDenied", errorOf(s.ensure())), "is not installed with the id 7")
		s.github.AddApp(org)
		assert.Contains(s, s.stalls("GitHostDenied", errorOf(s.ensure())),
			"does not accept the App in Secret pawl-system/git")
	})
}
