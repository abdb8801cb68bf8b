// Package slack is a fake of one channel's incoming webhook. It answers with the status codes that Slack documents.
package slack

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Message is what the channel shows.
type Message struct {
	Text string
	// Active lists the mentions and links that Slack has found in it.
	Active []string
}

// Server has one webhook, at URL + Path.
type Server struct {
	URL, Path string
	// Key is the secret part of Path.
	Key string

	mu       sync.Mutex
	messages []Message
	archived bool
}

// New starts a server on loopback that lasts as long as the test.
func New(tb testing.TB) *Server {
	s := &Server{Key: rand.Text()}
	s.Path = "/services/T0/B0/" + s.Key
	listener := httptest.NewServer(s)
	tb.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

var (
	// Slack acts on whatever is in angle brackets, and finds URLs and host names by itself.
	active    = regexp.MustCompile(`<[^>]*>|\w+://\S+|\w\.[a-z]{2,}\b|(^|\s)@\w+`)
	unescaped = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">")
)

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var payload struct{ Text string }
	code, answer := http.StatusOK, "ok"
	switch {
	case r.URL.Path != s.Path:
		code, answer = http.StatusNotFound, "no_service"
	case r.Method != http.MethodPost || json.NewDecoder(r.Body).Decode(&payload) != nil:
		code, answer = http.StatusBadRequest, "invalid_payload"
	case payload.Text == "":
		code, answer = http.StatusBadRequest, "no_text"
	case s.archived:
		code, answer = http.StatusGone, "channel_is_archived"
	default:
		s.messages = append(
			s.messages,
			Message{unescaped.Replace(payload.Text), active.FindAllString(payload.Text, -1)},
		)
	}
	w.Header().Set("Content-Type", "text/html")
	w.WriteHeader(code)
	fmt.Fprint(w, answer)
}

// Archive closes the channel, or opens it again.
func (s *Server) Archive(archived bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.archived = archived
}

// Messages returns what was posted, in order.
func (s *Server) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}
