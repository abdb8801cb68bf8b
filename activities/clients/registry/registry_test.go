package registry

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/operators/olm"
	local "pawl.dev/pawl/test/registry"
)

const password = "s3cr3t-of-the-registry"

var oneFile = fstest.MapFS{"catalog.json": {Data: []byte("{}")}}

// start returns a registry, and the name of a catalog in it.
func start(t *testing.T, options local.Options) (*local.Registry, string) {
	t.Helper()
	server, err := local.Start(options)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	image, err := server.PushCatalog("team/catalog:latest", oneFile)
	require.NoError(t, err)
	return server, image
}

// inFront puts a server before a registry, and returns the catalog's name there.
func inFront(t *testing.T, handler http.HandlerFunc) string {
	front := httptest.NewServer(handler)
	t.Cleanup(front.Close)
	return front.Listener.Addr().String() + "/team/catalog:latest"
}

// fails pulls twice, since a message must stay the same while its cause does.
func fails(
	t *testing.T,
	image string,
	access Access,
	class step.Class,
	reason, words string,
) (retryAfter time.Duration) {
	t.Helper()
	var failure *step.Failure
	_, err := PullCatalog(t.Context(), image, access)
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, class, failure.Class)
	assert.Equal(t, reason, failure.Reason)
	assert.Contains(t, failure.Message, words)
	assert.NotContains(t, failure.Message, password)
	_, again := PullCatalog(t.Context(), image, access)
	assert.EqualError(t, again, failure.Message)
	return failure.RetryAfter
}

func pulled(t *testing.T, image string, access Access) map[string]string {
	t.Helper()
	content, err := PullCatalog(t.Context(), image, access)
	require.NoError(t, err)
	defer func() { assert.NoError(t, content.Close()) }()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(content, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(content, name)
		files[name] = string(data)
		return err
	}))
	return files
}

func secret(name, key, content string) PullSecret {
	return PullSecret{name, map[string][]byte{key: []byte(content)}}
}

func TestExamplesArrive(t *testing.T) {
	server, _ := start(t, local.Options{})
	image, err := server.PushOperators("examples:v1", os.DirFS("../../../examples/operators/catalog"),
		os.DirFS("../../../examples/operators/bundles"))
	require.NoError(t, err)
	assert.Contains(t, pulled(t, image, Access{})["postcard.yaml"], "image: "+server.Host()+"/postcard:v0.1.0\n")

	content, err := PullBundle(t.Context(), server.Host()+"/postcard:v0.1.0", Access{})
	require.NoError(t, err)
	assert.NoError(t, fstest.TestFS(content, "manifests/csv.yaml", "metadata/annotations.yaml"))
	bundle, err := olm.Parse(content)
	require.NoError(t, err)
	assert.Equal(t, "postcard.v0.1.0", bundle.Name)
	assert.NoError(t, content.Close())

	_, err = PullBundle(t.Context(), image, Access{})
	assert.ErrorContains(t, err, "it has no folder /manifests")
	fails(t, server.Host()+"/postcard:v0.1.0", Access{}, step.ClassPermanent, "InvalidImage",
		"it has no label "+labelConfigs)
}

func TestResolve(t *testing.T) {
	server, image := start(t, local.Options{})
	first, err := Resolve(t.Context(), image, Access{})
	require.NoError(t, err)
	again, err := Resolve(t.Context(), first, Access{})
	require.NoError(t, err)
	assert.Equal(t, first, again)
	assert.Equal(t, []string{"GET /v2/", "HEAD /v2/team/catalog/manifests/latest"}, server.Requests())

	withoutHead, err := Resolve(t.Context(), inFront(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		server.ServeHTTP(w, r)
	}), Access{})
	require.NoError(t, err)
	assert.Equal(t, filepath.Base(first), filepath.Base(withoutHead))

	_, err = server.PushCatalog("team/catalog:latest", fstest.MapFS{"other.json": {}})
	require.NoError(t, err)
	moved, err := Resolve(t.Context(), image, Access{})
	require.NoError(t, err)
	assert.NotEqual(t, first, moved)
	assert.Equal(t, map[string]string{"catalog.json": "{}"}, pulled(t, first, Access{}))
	assert.Equal(t, map[string]string{"other.json": ""}, pulled(t, image, Access{}))
}

func TestPullSecrets(t *testing.T) {
	server, image := start(t, local.Options{Username: "pawl", Password: password})
	machine := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(machine, "config.json"), server.DockerConfigJSON(), 0o600))
	t.Setenv("DOCKER_CONFIG", machine)
	fails(t, image, Access{}, step.ClassTransient, "RegistryDenied", "denies anonymous access")

	right := secret("right", ".dockerconfigjson", "\uFEFF"+string(server.DockerConfigJSON())+"\r\n")
	old := secret("old", ".dockercfg",
		fmt.Sprintf(`{"https://%s/v1/": {"auth": %q}}`, server.Host(),
			base64.StdEncoding.EncodeToString([]byte("pawl:"+password))))
	wrong := secret("wrong", ".dockercfg",
		fmt.Sprintf(`{%q: {"username": "other", "password": %q}}`, server.Host(), password))
	for _, secrets := range [][]PullSecret{{right}, {old}, {wrong, right}} {
		assert.Len(t, pulled(t, image, Access{PullSecrets: secrets}), 1)
	}
	fails(t, image, Access{PullSecrets: []PullSecret{wrong}}, step.ClassTransient, "RegistryDenied",
		"with the pull secret wrong")
	for _, broken := range []PullSecret{
		secret("broken", "token", password),
		secret("broken", ".dockerconfigjson", password),
		secret("broken", ".dockercfg", fmt.Sprintf(`{%q: {"auth": %q}}`, server.Host(), password)),
	} {
		fails(t, image, Access{PullSecrets: []PullSecret{broken}}, step.ClassPermanent, "InvalidPullSecret",
			"pull secret broken")
	}
}

