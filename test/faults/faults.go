package faults

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// LoseReply lets the server act, and then drops the connection.
func LoseReply(_ http.ResponseWriter, forward func(http.ResponseWriter)) {
	forward(httptest.NewRecorder())
	panic(http.ErrAbortHandler)
}

// Answer replies in the server's place. Headers are given as name and value in turn.
func Answer(code int, body string, headers ...string) Fault {
	return func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

// Gate holds requests until it is opened, at the latest when the test ends.
type Gate struct {
	tb            testing.TB
	reached, open chan struct{}
	reach         func()
	requests      atomic.Int32
	// Open lets every held request go on.
	Open func()
}

// NewGate returns a gate that is closed. Make it after the proxy, so that it opens before that is closed.
func NewGate(tb testing.TB) *Gate {
	g := &Gate{tb: tb, reached: make(chan struct{}), open: make(chan struct{})}
	g.reach, g.Open = sync.OnceFunc(func() { close(g.reached) }), sync.OnceFunc(func() { close(g.open) })
	tb.Cleanup(g.Open)
	return g
}

// Before is the fault that holds a request before the server sees it.
func (g *Gate) Before(w http.ResponseWriter, forward func(http.ResponseWriter)) {
	g.requests.Add(1)
	g.reach()
	<-g.open
	forward(w)
}

// After is the fault that lets the server act, and then holds and drops its reply.
func (g *Gate) After(_ http.ResponseWriter, forward func(http.ResponseWriter)) {
	forward(httptest.NewRecorder())
	g.reach()
	<-g.open
	panic(http.ErrAbortHandler)
}

// Requests returns how many requests have come to Before.
func (g *Gate) Requests() int { return int(g.requests.Load()) }

// AwaitRequest returns once a request is being held.
func (g *Gate) AwaitRequest() {
	g.tb.Helper()
	select {
	case <-g.reached:
	case <-time.After(2 * time.Minute):
		g.tb.Fatal("no request reached the gate")
	}
}
