package kube

import (
	"context"
	"sync"
	"time"
)

// Session is one attempt at a step. Without one in its context, the client asks the API server every time.
type Session struct {
	// Since is the time from which this worker's reads and writes are as good as the step's own. It must be later
	// than the signal that asked for the pass, and than any step of the pass that another worker has run.
	Since time.Time
	// Local is set for a local activity.
	Local bool

	mu sync.Mutex
	// pending is closed once all work in the background has ended.
	pending chan struct{}
}

type sessionKey struct{}

// Begin returns the context for the step. The step is over once End has returned.
func (s *Session) Begin(ctx context.Context) context.Context {
	return context.WithValue(ctx, sessionKey{}, s)
}

// End waits for the writes that the step has left to the background.
func (s *Session) End() {
	s.mu.Lock()
	pending := s.pending
	s.mu.Unlock()
	if pending != nil {
		<-pending
	}
}

// sessionIn returns nil in a dry run too, whose reads see an overlay.
func sessionIn(ctx context.Context) *Session {
	session, _ := ctx.Value(sessionKey{}).(*Session)
	if isDryRun(ctx) {
		return nil
	}
	return session
}

func (s *Session) accepts(seenAt time.Time) bool {
	return !seenAt.Before(s.Since) && time.Since(seenAt) < maxStaleness
}

// inBackground runs work beside the step, after all earlier such work.
func (s *Session) inBackground(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier, done := s.pending, make(chan struct{})
	s.pending = done
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		work()
	}()
}
