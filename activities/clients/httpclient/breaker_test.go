package httpclient

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/step"
)

// fleet is a worker whose objects call one host, on a simulated clock.
type fleet struct {
	breakers                 limiter.Breakers
	host                     atomic.Pointer[host]
	requests, attempts, done atomic.Int32
	wakes                    sync.Map // object → chan struct{}
	runs                     sync.WaitGroup
}

type host func(*http.Request) (*http.Response, error)

func answers(code int, body string, headers ...string) host {
	return func(*http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(code)
		fmt.Fprint(w, body)
		return w.Result(), nil
	}
}

func fails(err error) host { return func(*http.Request) (*http.Response, error) { return nil, err } }

func hangs(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

var healthy = answers(http.StatusOK, "")

func simulate(t *testing.T, h host, test func(*testing.T, *fleet)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{}
		f.host.Store(&h)
		f.breakers.Wake = func(object string) {
			if wake, ok := f.wakes.Load(object); ok {
				select {
				case wake.(chan struct{}) <- struct{}{}:
				default:
				}
			}
		}
		test(t, f)
		f.host.Store(&healthy)
		f.runs.Wait()
		time.Sleep(time.Minute) // The last wakes.
	})
}

func (f *fleet) RoundTrip(r *http.Request) (*http.Response, error) {
	f.requests.Add(1)
	time.Sleep(100 * time.Millisecond)
	return (*f.host.Load())(r)
}

// call returns what a status would say, and how long the step was postponed by.
func (f *fleet) call(object, method, path, token string) (string, time.Duration) {
	f.attempts.Add(1)
	caller := &limiter.Caller{Breakers: &f.breakers, Object: object}
	ctx, cancel := context.WithTimeout(limiter.WithCaller(context.Background(), caller), 10*time.Second)
	defer cancel()
	request := httptest.NewRequestWithContext(ctx, method, "https://host.test"+path, nil)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := Breaker{Next: f}.RoundTrip(request)
	if err != nil {
		return step.NetworkCause(err), caller.RetryAfter()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	pause := max(caller.RetryAfter(), step.RetryAfter(response.Header))
	return strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", string(body))), pause
}

func (f *fleet) get(object string) string {
	got, _ := f.call(object, http.MethodGet, "/"+object, "token")
	return got
}

// start runs objects until they succeed, with the loop's shortest backoff. Each failure must read as want.
func (f *fleet) start(t *testing.T, count int, pathOf func(int) string, want string) {
	for i := range count {
		object, wake := fmt.Sprint("object", i), make(chan struct{}, 1)
		f.wakes.Store(object, wake)
		f.runs.Go(func() {
			defer f.done.Add(1)
			for {
				got, pause := f.call(object, http.MethodGet, pathOf(i), "token")
				if got == "200" || !assert.Equal(t, want, got) {
					return
				}
				select {
				case <-time.After(max(pause, 2*time.Second)):
				case <-wake:
				}
			}
		})
		time.Sleep(100 * time.Millisecond)
	}
}

func ownPath(i int) string { return fmt.Sprint("/repos/", i) }

func onePath(int) string { return "/things" }

func TestHostThatIsDownIsProbedOnceForAll(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	for name, c := range map[string]struct {
		host   host
		pathOf func(int) string
		want   string
	}{
		"503":              {answers(http.StatusServiceUnavailable, "maintenance"), ownPath, "503 maintenance"},
		"503 at one URL":   {answers(http.StatusServiceUnavailable, "maintenance"), onePath, "503 maintenance"},
		"429 with no time": {answers(http.StatusTooManyRequests, ""), ownPath, "429"},
		"refused":          {fails(refused), ownPath, refused.Error()},
		"hanging":          {hangs, ownPath, "no answer in time"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.host, func(t *testing.T, f *fleet) {
				f.start(t, 300, c.pathOf, c.want)
				time.Sleep(270 * time.Second)
				t.Logf("%d requests and %d passes in 5 minutes", f.requests.Load(), f.attempts.Load())
				assert.Less(t, f.requests.Load(), int32(300))
				assert.Less(t, f.attempts.Load(), int32(3*300))

				f.host.Store(&healthy)
				time.Sleep(30 * time.Second)
				assert.EqualValues(t, 300, f.done.Load(), "all are woken")
			})
		})
	}
}

func brokenBelow(prefix string) host {
	return func(r *http.Request) (*http.Response, error) {
		if strings.HasPrefix(r.URL.Path, prefix) {
			return answers(http.StatusInternalServerError, "")(r)
		}
		return healthy(r)
	}
}

func TestBrokenURLsDoNotStopTheRestOfTheHost(t *testing.T) {
	for name, c := range map[string]struct {
		objects int
		pathOf  func(int) string
	}{"one repo": {1, ownPath}, "ten repos": {10, ownPath}, "one URL of many objects": {300, onePath}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, brokenBelow(strings.TrimSuffix(c.pathOf(0), "0")), func(t *testing.T, f *fleet) {
				f.start(t, c.objects, c.pathOf, "500")
				time.Sleep(time.Minute)
				for round := range 20 {
					var burst sync.WaitGroup
					for i := range 5 {
						burst.Go(func() { assert.Equal(t, "200", f.get(fmt.Sprint("healthy", round, "-", i))) })
					}
					burst.Wait()
					time.Sleep(7300 * time.Millisecond)
				}
			})
		})
	}
}

func TestOneObjectKeepsItsOwnRetries(t *testing.T) {
	simulate(t, answers(http.StatusBadGateway, ""), func(t *testing.T, f *fleet) {
		for i := range 10 {
			_, pause := f.call("object", http.MethodGet, ownPath(i), "token")
			assert.Zero(t, pause)
		}
		assert.EqualValues(t, 10, f.requests.Load())
	})
}

func TestUntrustedCertificateIsNoOutage(t *testing.T) {
	simulate(t, fails(&tls.CertificateVerificationError{Err: io.ErrNoProgress}), func(t *testing.T, f *fleet) {
		for i := range 10 {
			f.get(fmt.Sprint("object", i))
		}
		assert.EqualValues(t, 10, f.requests.Load())
	})
}

func TestRateLimitHoldsForTheWholeCredential(t *testing.T) {
	simulate(t, answers(http.StatusTooManyRequests, "", "Retry-After", "600"), func(t *testing.T, f *fleet) {
		require.Equal(t, "429", f.get("first"))
		f.host.Store(&healthy)
		f.start(t, 100, ownPath, "429")
		time.Sleep(580 * time.Second)
		assert.EqualValues(t, 1, f.requests.Load())
		assert.EqualValues(t, 101, f.attempts.Load())
		got, _ := f.call("other", http.MethodGet, "/other", "another token")
		assert.Equal(t, "200", got)

		time.Sleep(20 * time.Second)
		assert.EqualValues(t, 100, f.done.Load())
	})
}

func TestRepeatedAnswerHoldsNoSecretOfItsRequest(t *testing.T) {
	const secret = "glpat-0123456789abcdef"
	for method, want := range map[string]string{http.MethodGet: "503 bad [redacted]", http.MethodPost: "503"} {
		simulate(t, answers(http.StatusServiceUnavailable, "bad "+secret), func(t *testing.T, f *fleet) {
			for i := range 4 {
				f.call(fmt.Sprint("object", i), method, ownPath(i), secret)
			}
			assert.Equal(t, want, f.get("stranger"))
			assert.EqualValues(t, 4, f.requests.Load())
		})
	}
}
