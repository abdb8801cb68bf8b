package git

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// How long a call may take. Creating a repo is slow on a busy host.
const (
	readTimeout  = 10 * time.Second
	WriteTimeout = 30 * time.Second
)

// maxPages ends the listing from a host that always promises another page.
const maxPages = 1000

// Request sends one request, with that context, through the client that Credentials.HTTPClient returned.
type Request func(context.Context) error

// API sends a host's requests with their timeouts, and sorts their errors.
type API struct {
	Credentials Credentials
	// Product names the kind of host, as in "Gitea".
	Product string
	// Probe asks for something that every such host has.
	Probe Request
	// Rejected, if set, takes the place of the error when the host does not accept the sign-in.
	Rejected func() error

	repo *Repo
}

// Answer is how a host replied. Its code is 0 if it did not.
type Answer struct {
	Code int

	header http.Header
	words  string
}

// Says reports whether the host's message holds the phrase.
func (a Answer) Says(phrase string) bool { return strings.Contains(a.words, phrase) }

func (a Answer) redirects() bool {
	return a.Code >= http.StatusMultipleChoices && a.Code < http.StatusBadRequest
}

// In returns the API for requests about a repo that was just found. Their purposes need not name it.
func (a API) In(repo *Repo) API {
	a.repo = repo
	return a
}

// Read sends a request that changes nothing. Purpose completes "may not …".
func (a API) Read(ctx context.Context, purpose string, request Request) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return a.confirmed(ctx, purpose, request, nil)
}

// Write sends a request that is not interrupted. The secrets that it carries stay out of its error.
func (a API) Write(ctx context.Context, purpose string, request Request, secrets ...string) (Answer, error) {
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	return a.confirmed(ctx, purpose, request, secrets)
}

// Edit is Write for a change to the repo itself.
func (a API) Edit(ctx context.Context, repo *Repo, request Request) error {
	answer, err := a.Write(ctx, "edit repo "+repo.String(), request)
	if answer.Code == http.StatusNotFound || answer.redirects() {
		return moved(repo)
	}
	return err
}

// Remove is Write for a removal, which succeeds if the thing is already gone.
func (a API) Remove(ctx context.Context, purpose string, request Request) error {
	answer, err := a.Write(ctx, purpose, request)
	if answer.Code == http.StatusNotFound {
		return nil
	}
	return err
}

// Lookup is Read for something that may not exist. Hosts redirect from where a thing was before a rename.
func (a API) Lookup(ctx context.Context, purpose string, request Request) (found bool, err error) {
	answer, err := a.Read(ctx, purpose, request)
	if answer.Code == http.StatusNotFound || answer.redirects() {
		return false, nil
	}
	return err == nil, err
}

// List reads every page of a list, from page 1 on.
func List[T any](ctx context.Context, api API, purpose string, read func(ctx context.Context, page int) ([]T, error)) ([]T, Answer, error) {
	var all []T
	for page := 1; page <= maxPages; page++ {
		var items []T
		answer, err := api.Read(ctx, purpose, func(ctx context.Context) (err error) {
			items, err = read(ctx, page)
			return err
		})
		if err != nil {
			return nil, answer, err
		}
		all = append(all, items...)
		// A short page is not the end: a host may cut pages to a size of its own.
		total, _ := strconv.Atoi(answer.header.Get("X-Total-Count"))
		more := len(all) < total || answer.header.Get("X-Next-Page") != "" || strings.Contains(answer.header.Get("Link"), `rel="next"`)
		if len(items) == 0 || !more {
			return all, answer, nil
		}
	}
	return nil, Answer{}, step.Permanent("GitHostRefused", "Pawl cannot %s on %s at %s: the list has more than %d pages", purpose, api.Product, api.Credentials.Endpoint, maxPages)
}

// confirmed believes "not here" only from the host itself. A proxy without a route, or a wrong endpoint, answers the same.
func (a API) confirmed(ctx context.Context, purpose string, request Request, secrets []string) (Answer, error) {
	if a.repo != nil {
		purpose += " of repo " + a.repo.String()
	}
	answer, err := a.send(ctx, purpose, request, secrets)
	if answer.Code != http.StatusNotFound && !answer.redirects() {
		return answer, err
	}
	switch probed, probeErr := a.send(ctx, "read its version", a.Probe, nil); {
	case probed.Code == http.StatusNotFound:
		return Answer{}, a.Foreign()
	case probeErr != nil:
		return Answer{}, probeErr
	case a.repo != nil && answer.redirects():
		return Answer{}, moved(a.repo)
	}
	return answer, err
}

func (a API) send(ctx context.Context, purpose string, request Request, secrets []string) (Answer, error) {
	seen := &exchange{}
	err := request(context.WithValue(ctx, exchangeKey{}, seen))
	var answer Answer
	if seen.response != nil {
		answer = Answer{Code: seen.response.StatusCode, header: seen.response.Header, words: seen.words()}
	}
	if answer.Code == http.StatusUnauthorized && a.Rejected != nil {
		return answer, a.Rejected()
	}
	return answer, a.sortError(err, purpose, seen.response, redact(answer.words, append(secrets, seen.credential)...))
}
