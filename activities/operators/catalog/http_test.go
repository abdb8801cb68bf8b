package catalog

import (
	"compress/gzip"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"pawl.dev/pawl/internal/core/step"
)

func example(t *testing.T) string {
	content, err := os.ReadFile("../../../examples/operators/catalog/greeter.yaml")
	require.NoError(t, err)
	return string(content)
}

func get(t *testing.T, url string, roots []byte, last sourceID) (fetched, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	return download(request, roots, last)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestUnchangedCatalogIsNotParsedAgain(t *testing.T) {
	modified := time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat)
	for name, c := range map[string]struct {
		modified, date string
		downloads      int
	}{
		"as catalogd serves it":               {modified: modified, downloads: 1},
		"changed in the second of the answer": {modified: modified, date: modified, downloads: 2},
		"with nothing to tell it by":          {downloads: 2},
	} {
		downloads, content := 0, example(t)
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if since := r.Header.Get("If-Modified-Since"); since != "" && since == c.modified {
				w.WriteHeader(http.StatusNotModified)
				return
			}
			downloads++
			for header, value := range map[string]string{"Last-Modified": c.modified, "Date": c.date, "Content-Encoding": "gzip"} {
				if value != "" {
					w.Header().Set(header, value)
				}
			}
			packer := gzip.NewWriter(w)
			_, _ = io.WriteString(packer, content)
			assert.NoError(t, packer.Close())
		})
		first, err := get(t, url, nil, sourceID{})
		require.NoError(t, err, name)
		assert.NotNil(t, first.content.Package("greeter"), name)
		second, err := get(t, url, nil, first.sourceID)
		require.NoError(t, err, name)
		assert.Nil(t, second.content, name)
		assert.Equal(t, c.downloads, downloads, name)
	}
}

func TestFailuresOfAServerAreSorted(t *testing.T) {
	content := example(t)
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    step.Failure
	}{
		"busy": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusTooManyRequests)
		}, step.Failure{Class: step.ClassTransient, Message: "answers 429 Too Many Requests", RetryAfter: 7 * time.Second}},
		"cut off": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100000")
			_, _ = io.WriteString(w, content)
		}, step.Failure{Class: step.ClassTransient, Message: "unexpected EOF"}},
		"a sign-in page": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<html><body>Sign in</body></html>")
		}, step.Failure{Class: step.ClassPermanent, Message: "/all"}},
		"empty": {func(http.ResponseWriter, *http.Request) {}, step.Failure{Class: step.ClassPermanent, Message: "cannot be used"}},
	} {
		_, err := get(t, serve(t, c.handler)+"/all?token=hush", nil, sourceID{})
		var failure *step.Failure
		require.ErrorAs(t, err, &failure, name)
		assert.Equal(t, []any{c.want.Class, c.want.RetryAfter}, []any{failure.Class, failure.RetryAfter}, name)
		assert.Contains(t, failure.Message, c.want.Message, name)
		assert.NotContains(t, failure.Message, "hush", name)
	}
}

func TestRedirectGivesNoSecretAway(t *testing.T) {
	content := example(t)
	var referers []string
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) {
		referers = append(referers, r.Referer())
		_, _ = io.WriteString(w, content)
	})
	redirect := http.RedirectHandler(mirror, http.StatusFound)
	_, err := get(t, serve(t, redirect.ServeHTTP)+"?token=hush", nil, sourceID{})
	require.NoError(t, err)

	secure := httptest.NewTLSServer(redirect)
	t.Cleanup(secure.Close)
	_, err = get(t, secure.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}),
		sourceID{})
	assert.ErrorContains(t, err, "it redirects to plain HTTP")
	assert.Equal(t, []string{""}, referers)
}

func TestAuthorityIsTrustedHoweverItWasSaved(t *testing.T) {
	content := example(t)
	server := httptest.NewUnstartedServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	_, err := get(t, server.URL, nil, sourceID{})
	assert.ErrorContains(t, err, "spec.caBundleRef")

	clean := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, file := range []string{clean, strings.TrimSpace(clean), "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), wide} {
		roots, err := joinRoots(map[string][]byte{"a": []byte("a note with no line end"), "b": []byte(file)})
		require.NoError(t, err)
		_, err = get(t, server.URL, roots, sourceID{})
		assert.NoError(t, err)
	}
	roots, err := joinRoots(nil)
	require.NoError(t, err)
	_, err = get(t, server.URL, roots, sourceID{})
	assert.ErrorContains(t, err, "holds no PEM certificate")
}