func TestWhichEntryCoversAnImage(t *testing.T) {
	for _, c := range []struct {
		key, repo string
		covers    bool
	}{
		{"https://index.docker.io/v1/", "team/catalog", true},
		{"docker.io/team", "docker.io/team/catalog", true},
		{"*.example.com", "eu.example.com/catalog", true},
		{"[::1]:5000", "[::1]:5000/catalog", true},
		{"*.example.com", "a.b.example.com/catalog", false},
		{"example.com", "example.com:5000/catalog", false},
		{"example.com", "example.com.test/catalog", false},
		{"example.com/team", "example.com/teammate/catalog", false},
	} {
		repo, err := name.NewRepository(c.repo)
		require.NoError(t, err)
		assert.Equal(t, c.covers, covers(c.key, repo), "%+v", c)
	}
}

func TestTokenService(t *testing.T) {
	server, _ := start(t, local.Options{})
	image := inFront(t, func(w http.ResponseWriter, r *http.Request) {
		switch user, given, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && user == "pawl":
			fmt.Fprint(w, `{"token": "granted"}`)
		case r.URL.Path == "/token":
			fmt.Fprintf(w, `{"complaint": "%s at %s"}`, given, time.Now())
		case r.Header.Get("Authorization") != "Bearer granted":
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			server.ServeHTTP(w, r)
		}
	})
	as := func(user string) Access {
		host, _, _ := strings.Cut(image, "/")
		return Access{
			PullSecrets: []PullSecret{
				secret("login", ".dockercfg",
					fmt.Sprintf(`{%q: {"username": %q, "password": %q}}`, host, user, password)),
			},
		}
	}
	assert.Len(t, pulled(t, image, as("pawl")), 1)
	fails(t, image, as("other"), step.ClassTransient, "RegistryUnavailable", "malformed")
}

func TestCABundle(t *testing.T) {
	server, image := start(t, local.Options{TLS: true})
	assert.Len(t, pulled(t, image, Access{CABundle: server.CABundle()}), 1)
	fails(t, image, Access{}, step.ClassTransient, "RegistryUnavailable", "unknown authority")
	fails(t, image, Access{CABundle: []byte("none")}, step.ClassPermanent, "InvalidCABundle", "PEM")
}

func TestPlainHTTPMustBeAskedFor(t *testing.T) {
	server, _ := start(t, local.Options{})
	for _, allowed := range []bool{false, true} {
		wire, err := newGuard(Access{PlainHTTP: allowed})
		require.NoError(t, err)
		// Whatever the name, only this test's registry is reached.
		wire.Proxy, wire.DialContext = nil, func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.Host())
		}
		ref, err := name.ParseReference("registry.test/team/catalog", name.Insecure)
		require.NoError(t, err)
		logins, _ := loginsFor(ref.Context(), nil)
		_, err = signIn(t.Context(), ref, logins[0], wire)
		if allowed {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, classifyError(err, ref, nil), "allow plain HTTP")
			assert.Empty(t, server.Requests())
		}
	}
}

func TestOutages(t *testing.T) {
	server, image := start(t, local.Options{})
	fails(t, server.Host()+"/none:v1", Access{}, step.ClassTransient, "ImageNotFound", "/none:v1 was not found")
	fails(t, "https://pawl:"+password+"@"+image, Access{}, step.ClassPermanent, "InvalidImage", "no scheme or login")
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		server.Fail(status, 90*time.Second)
		before := len(server.Requests())
		retryAfter := fails(t, image, Access{}, step.ClassTransient, "RegistryUnavailable", http.StatusText(status))
		assert.Equal(t, 90*time.Second, retryAfter)
		assert.Len(t, server.Requests(), before+2, "one request for each pull, and no retry")
	}
	server.Fail(0, 0)
	assert.Len(t, pulled(t, image, Access{}), 1)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := PullCatalog(cancelled, image, Access{})
	assert.ErrorIs(t, err, context.Canceled)
	server.Close()
	fails(t, image, Access{}, step.ClassTransient, "RegistryUnavailable", "connection refused")
}

func TestDamageOnTheWayIsTransient(t *testing.T) {
	server, _ := start(t, local.Options{})
	for words, damage := range map[string]func([]byte) []byte{
		"broke off":                 func(layer []byte) []byte { return layer[:len(layer)/2] },
		"does not match its digest": func(layer []byte) []byte { layer[len(layer)/2]++; return layer },
	} {
		fails(t, inFront(t, func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			server.ServeHTTP(answer, r)
			if !strings.HasPrefix(answer.Body.String(), string(gzipMagic)) {
				server.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Content-Length", fmt.Sprint(answer.Body.Len()))
			_, _ = w.Write(damage(answer.Body.Bytes()))
		}), Access{}, step.ClassTransient, "RegistryUnavailable", words)
	}
}

func TestSilenceEndsADownload(t *testing.T) {
	host, _, _ := strings.Cut(inFront(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}), "/")
	wire, err := newGuard(Access{})
	require.NoError(t, err)
	wire.silence = 50 * time.Millisecond
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+host, nil)
	require.NoError(t, err)
	response, err := wire.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
	}
	assert.Contains(t, causeAndAdvice(err), "no answer in time")
}
