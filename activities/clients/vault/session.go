package vault

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// A token keeps the policies that its role had at the login. So a denial leads to a new login too, but seldom.
const loginAfterDenial = 5 * time.Minute

// session holds the token of a login, for all callers.
type session struct {
	client *Client
	method loginMethod
	held   atomic.Pointer[lease]

	// lock is held for a login or a renewal, and guards the fields below. Unlike a mutex, it obeys a context.
	lock        chan struct{}
	loggedIn    time.Time
	lastFailure *failedLogin
}

// failedLogin answers further logins with the same credential until its backoff is over.
type failedLogin struct {
	failure    step.Failure
	credential string
	pause      time.Duration
	until      time.Time
}

func (s *session) token(ctx context.Context) (string, error) {
	if held := s.held.Load(); held != nil && !held.ended() {
		return held.token, nil
	}
	return s.withLock(ctx, func(held *lease) (*lease, error) {
		if held != nil && !held.ended() {
			return held, nil
		}
		return s.login(ctx)
	})
}

func (s *session) replace(ctx context.Context, refused string, invalid bool) (string, error) {
	return s.withLock(ctx, func(held *lease) (*lease, error) {
		if held != nil && (held.token != refused || (!invalid && time.Since(s.loggedIn) < loginAfterDenial)) {
			return held, nil
		}
		if invalid {
			s.held.Store(nil)
		}
		return s.login(ctx)
	})
}

func (s *session) keepAlive(ctx context.Context) error {
	_, err := s.withLock(ctx, func(held *lease) (*lease, error) {
		if held != nil && !held.due() {
			return held, nil
		}
		if held != nil && held.renewable && !held.ended() {
			// Whatever is wrong with a renewal, a login fixes it or reports it.
			if renewed, err := s.client.renew(ctx, held); err == nil && !renewed.cutShort {
				return renewed, nil
			}
		}
		return s.login(ctx)
	})
	return err
}

func (s *session) credential(context.Context) (string, error) { return s.method.credential() }

func (*session) advice() string {
	return "it is that of a new login, so check the role's token_ttl and token_num_uses"
}

// withLock stores the lease that next returns, and returns its token. After a failure the earlier lease stays.
func (s *session) withLock(ctx context.Context, next func(held *lease) (*lease, error)) (string, error) {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return "", s.client.classifyError(answer{err: ctx.Err()}, request{})
	}
	held, err := next(s.held.Load())
	if err != nil {
		return "", err
	}
	s.held.Store(held)
	return held.token, nil
}

func (s *session) login(ctx context.Context) (*lease, error) {
	m := s.method
	credential, err := m.credential()
	if err != nil {
		return nil, err
	}
	var pause time.Duration
	if last := s.lastFailure; last != nil && last.credential == credential {
		if time.Now().Before(last.until) {
			return nil, new(last.failure) // A copy, because callers add to a failure.
		}
		pause = last.pause
	}
	fresh, err := s.client.requestLease(ctx, request{
		method: http.MethodPut, path: m.path, body: map[string]any{m.roleField: m.role, m.credentialField: credential},
		secrets: []string{credential}, loginChecks: m.checks,
	})
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		pause = nextPause(pause)
		// After an outage the first call should succeed, so only refusals lengthen the pause.
		if failure.Reason == reasonUnavailable {
			pause = shortestPause
		}
		until := time.Now().Add(max(pause, failure.RetryAfter))
		s.lastFailure = &failedLogin{failure: *failure, credential: credential, pause: pause, until: until}
	}
	if err != nil {
		return nil, err
	}
	s.loggedIn, s.lastFailure = time.Now(), nil
	slog.DebugContext(ctx, "Signed in to Vault", "path", m.path, "lease", fresh.ttl)
	return fresh, nil
}

// lease is a token, and what Vault has said about its life.
type lease struct {
	token     string
	renewable bool
	// cutShort is set if a renewal gave less than the one before, as it does near the token's maximum TTL.
	cutShort bool
	// asked is when Vault was asked. From then the token lives for at least ttl, or for ever if ttl is 0.
	asked time.Time
	ttl   time.Duration
}

func (l *lease) ended() bool { return l.ttl > 0 && time.Since(l.asked) >= l.ttl }

// due is true after half of the lease, which leaves the other half for an outage to pass.
func (l *lease) due() bool { return l.ttl > 0 && time.Since(l.asked) >= l.ttl/2 }

// requestLease makes a call that Vault answers with a token's life: a login, a renewal or a look-up.
func (c *Client) requestLease(ctx context.Context, r request) (*lease, error) {
	ctx, cancel := context.WithTimeout(step.AsRead(ctx), callTimeout)
	defer cancel()
	var body struct {
		Auth *struct {
			Token     string `json:"client_token"`
			Seconds   int64  `json:"lease_duration"`
			Renewable bool   `json:"renewable"`
		} `json:"auth"`
		Data *struct {
			Seconds   int64 `json:"ttl"`
			Renewable bool  `json:"renewable"`
		} `json:"data"`
	}
	asked := time.Now()
	answer := c.send(ctx, r)
	switch {
	case answer.err != nil:
		return nil, c.classifyError(answer, r)
	case answer.decode(&body) == nil && body.Auth != nil && body.Auth.Token != "":
		ttl := time.Duration(body.Auth.Seconds) * time.Second
		return &lease{token: body.Auth.Token, renewable: body.Auth.Renewable, asked: asked, ttl: ttl}, nil
	case body.Data != nil && r.method == http.MethodGet:
		ttl := time.Duration(body.Data.Seconds) * time.Second
		return &lease{token: r.token, renewable: body.Data.Renewable, asked: asked, ttl: ttl}, nil
	}
	return nil, signInFailure("what answers at %s gives no token for %s: check VAULT_ADDR, and that the sign-in "+
		"needs no second factor", c.address, r.path)
}

func (c *Client) lookUp(ctx context.Context, token string) (*lease, error) {
	return c.requestLease(ctx, request{method: http.MethodGet, path: "auth/token/lookup-self", token: token})
}

func (c *Client) renew(ctx context.Context, old *lease) (*lease, error) {
	r := request{method: http.MethodPut, path: "auth/token/renew-self", token: old.token}
	renewed, err := c.requestLease(ctx, r)
	if err != nil {
		return nil, err
	}
	// Vault counts in whole seconds, so less than a second comes back as 0, which would mean for ever.
	renewed.ttl = max(renewed.ttl, time.Nanosecond)
	renewed.cutShort = renewed.ttl < old.ttl
	return renewed, nil
}
