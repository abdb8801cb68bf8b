package vault

import (
	"context"
	"errors"
	"log/slog"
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

	// turn is taken for a login or a renewal, and guards the rest. Unlike a mutex, it can be given up on.
	turn     chan struct{}
	loggedIn time.Time
	setback  *setback
}

// setback is a failed login, which stands for those with the same credential until a pause is over.
type setback struct {
	failure    step.Failure
	credential string
	pause      time.Duration
	until      time.Time
}

// err returns a copy, because callers add to a failure.
func (s *setback) err() error { return new(s.failure) }

func (s *session) token(ctx context.Context) (string, error) {
	if held := s.held.Load(); held != nil && !held.ended() {
		return held.token, nil
	}
	return s.inTurn(ctx, func(held *lease) (*lease, error) {
		if held != nil && !held.ended() {
			return held, nil
		}
		return s.login(ctx)
	})
}

func (s *session) replace(ctx context.Context, refused string, invalid bool) (string, error) {
	return s.inTurn(ctx, func(held *lease) (*lease, error) {
		if held != nil && (held.token != refused || (!invalid && time.Since(s.loggedIn) < loginAfterDenial)) {
			return held, nil
		}
		if invalid {
			s.held.Store(nil)
		}
		return s.login(ctx)
	})
}

func (s *session) tend(ctx context.Context) error {
	_, err := s.inTurn(ctx, func(held *lease) (*lease, error) {
		if held != nil && !held.due() {
			return held, nil
		}
		if held != nil && held.renewable && !held.ended() {
			// Whatever is wrong with a renewal, a login mends it or reports it.
			if renewed, err := s.client.renew(ctx, held); err == nil && !renewed.cutShort {
				return renewed, nil
			}
		}
		return s.login(ctx)
	})
	return err
}

func (s *session) credential(context.Context) (string, error) { return s.method.credential() }

func (*session) cure() string {
	return "it is that of a new login, so check the role's token_ttl and token_num_uses"
}

// inTurn holds on to the lease that next returns, and returns its token. After a failure the earlier lease keeps serving.
func (s *session) inTurn(ctx context.Context, next func(held *lease) (*lease, error)) (string, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return "", s.client.sortError(answer{err: ctx.Err()}, request{})
	}
	held, err := next(s.held.Load())
	if err != nil {
		return "", err
	}
	s.held.Store(held)
	return held.token, nil
}

func (s *session) login(ctx context.Context) (*lease, error) {
	credential, err := s.method.credential()
	if err != nil {
		return nil, err
	}
	var pause time.Duration
	if last := s.setback; last != nil && last.credential == credential {
		if time.Now().Before(last.until) {
			return nil, last.err()
		}
		pause = last.pause
	}
	fresh, err := s.method.login(ctx, s.client, credential)
	if failure, sorted := errors.AsType[*step.Failure](err); sorted {
		// After an outage the first call should succeed, so only refusals lengthen the pause.
		if pause = longer(pause); failure.Reason == reasonUnavailable {
			pause = shortestPause
		}
		s.setback = &setback{failure: *failure, credential: credential, pause: pause, until: time.Now().Add(max(pause, failure.RetryAfter))}
	}
	if err != nil {
		return nil, err
	}
	s.loggedIn, s.setback = time.Now(), nil
	slog.DebugContext(ctx, "Signed in to Vault", "path", s.method.path, "lease", fresh.ttl)
	return fresh, nil
}
