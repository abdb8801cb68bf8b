package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/core/limiter"
	"pawl.dev/pawl/internal/core/object"
)

// hookedServer is an API server with a webhook that hangs in the namespaces named hung…, and a worker with 16 slots.
type hookedServer struct {
	latency       time.Duration
	backlog       backlog
	breakers      limiter.Breakers
	slots         *limiter.Slots
	held, running atomic.Int32
	steps         sync.WaitGroup
}

func (s *hookedServer) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	time.Sleep(s.latency)
	if strings.Contains(r.URL.Path, "/namespaces/hung") {
		s.held.Add(1)
		time.Sleep(30 * time.Second)
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprint(w, `{"message": "Internal error occurred: failed calling webhook \"policy.example.com\": `+
			`failed to call webhook: Post \"https://policy.svc:8443/?timeout=30s\": context deadline exceeded"}`)
	}
	return w.Result(), nil
}

func (s *hookedServer) step(name, method, namespace string) (time.Duration, error) {
	if err := s.slots.Acquire(context.Background()); err != nil {
		return 0, err
	}
	defer s.slots.Release()
	s.running.Add(1)
	defer s.running.Add(-1)
	caller := &limiter.Caller{Breakers: &s.breakers, Object: name}
	caller.Hold(s.slots, name)
	request := httptest.NewRequestWithContext(limiter.WithCaller(context.Background(), caller),
		method, "/api/v1/namespaces/"+namespace+"/secrets", nil)
	response, err := webhookGuard{s, &s.backlog}.RoundTrip(request)
	if err == nil {
		err = response.Body.Close()
	}
	return caller.RetryAfter(), classify(err, "create", object.Ref{Kind: "Secret", Namespace: namespace, Name: "s"})
}

func TestHangingWebhookTakesNoSlotAndIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &hookedServer{latency: 5 * time.Millisecond, slots: limiter.NewSlots(16)}
		for i := range 300 {
			s.steps.Go(func() {
				pause, err := s.step(fmt.Sprint("run", i), http.MethodPost, "hung")
				assert.Error(t, err)
				assert.GreaterOrEqual(t, pause, limiter.ShortestPostponement, "Temporal does not try again")
			})
		}
		time.Sleep(time.Second)
		for range 16 {
			require.True(t, s.slots.TryAcquire())
		}
		for range 16 {
			s.slots.Release()
		}
		_, err := s.step("other", http.MethodPost, "healthy")
		require.NoError(t, err)
		s.steps.Wait()
		held := s.held.Load()
		assert.LessOrEqual(t, held, int32(maxStuckInNamespace+16))

		for i := range 300 {
			s.steps.Go(func() {
				_, err := s.step(fmt.Sprint("run", i), http.MethodPost, "hung")
				assert.EqualError(t, err, `cannot create Secret hung/s: the admission webhook "policy.example.com" `+
					`does not answer in time: fix it, or remove it from its webhook configuration`)
			})
		}
		s.steps.Wait()
		assert.LessOrEqual(t, s.held.Load(), held+2, "only probes are sent")
	})
}

func TestWebhookOnEveryNamespaceHoldsABoundedNumberOfWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &hookedServer{latency: 5 * time.Millisecond, slots: limiter.NewSlots(16)}
		for i := range 300 {
			s.steps.Go(func() {
				_, err := s.step(fmt.Sprint("run", i), http.MethodPost, fmt.Sprint("hung", i))
				assert.ErrorContains(t, err, "webhook")
			})
		}
		s.steps.Wait()
		assert.LessOrEqual(t, s.held.Load(), int32(maxStuckAnywhere+16))
	})
}

func TestServerThatIsSlowForAllGetsNoMoreRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &hookedServer{latency: 400 * time.Millisecond, slots: limiter.NewSlots(16)}
		for i := range 1000 {
			s.steps.Go(func() {
				_, err := s.step(fmt.Sprint("run", i), http.MethodGet, "healthy")
				assert.NoError(t, err)
			})
		}
		time.Sleep(5*time.Second + time.Millisecond)
		assert.EqualValues(t, 16, s.running.Load())
		s.steps.Wait()
	})
}
