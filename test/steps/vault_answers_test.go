package steps

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"

	vaultapi "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/test/faults"
)

func requireTransient(t *testing.T, err error, part string) {
	t.Helper()
	var failure *step.Failure
	require.ErrorAs(t, err, &failure)
	require.Equal(t, step.ClassTransient, failure.Class, failure.Message)
	require.Contains(t, failure.Message, part)
}

func TestAGatewaysAnswerIsNeitherAMissingSecretNorASuccess(t *testing.T) {
	k := newKeeping(t)
	const page = "<html><body>Sign in</body></html>"
	answers := map[string]faults.Fault{
		"404 with text/html":     faults.Answer(http.StatusNotFound, page),
		"403 with text/html":     faults.Answer(http.StatusForbidden, page),
		"200 with text/html":     faults.Answer(http.StatusOK, page),
		"200 with an empty body": faults.Answer(http.StatusOK, ""),
		"303 with an empty body": faults.Answer(http.StatusSeeOther, ""),
		"200 with text/plain":    faults.Answer(http.StatusOK, `{"data": {}, "errors": []}`),
		"404 with application/json": faults.Answer(
			http.StatusNotFound,
			`{"data": {}}`,
			"Content-Type",
			"application/json",
		),
	}
	refused := func(method, pathPart string, do func() (step.Result, error)) {
		t.Helper()
		for named, answer := range answers {
			k.proxy.Always(method, pathPart, answer)
			_, err := do()
			requireTransient(t, err, "is not Vault's API ("+named+")")
			k.proxy.Heal()
		}
	}
	sync := func() (step.Result, error) { return k.Sync(k.Ctx, []v1alpha1.VaultSecret{generatedAt("a")}) }
	refused(http.MethodGet, "/data/", sync)
	assert.False(t, k.Exists(k.copy()), "nothing was generated")
	refused(http.MethodPut, "/data/", sync)
	k.proxy.Once(http.MethodPut, "/data/", faults.Answer(http.StatusNoContent, ""))
	_, err := sync()
	requireTransient(t, err, "is not Vault's API (204")
	k.sync(generatedAt("a"))

	refused(http.MethodPut, "/delete/", func() (step.Result, error) {
		return k.Retire(k.Ctx, v1alpha1.DeletionPolicyArchive)
	})
	refused(http.MethodDelete, "/metadata/", func() (step.Result, error) {
		return k.Retire(k.Ctx, v1alpha1.DeletionPolicyDelete)
	})
	assert.True(t, k.inUse())
	assert.NotNil(t, k.data("a", 1))
}

// withoutInvalidToken words a denial as OpenBao and older versions of Vault do.
func withoutInvalidToken(w http.ResponseWriter, forward func(http.ResponseWriter)) {
	answer := httptest.NewRecorder()
	forward(answer)
	body := answer.Body.String()
	if answer.Code == http.StatusForbidden {
		body = `{"errors": ["permission denied"]}`
	} else {
		maps.Copy(w.Header(), answer.Header())
	}
	w.WriteHeader(answer.Code)
	fmt.Fprint(w, body)
}

func TestAnInvalidTokenIsToldFromADenialWithoutVaultsWords(t *testing.T) {
	s := parallel(t)
	door := s.NewVaultDoor(httptest.NewServer)
	door.Always(http.MethodGet, "/", withoutInvalidToken)
	_, read := s.reader(door, s.AppRole())
	assert.ErrorContains(t, read("other"), "does not let Pawl read other/data/")
	assert.Equal(t, 1, door.Count("/login"))

	s.VaultWrite("auth/token/revoke", map[string]any{"token": door.LastToken()})
	require.NoError(t, read("kv"))
	assert.Equal(t, 2, door.Count("/login"))

	file := s.SwapCredential(filepath.Join(t.TempDir(), "token"), "hvs.wrong-but-still-secret")
	client, read := s.reader(door, settings.VaultAuth{TokenFile: file})
	assert.ErrorContains(t, read("kv"), "wrong or has expired")
	_, err := client.CheckSignIn(s.Ctx)
	assert.ErrorContains(t, err, "wrong or has expired")
}

func TestAStandbyThatMissedAnUndeleteCostsNoValue(t *testing.T) {
	k := newKeeping(t)
	theirs := map[string]any{"password": "in use", "other": "key"}
	k.Store(k.at("a"), theirs)
	require.NoError(t, env.vault.KVv2("kv").Delete(k.Ctx, k.at("a")))
	var stale *httptest.ResponseRecorder
	k.proxy.Always(http.MethodGet, "/data/", func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if stale == nil {
			stale = httptest.NewRecorder()
			forward(stale)
		}
		maps.Copy(w.Header(), stale.Header())
		faults.Answer(stale.Code, stale.Body.String())(w, nil)
	})
	k.Adopt = true
	for range 2 {
		_, err := k.Sync(k.Ctx, []v1alpha1.VaultSecret{generatedAt("a")})
		requireTransient(t, err, "does not show its values yet")
	}
	k.proxy.Heal()
	k.sync(generatedAt("a"))
	assert.Equal(t, theirs, k.data("a", 1))
}

func TestAStandbyIsToldOfPawlsOwnWrite(t *testing.T) {
	k := newKeeping(t)
	address, err := url.Parse(env.VaultURL())
	require.NoError(t, err)
	active, index := httputil.NewSingleHostReverseProxy(address), "aW5kZXg="
	var behind atomic.Bool
	// From the first write on, this standby is behind, and has no secret.
	standby := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodGet:
			behind.Store(true)
			w.Header().Set(vaultapi.HeaderIndex, index)
			active.ServeHTTP(w, r)
		case !behind.Load():
			active.ServeHTTP(w, r)
		case r.Header.Get(vaultapi.HeaderIndex) == index:
			faults.Answer(http.StatusPreconditionFailed, `{"errors": ["required index state not present"]}`)(w, nil)
		default:
			faults.Answer(http.StatusNotFound, `{"errors": []}`)(w, nil)
		}
	}))
	t.Cleanup(standby.Close)
	file := k.SwapCredential(filepath.Join(t.TempDir(), "token"), env.vaultToken)
	k.Vault, err = vault.New(standby.URL, settings.VaultAuth{TokenFile: file})
	require.NoError(t, err)

	_, err = k.Sync(k.Ctx, []v1alpha1.VaultSecret{generatedAt("a")})
	requireTransient(t, err, "answers 412 (required index state not present)")
	behind.Store(false)
	assert.Empty(t, k.sync(generatedAt("a")))
	k.data("a", 1)
}
