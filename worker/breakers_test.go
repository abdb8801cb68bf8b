package worker

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/activities/clients/homeserver"
	"pawl.dev/pawl/activities/clients/registry"
	"pawl.dev/pawl/activities/clients/vault"
	"pawl.dev/pawl/activities/clients/web"
	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/settings"
)

const objects = 50

// requestsOf has many objects call a host that always fails, and returns how many requests the host gets.
func requestsOf(t *testing.T, code int, body string, call func(ctx context.Context, url, name string) error) int {
	var requests atomic.Int32
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		http.Error(w, body, code)
	}))
	defer host.Close()
	var breakers limiter.Breakers
	for i := range objects {
		caller := &limiter.Caller{Breakers: &breakers, Object: fmt.Sprint("object", i)}
		require.Error(t, call(limiter.WithCaller(t.Context(), caller), host.URL, caller.Object))
	}
	return int(requests.Load())
}

func ping(ctx context.Context, url, name string) error {
	client, _ := homeserver.New("")
	return client.Ping(ctx, url, name, name, false)
}

func TestEveryClientSparesAHostThatIsDown(t *testing.T) {
	t.Setenv("VAULT_TOKEN", "a-token")
	for name, call := range map[string]func(ctx context.Context, url, name string) error{
		"homeserver": ping,
		"registry": func(ctx context.Context, url, name string) error {
			_, err := registry.Resolve(ctx, strings.TrimPrefix(url, "http://")+"/"+name+":v1", registry.Access{})
			return err
		},
		"API": func(ctx context.Context, url, name string) error {
			connection, err := web.ParseConnection(object.Ref{}, map[string][]byte{"url": []byte(url)})
			require.NoError(t, err)
			_, err = new(web.Client).Send(ctx, connection, web.Request{Method: http.MethodGet, Path: "/" + name})
			return err
		},
		"Vault": func(ctx context.Context, url, name string) error {
			client, err := vault.New(url, settings.Default().VaultAuth)
			require.NoError(t, err)
			return client.CheckMount(ctx, name)
		},
	} {
		requests := requestsOf(t, http.StatusServiceUnavailable, "", call)
		assert.Positive(t, requests, name)
		assert.Less(t, requests, objects/2, name)
	}
}

func TestBridgesThatAreDownAreNoOutageOfTheirHomeserver(t *testing.T) {
	assert.Equal(t, objects, requestsOf(t, http.StatusBadGateway, `{"errcode": "M_CONNECTION_FAILED"}`, ping))
}
