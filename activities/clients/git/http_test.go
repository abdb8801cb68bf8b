package git

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/limiter"
)

type countingHost struct{ requests atomic.Int32 }

func (h *countingHost) RoundTrip(*http.Request) (*http.Response, error) {
	h.requests.Add(1)
	return httptest.NewRecorder().Result(), nil
}

func TestManyWritesToGitHubAreASecondApart(t *testing.T) {
	for method, want := range map[string]int{http.MethodGet: 100, http.MethodPost: writeBurst + 60} {
		synctest.Test(t, func(t *testing.T) {
			host := &countingHost{}
			pacer, ctx := writePacer{host, rand.Text()}, limiter.WithCaller(t.Context(), &limiter.Caller{})
			go func() {
				for range 100 {
					response, _ := pacer.RoundTrip(httptest.NewRequestWithContext(ctx, method, "/repos", nil))
					response.Body.Close()
				}
			}()
			time.Sleep(time.Minute + time.Millisecond)
			assert.EqualValues(t, want, host.requests.Load(), method)
			time.Sleep(time.Minute)
		})
	}
}

func TestGitHubsRateLimitStopsEveryObjectWithThatToken(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		http.Error(w, `{"message": "You have exceeded a secondary rate limit"}`, http.StatusForbidden)
	}))
	defer server.Close()
	var breakers limiter.Breakers
	for _, c := range []struct {
		object, token string
		requests      int
	}{{"a", "first", 1}, {"b", "first", 1}, {"c", "second", 2}} {
		ctx := limiter.WithCaller(t.Context(), &limiter.Caller{Breakers: &breakers, Object: c.object})
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/"+c.object, nil)
		require.NoError(t, err)
		response, err := Credentials{Type: "github", Endpoint: server.URL, Token: c.token}.HTTPClient().Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.EqualValues(t, c.requests, requests.Load(), c.object)
		assert.Equal(t, http.StatusForbidden, response.StatusCode)
	}
}

func TestOnlyStepsWithOneGitHubTokenTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		none := func(Credentials) Host { return nil }
		hosts := &Hosts{Types: map[string]func(Credentials) Host{"github": none, "gitlab": none}}
		open := func(product, token string) error {
			_, _, err := hosts.Open(t.Context(), Credentials{Type: product, Endpoint: product, Token: token})
			return err
		}
		require.NoError(t, open("github", "first"))
		require.NoError(t, open("github", "second"))
		require.NoError(t, open("gitlab", "first"))
		require.NoError(t, open("gitlab", "first"))
		require.ErrorContains(t, open("github", "first"), "ahead in the queue")
	})
}
