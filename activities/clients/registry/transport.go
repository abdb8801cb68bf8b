package registry

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	// maxDocument bounds a manifest, a config and every answer that is no success.
	maxDocument = 4 << 20
	// maxSilence is how long a registry may send nothing.
	maxSilence = time.Minute
)

var errPlainHTTP = errors.New("it asks for plain HTTP, which is not allowed")

// busyError is an answer that says to try later. It is made an error here, since the library drops the headers.
type busyError struct {
	status     int
	retryAfter time.Duration
}

func (b *busyError) Error() string { return http.StatusText(b.status) }

// guard is the transport of all the library's requests, including token requests and redirects.
type guard struct {
	*http.Transport
	plainHTTP bool
	silence   time.Duration
	// logins identifies the pull secrets, whose tokens differ in each session.
	logins string
}

func newGuard(access Access) (*guard, error) {
	authorities, found := httpclient.ParseAuthorities(access.CABundle)
	if !found && len(access.CABundle) > 0 {
		return nil, step.Permanent("InvalidCABundle", "The registry's CA bundle holds no certificate. Give it in PEM")
	}
	return &guard{authorities.NewTransport(), access.PlainHTTP, maxSilence, text.HashJSON(access.PullSecrets)}, nil
}

func (g *guard) RoundTrip(request *http.Request) (*http.Response, error) {
	// Left to itself, the library falls back to HTTP for every private address.
	if request.URL.Scheme != "https" && !g.plainHTTP && !onLoopback(request.URL.Host) {
		return nil, errPlainHTTP
	}
	ctx, cancel := context.WithCancelCause(step.AsRead(request.Context())) // Its only POST is a sign-in.
	watchdog := time.AfterFunc(g.silence, func() { cancel(os.ErrDeadlineExceeded) })
	response, err := httpclient.Breaker{Next: g.Transport, Credential: g.logins}.RoundTrip(request.WithContext(ctx))
	watchdog.Stop()
	body := &watchedBody{ctx: ctx, cancel: cancel, watchdog: watchdog, silence: g.silence}
	if err != nil {
		defer cancel(nil)
		return nil, body.explain(err)
	}
	body.ReadCloser, response.Body = response.Body, body
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout,
		status >= http.StatusInternalServerError:
		body.Close() //nolint:errcheck // Nothing was read.
		return nil, &busyError{status, step.RetryAfter(response.Header)}
	case status != http.StatusOK, path.Base(path.Dir(request.URL.Path)) == "manifests":
		response.Body = http.MaxBytesReader(nil, body, maxDocument)
	}
	return response, nil
}

func onLoopback(host string) bool {
	if bare, _, err := net.SplitHostPort(host); err == nil {
		host = bare
	}
	return host == "localhost" || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}

// watchedBody ends a download that has gone silent.
type watchedBody struct {
	io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	silence  time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.silence)
	defer b.watchdog.Stop()
	n, err := b.ReadCloser.Read(p)
	return n, b.explain(err)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func (b *watchedBody) explain(err error) error {
	if err != nil && b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}
