package git

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// How long a call may take. Creating a repo is slow on a busy host.
const (
	readTimeout  = 10 * time.Second
	WriteTimeout = 30 * time.Second
)

// maxPages stops a listing if the host always promises another page.
const maxPages = 1000

// Request sends one request with a client of the host's library. It must use the given context.
type Request[C any] func(context.Context, C) error

// API sends a host's requests with their timeouts, and classifies their errors. C is the library's client.
type API[C any] struct {
	Credentials Credentials
	// Product names the kind of host, as in "Gitea".
	Product string
	// Connect returns the client for one request, which must send through Credentials.HTTPClient.
	Connect func(context.Context) (C, error)
	// Probe reads something that every host of this product has, to prove that the endpoint is its API.
	Probe Request[C]
	// Rejected, if set, supplies the error for a 401.
	Rejected func() error
	// Lag is how long after a repo's creation the host may answer requests about its contents with 404 or 409.
	Lag time.Duration
	// Err is set if the sign-in has failed. Every call then returns it, and sends nothing.
	Err error

	repo *Repo
}

// Answer is how a host replied. Its code is 0 if it did not.
type Answer struct {
	Code int

	header  http.Header
	message string
	// quote is the start of the message, without secrets.
	quote string
}

// Says reports whether the host's message holds one of the phrases.
func (a Answer) Says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(a.message, phrase) })
}

// Find returns the first match of the pattern in the host's message, or "".
func (a Answer) Find(pattern *regexp.Regexp) string { return pattern.FindString(a.message) }

func (a Answer) redirects() bool {
	return a.Code >= http.StatusMultipleChoices && a.Code < http.StatusBadRequest
}

// In returns the API for requests about a repo that was just found. It appends the repo's name to each purpose.
func (a API[C]) In(repo *Repo) API[C] {
	a.repo = repo
	return a
}

// Read sends a request that changes nothing. Purpose completes "may not …".
func (a API[C]) Read(ctx context.Context, purpose string, request Request[C]) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return a.sendVerified(ctx, purpose, request)
}

// Write sends a request that a cancellation does not interrupt. The secrets are redacted from its error.
func (a API[C]) Write(ctx context.Context, purpose string, request Request[C], secrets ...string) (Answer, error) {
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	return a.sendVerified(ctx, purpose, request, secrets...)
}

// Edit is Write for a change to the repo itself.
func (a API[C]) Edit(ctx context.Context, repo *Repo, request Request[C]) error {
	answer, err := a.Write(ctx, "edit repo "+repo.String(), request)
	if answer.Code == http.StatusNotFound || answer.redirects() {
		return moved(repo)
	}
	return err
}

// Remove is Write for a removal, which succeeds if its target is already gone.
func (a API[C]) Remove(ctx context.Context, purpose string, request Request[C]) error {
	answer, err := a.Write(ctx, purpose, request)
	if answer.Code == http.StatusNotFound && !a.lags(answer) {
		return nil
	}
	return err
}

// Lookup is Read for something that may not exist. Hosts redirect from a name that was given up in a rename.
func (a API[C]) Lookup(ctx context.Context, purpose string, request Request[C]) (found bool, err error) {
	answer, err := a.Read(ctx, purpose, request)
	if answer.Code == http.StatusNotFound || answer.redirects() {
		return false, nil
	}
	return err == nil, err
}

// List reads every page of a list, from page 1 on.
func List[C, T, Response any](
	ctx context.Context, api API[C], purpose string, read func(_ context.Context, _ C, page int) ([]T, Response, error),
) ([]T, Answer, error) {
	var all []T
	for page := 1; page <= maxPages; page++ {
		var items []T
		answer, err := api.Read(ctx, purpose, func(ctx context.Context, client C) (err error) {
			items, _, err = read(ctx, client, page)
			return err
		})
		if err != nil {
			return nil, answer, err
		}
		all = append(all, items...)
		// A short page is not the end: a host may cut pages to a size of its own.
		total, _ := strconv.Atoi(answer.header.Get("X-Total-Count"))
		more := len(all) < total || answer.header.Get("X-Next-Page") != "" ||
			strings.Contains(answer.header.Get("Link"), `rel="next"`)
		if len(items) == 0 || !more {
			return all, answer, nil
		}
	}
	return nil, Answer{}, step.Permanent("GitHostRefused", "Pawl cannot %s on %s at %s: the list has more than %d "+
		"pages", purpose, api.Product, api.Credentials.Endpoint, maxPages)
}

