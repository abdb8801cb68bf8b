package github

import (
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	sdk "github.com/google/go-github/v57/github"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/internal/core/step"
)

// tokenMargin is how long before its expiry an installation token is replaced.
const tokenMargin = 5 * time.Minute

// installationTokens outlives a step. Its keys are digests under the App's private key, so a lookup needs that key.
var installationTokens sync.Map // digest → *sdk.InstallationToken

// signIn returns the session for the repos of an organisation or user.
func (h *host) signIn(ctx context.Context, owner string) session {
	app := h.credentials.App
	if app == nil {
		return h.session(h.credentials.Token)
	}
	if app.Installation != 0 {
		owner = "" // One token serves every owner.
	}
	return h.asInstallation(ctx, strings.ToLower(owner))
}

func (h *host) installationOn(ctx context.Context, owner string) (int64, error) {
	if id := h.credentials.App.Installation; id != 0 {
		return id, nil
	}
	if err := h.listInstallations(ctx); err != nil {
		return 0, err
	}
	installation, installed := h.installations[owner]
	if !installed {
		return 0, h.notInstalled("on " + strconv.Quote(owner))
	}
	return installation.GetID(), nil
}

func (h *host) listInstallations(ctx context.Context) error {
	if h.installations != nil {
		return nil
	}
	read := func(ctx context.Context, c *sdk.Client, page int) ([]*sdk.Installation, *sdk.Response, error) {
		return c.Apps.ListInstallations(ctx, pageOf(page))
	}
	listed, _, err := git.List(ctx, h.asApp(), "list its installations", read)
	if err != nil {
		return err
	}
	installations := map[string]*sdk.Installation{}
	for _, installation := range listed {
		// An installation on an enterprise has no login, and reaches no repo.
		if login := installation.GetAccount().GetLogin(); login != "" && installation.SuspendedAt == nil {
			installations[strings.ToLower(login)] = installation
		}
	}
	if len(installations) == 0 {
		return h.notInstalled("anywhere")
	}
	h.installations = installations
	return nil
}

func (h *host) notInstalled(where string) error {
	return step.Refusal("GitHostDenied", "the App in %s is not installed %s at %s: install it, or correct the repo's "+
		"path or installationID", h.credentials.Secret, where, h.credentials.Endpoint)
}

// asInstallation keeps the token by its owner, so that the installations are listed only for a new token.
func (h *host) asInstallation(ctx context.Context, owner string) session {
	app := h.credentials.App
	key := h.credentials.Digest(h.credentials.Endpoint, app.ID, strconv.FormatInt(app.Installation, 10), owner)
	cached, _ := installationTokens.Load(key)
	token, _ := cached.(*sdk.InstallationToken)
	if time.Until(token.GetExpiresAt().Time) < tokenMargin {
		var err error
		if token, err = h.issueToken(ctx, owner); err != nil {
			return session{Err: err}
		}
		installationTokens.Store(key, token)
	}
	s := h.session(token.GetToken())
	// GitHub may revoke a token early. If the App itself has lost its access, the next sign-in says so.
	s.Rejected = func() error {
		installationTokens.CompareAndDelete(key, token)
		return step.Transient("GitHostUnavailable", "GitHub at %s has ended the session of the App in %s, so Pawl "+
			"signs in again", h.credentials.Endpoint, h.credentials.Secret).AsRefused()
	}
	return s
}

func (h *host) issueToken(ctx context.Context, owner string) (*sdk.InstallationToken, error) {
	id, err := h.installationOn(ctx, owner)
	if err != nil {
		return nil, err
	}
	var token *sdk.InstallationToken
	// This changes nothing that outlasts the hour, so it counts as a read.
	answer, err := h.asApp().Read(ctx, "sign in", func(ctx context.Context, c *sdk.Client) (err error) {
		token, _, err = c.Apps.CreateInstallationToken(step.AsRead(ctx), id, nil)
		return err
	})
	if answer.Code == http.StatusNotFound {
		return nil, h.notInstalled("with the id " + strconv.FormatInt(id, 10))
	}
	return token, err
}

func (h *host) asApp() session {
	jwt, err := signJWT(h.credentials.App, time.Now())
	if err != nil {
		return session{Err: step.Permanent("InvalidCredentials", "the key \"privateKey\" of %s cannot sign: store "+
			"the PEM file that GitHub generated for the App", h.credentials.Secret)}
	}
	s := h.session(jwt)
	// An App's own token opens only the routes about the App.
	s.Probe = func(ctx context.Context, c *sdk.Client) error {
		_, _, err := c.Apps.Get(ctx, "")
		return err
	}
	return s
}

func signJWT(app *git.App, now time.Time) (string, error) {
	// GitHub allows ten minutes, by its own clock.
	from, until := now.Add(-time.Minute).Unix(), now.Add(8*time.Minute).Unix()
	claims, _ := json.Marshal(map[string]any{"iss": app.ID, "iat": from, "exp": until}) // These always encode.
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, app.Key, crypto.SHA256, digest[:])
	return signed + "." + encode(signature), err
}

func (h *host) SeesAllRepos(ctx context.Context, owner string) (bool, error) {
	if app := h.credentials.App; app != nil {
		err := h.listInstallations(ctx)
		installation := h.installations[strings.ToLower(owner)]
		inUse := app.Installation == 0 || app.Installation == installation.GetID()
		return inUse && installation.GetRepositorySelection() == "all", err
	}
	s := h.session(h.credentials.Token)
	var user *sdk.User
	var response *sdk.Response
	_, err := s.Read(ctx, "read its own user", func(ctx context.Context, c *sdk.Client) (err error) {
		user, response, err = c.Users.Get(ctx, "")
		return err
	})
	if err != nil || lacksRepoScope(response) {
		return false, err
	}
	if strings.EqualFold(user.GetLogin(), owner) {
		return true, nil
	}
	var membership *sdk.Membership
	_, err = s.Lookup(ctx, "read its role in "+owner, func(ctx context.Context, c *sdk.Client) (err error) {
		membership, _, err = c.Organizations.GetOrgMembership(ctx, "", owner)
		return err
	})
	return membership.GetState() == "active" && membership.GetRole() == "admin", err
}

// lacksRepoScope reports whether the token is a classic one that sees no private repo. Only those have scopes.
func lacksRepoScope(response *sdk.Response) bool {
	scopes := response.Header.Values("X-OAuth-Scopes")
	return len(scopes) > 0 && !slices.Contains(strings.Split(scopes[0], ", "), "repo")
}
