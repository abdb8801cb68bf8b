package fleetapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	callTimeout = 30 * time.Second
	maxReason   = 1000
)

// call is a request whose body has been read.
type call struct {
	*http.Request
	body []byte
}

// reply has no body if that is nil.
type reply struct {
	code int
	body any
}

type handler func(*call) (reply, error)

// refusal is an error with the status that the caller gets.
type refusal struct {
	code   int
	Reason string `json:"reason"`
}

func (r *refusal) Error() string { return r.Reason }

func refuse(code int, format string, args ...any) *refusal {
	return &refusal{code, text.Line(fmt.Sprintf(format, args...), maxReason)}
}

// refusalOf passes on the API server's verdict on a call that was made with the caller's token.
func refusalOf(err error) *refusal {
	if known, ok := errors.AsType[*refusal](err); ok {
		return known
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code >= http.StatusBadRequest {
		return refuse(int(status.ErrStatus.Code), "%s", status.ErrStatus.Message)
	}
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		return refuse(http.StatusServiceUnavailable, "%s", failure.Message)
	}
	return refuse(http.StatusServiceUnavailable, "Kubernetes is unreachable (%s)", step.NetworkCause(err))
}

// open adds a route that needs no account.
func (s *Server) open(pattern string, handle handler) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		answer, err := s.serve(w, r, handle)
		if err != nil {
			refused := refusalOf(err)
			answer = reply{refused.code, refused}
			// The log has the route and not the URL, whose query may be a token.
			level := slog.LevelDebug
			if refused.code >= http.StatusInternalServerError && r.Context().Err() == nil {
				level = slog.LevelWarn
			}
			slog.Log(
				r.Context(),
				level,
				"Refused a call",
				"route",
				pattern,
				"status",
				refused.code,
				"from",
				r.RemoteAddr,
				"reason",
				logged(refused),
			)
		}
		answer.write(w)
	})
}

// logged leaves out a reason that may repeat what the caller sent.
func logged(r *refusal) string {
	if r.code < http.StatusInternalServerError {
		return http.StatusText(r.code)
	}
	return r.Reason
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, handle handler) (reply, error) {
	if r.ContentLength > maxBody {
		return reply{}, errTooLarge
	}
	// The body comes first, so that a slow sender occupies no slot.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		return reply{}, errTooLarge
	} else if err != nil {
		return reply{}, refuse(http.StatusBadRequest, "the body broke off")
	}
	if !s.limits.calls.TryAcquire(1) {
		return reply{}, errBusy
	}
	defer s.limits.calls.Release(1)
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	return handle(&call{r.WithContext(ctx), body})
}

func (r reply) write(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "no-store")
	if r.code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	if r.body == nil {
		w.WriteHeader(r.code)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.code)
	_ = json.NewEncoder(w).Encode(r.body) // The caller has hung up.
}

type tokenKey struct{}

// signedIn adds a route whose calls to Kubernetes are made with the caller's token.
func (s *Server) signedIn(pattern string, handle handler) {
	s.open(pattern, func(c *call) (reply, error) {
		token, err := c.bearer()
		if err != nil {
			return reply{}, err
		}
		if !s.limits.allow(token) {
			return reply{}, errTooFast
		}
		c.Request = c.WithContext(context.WithValue(c.Context(), tokenKey{}, token))
		return handle(c)
	})
}

func (c *call) bearer() (string, error) {
	words := strings.Fields(c.Header.Get("Authorization"))
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") {
		return "", refuse(http.StatusBadRequest, "the header Authorization must be Bearer and a token")
	}
	return words[1], nil
}

// newCallerClient returns a client that has none of the server's own credentials.
func newCallerClient(own *rest.Config) (dynamic.Interface, error) {
	config := rest.AnonymousClientConfig(own)
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return callerTransport{next} })
	return dynamic.NewForConfig(config)
}

type callerTransport struct{ http.RoundTripper }

// RoundTrip implements http.RoundTripper.
func (t callerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	token, _ := r.Context().Value(tokenKey{}).(string)
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	return t.RoundTripper.RoundTrip(r)
}

// decode reads one JSON object, and refuses unknown fields.
func decode(body []byte, into any) error {
	if !json.Valid(body) || !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return refuse(http.StatusBadRequest, "the body must be one JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return refuse(http.StatusBadRequest, "the body has a value of the type %s in %s, which takes a %s",
			wrong.Value, wrong.Field, wrong.Type.Kind())
	} else if err != nil {
		return refuse(http.StatusBadRequest, "the body has an %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}