// createFollowsKey marks the context of a lookup whose 404 leads only to a create, which a gateway would refuse too.
type createFollowsKey struct{}

// sendVerified believes a 404 or a redirect only if the probe succeeds.
// A gateway without a route may answer in JSON too, and an endpoint that has moved redirects too.
func (a API[C]) sendVerified(ctx context.Context, purpose string, call Request[C], secrets ...string) (Answer, error) {
	if a.Err != nil {
		return Answer{}, a.Err
	}
	if a.repo != nil {
		purpose += " of repo " + a.repo.String()
	}
	answer, err := a.send(ctx, purpose, call, secrets...)
	if a.lags(answer) {
		err = step.Transient("GitHostUnavailable", "%s is still setting up the new repo %s (%d: %s)",
			a.Product, a.repo.Location, answer.Code, answer.quote).AsRefused()
	}
	if answer.Code != http.StatusNotFound && !answer.redirects() {
		return answer, err
	}
	switch probed, probeErr := a.probe(ctx); {
	case probed.Code == http.StatusNotFound:
		return Answer{}, a.Foreign()
	case probeErr != nil:
		return Answer{}, probeErr
	case a.repo != nil && answer.redirects():
		return Answer{}, moved(a.repo)
	}
	return answer, err
}

// probe is left out before a create, if the endpoint has passed it before.
func (a API[C]) probe(ctx context.Context) (Answer, error) {
	passed := cmp.Or(a.Credentials.passedProbe, &atomic.Bool{})
	if ctx.Value(createFollowsKey{}) != nil && passed.Load() {
		return Answer{}, nil
	}
	answer, err := a.send(ctx, "read its version", a.Probe)
	passed.Store(err == nil)
	return answer, err
}

func (a API[C]) lags(answer Answer) bool {
	isNew := a.repo != nil && time.Since(a.repo.Created).Abs() < a.Lag
	return isNew && (answer.Code == http.StatusNotFound || answer.Code == http.StatusConflict)
}

func (a API[C]) send(ctx context.Context, purpose string, request Request[C], secrets ...string) (Answer, error) {
	seen := &exchange{}
	ctx = context.WithValue(ctx, exchangeKey{}, seen)
	client, err := a.Connect(ctx)
	if err == nil {
		err = request(ctx, client)
	}
	var answer Answer
	if seen.response != nil {
		if foreign := foreignAnswer(seen.response, seen.errorBody); foreign != "" {
			return Answer{}, a.foreign(foreign)
		}
		answer = Answer{Code: seen.response.StatusCode, header: seen.response.Header, message: seen.message()}
	}
	if answer.Code == http.StatusUnauthorized && a.Rejected != nil {
		return answer, a.Rejected()
	}
	answer.quote = text.Line(redact(answer.message, append(secrets, seen.credential, a.Credentials.Token)...), 200)
	return answer, a.classifyError(err, purpose, seen.response, answer.quote)
}

// OwnerRequests create a repo on a host that has one call for organisations, and another for the token's own user.
type OwnerRequests[C any] struct {
	InOrganisation, ForUser Request[C]
	// ReadUser returns the name of the token's user.
	ReadUser func(context.Context, C) (string, error)
}

// CreateUnderOwner creates the repo with the call that fits its path.
func (a API[C]) CreateUnderOwner(ctx context.Context, location Location, calls OwnerRequests[C]) (Answer, error) {
	// The intent on record allows one WriteTimeout for all of these requests together.
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	purpose := "create repo " + location.String()
	answer, err := a.sendVerified(ctx, purpose, calls.InOrganisation)
	if answer.Code != http.StatusNotFound {
		return answer, err
	}
	var login string
	answer, err = a.Read(ctx, "read its own user", func(ctx context.Context, client C) (err error) {
		login, err = calls.ReadUser(ctx, client)
		return err
	})
	if err != nil && !step.HasReason(err, "GitHostDenied") {
		return answer, err
	}
	if !strings.EqualFold(login, location.Path) {
		return Answer{}, a.NoOwner("organisation", location)
	}
	return a.sendVerified(ctx, purpose, calls.ForUser)
}
