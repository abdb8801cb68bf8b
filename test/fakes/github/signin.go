package github

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"pawl.dev/pawl/test/certs"
	"pawl.dev/pawl/test/fakes/forge"
)

// AppID is the id of the App that AddApp registers.
const AppID = "4711"

// session is an installation token, which reaches the repos of one account.
type session struct {
	account string
	expires time.Time
}

// call is a request that has signed in. Its account is "" for the user's token, which reaches everything.
type call struct {
	*forge.Call
	account   string
	someRepos bool
}

func (c *call) hides(repo *forge.Repo) bool {
	if c.account == "" {
		return c.Hides(repo)
	}
	return repo.Private && c.someRepos
}

func (c *call) reaches(owner string) bool {
	return c.account == "" || strings.EqualFold(c.account, owner)
}

// AddApp registers the App, and returns its private key in PEM. It is installed on the accounts, with the ids 1, 2 and so on.
func (s *Server) AddApp(accounts ...string) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	s.With(func(*forge.State) { s.appKey, s.installations = &key.PublicKey, accounts })
	return certs.Block("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))
}

// DeselectRepos keeps the App's installations to selected repos, and selects none.
func (s *Server) DeselectRepos() { s.With(func(*forge.State) { s.someRepos = true }) }

// Fence refuses every request of the App's installation on the account, as an IP allow list does.
func (s *Server) Fence(account string) {
	s.With(func(*forge.State) { s.fenced = append(s.fenced, account) })
}

// DeleteToken deletes a personal token, and with it every deploy key that it has added.
func (s *Server) DeleteToken(token string) {
	s.With(func(state *forge.State) {
		state.Tokens[state.UserID(token)-1] = ""
		for _, repo := range state.Repos {
			repo.Keys = slices.DeleteFunc(repo.Keys, func(key forge.Key) bool { return key.AddedWith == token })
		}
	})
}

// EndSessions revokes every installation token.
func (s *Server) EndSessions() { s.With(func(*forge.State) { clear(s.sessions) }) }

func bearer(c *forge.Call) string {
	return strings.TrimPrefix(c.Request.Header.Get("Authorization"), "Bearer ")
}

func (s *Server) route(pattern string, handler func(*call)) {
	s.Handle(strings.Replace(pattern, "/", "/api/v3/", 1), func(c *forge.Call) {
		signedIn := s.sessions[bearer(c)]
		switch {
		case s.versionRetired && c.Request.Header.Get("X-GitHub-Api-Version") == "2022-11-28":
			c.Refuse(http.StatusGone, "Gone")
		case c.UserID(bearer(c)) == 0 && !c.Now().Before(signedIn.expires):
			c.Refuse(http.StatusUnauthorized, "Bad credentials")
		case slices.Contains(s.fenced, signedIn.account):
			c.Refuse(http.StatusForbidden, "The `"+signedIn.account+"` organization has an IP allow list enabled")
		default:
			setQuota(c, 4000, time.Hour)
			s.conditionally(c, func() { handler(&call{c, signedIn.account, s.someRepos}) })
		}
	})
}

func asUser(handler func(*call)) func(*call) {
	return func(c *call) {
		if c.account != "" {
			c.Refuse(http.StatusForbidden, "Resource not accessible by integration")
			return
		}
		handler(c)
	}
}

func (s *Server) routeApp() {
	for pattern, handler := range map[string]func(*forge.Call){
		"GET /api/v3/app":                                   func(c *forge.Call) { c.Reply(http.StatusOK, forge.Object{"slug": "pawl"}) },
		"GET /api/v3/app/installations":                     s.listInstallations,
		"POST /api/v3/app/installations/{id}/access_tokens": s.issueToken,
	} {
		s.Handle(pattern, func(c *forge.Call) {
			if !s.verifyJWT(bearer(c)) {
				c.Refuse(http.StatusUnauthorized, "A JSON web token could not be decoded")
				return
			}
			handler(c)
		})
	}
}

// verifyJWT goes by the real time, which is what the client signs by.
func (s *Server) verifyJWT(token string) bool {
	parts := strings.Split(token, ".")
	if len(parts) != 3 || s.appKey == nil {
		return false
	}
	decode := func(part string) []byte {
		decoded, _ := base64.RawURLEncoding.DecodeString(part) // What is left of a bad one fails below.
		return decoded
	}
	var header struct{ Alg string }
	var claims struct {
		Iss      json.RawMessage
		Iat, Exp int64
	}
	digest, now := sha256.Sum256([]byte(parts[0]+"."+parts[1])), time.Now().Unix()
	return rsa.VerifyPKCS1v15(s.appKey, crypto.SHA256, digest[:], decode(parts[2])) == nil &&
		json.Unmarshal(decode(parts[0]), &header) == nil && header.Alg == "RS256" &&
		json.Unmarshal(decode(parts[1]), &claims) == nil && strings.Trim(string(claims.Iss), `"`) == AppID &&
		claims.Iat <= now && now < claims.Exp && claims.Exp <= now+600
}

func (s *Server) listInstallations(c *forge.Call) {
	selection := "all"
	if s.someRepos {
		selection = "selected"
	}
	c.Reply(http.StatusOK, forge.Page(c, paging, s.installations, func(account string) forge.Object {
		id := slices.Index(s.installations, account) + 1
		return forge.Object{"id": id, "account": forge.Object{"login": account}, "repository_selection": selection}
	}))
}

func (s *Server) issueToken(c *forge.Call) {
	id := c.Number("id")
	if id < 1 || id > int64(len(s.installations)) {
		notFound(c)
		return
	}
	token := "ghs_" + rand.Text()
	s.sessions[token] = session{s.installations[id-1], c.Now().Add(time.Hour)}
	c.Reply(http.StatusCreated,
		forge.Object{"token": token, "expires_at": s.sessions[token].expires.Format(time.RFC3339)})
}
