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

// maxPages stops a listing if the host always promises another page.
const maxPages = 1000

// Request sends one request. It must use the given context and the client from Credentials.HTTPClient.
type Request func(context.Context) error

// API sends a host's requests with their timeouts, and classifies their errors.
type API struct {
	Credentials Credentials
	// Product names the kind of host, as in "Gitea".
	Product string
	// Probe reads something that every host of this product has, to prove that the endpoint is its API.
	Probe Request
	// Rejected, if set, supplies the error for a 401.
	Rejected func() error

	repo *Repo
}

// Answer is how a host replied. Its code is 0 if it did not.
type Answer struct {
	Code int

	header  http.Header
	message string
}

// Says reports whether the host's message holds the phrase.
func (a Answer) Says(phrase string) bool { return strings.Contains(a.message, phrase) }

func (a Answer) redirects() bool {
	return a.Code >= http.StatusMultipleChoices && a.Code < http.StatusBadRequest
}

// In returns the API for requests about a repo that was just found. It appends the repo's name to each purpose.
func (a API) In(repo *Repo) API {
	a.repo = repo
	return a
}

// Read sends a request that changes nothing. Purpose completes "may not …".
func (a API) Read(ctx context.Context, purpose string, request Request) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return a.sendVerified(ctx, purpose, request, nil)
}

// Write sends a request that a cancellation does not interrupt. The secrets are redacted from its error.
func (a API) Write(ctx context.Context, purpose string, request Request, secrets ...string) (Answer, error) {
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	return a.sendVerified(ctx, purpose, request, secrets)
}

// Edit is Write for a change to the repo itself.
func (a API) Edit(ctx context.Context, repo *Repo, request Request) error {
	answer, err := a.Write(ctx, "edit repo "+repo.String(), request)
	if answer.Code == http.StatusNotFound || answer.redirects() {
		return moved(repo)
	}
	return err
}

// Remove is Write for a removal, which succeeds if its target is already gone.
func (a API) Remove(ctx context.Context, purpose string, request Request) error {
	answer, err := a.Write(ctx, purpose, request)
	if answer.Code == http.StatusNotFound {
		return nil
	}
	return err
}

// Lookup is Read for something that may not exist. Hosts redirect from a name that was given up in a rename.
func (a API) Lookup(ctx context.Context, purpose string, request Request) (found bool, err error) {
	answer, err := a.Read(ctx, purpose, request)
	if answer.Code == http.StatusNotFound || answer.redirects() {
		return false, nil
	}
	return err == nil, err
}

// List reads every page of a list, from page 1 on.
func List[T any](
	ctx context.Context, api API, purpose string, read func(ctx context.Context, page int) ([]T, error),
) ([]T, Answer, error) {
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
		more := len(all) < total || answer.header.Get("X-Next-Page") != "" ||
			strings.Contains(answer.header.Get("Link"), `rel="next"`)
		if len(items) == 0 || !more {
			return all, answer, nil
		}
	}
	return nil, Answer{}, step.Permanent("GitHostRefused", "Pawl cannot %s on %s at %s: the list has more than %d "+
		"pages", purpose, api.Product, api.Credentials.Endpoint, maxPages)
}

// sendVerified believes a 404 or a redirect only if the probe succeeds.
// A proxy without a route, or a wrong endpoint, gives the same answers.
func (a API) sendVerified(ctx context.Context, purpose string, request Request, secrets []string) (Answer, error) {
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
		answer = Answer{Code: seen.response.StatusCode, header: seen.response.Header, message: seen.message()}
	}
	if answer.Code == http.StatusUnauthorized && a.Rejected != nil {
		return answer, a.Rejected()
	}
	message := redact(answer.message, append(secrets, seen.credential)...)
	return answer, a.classifyError(err, purpose, seen.response, message)
}

// OwnerRequests create a repo on a host that has one call for organisations, and another for the token's own user.
type OwnerRequests struct {
	InOrganisation, ForUser Request
	// ReadUser returns the request that reads the name of the token's user.
	ReadUser func(login *string) Request
}

// CreateUnderOwner creates the repo with the call that fits its path.
func (a API) CreateUnderOwner(ctx context.Context, location Location, requests OwnerRequests) (Answer, error) {
	// The intent on record allows one WriteTimeout for all of these requests together.
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	purpose := "create repo " + location.String()
	answer, err := a.sendVerified(ctx, purpose, requests.InOrganisation, nil)
	if answer.Code != http.StatusNotFound {
		return answer, err
	}
	var login string
	answer, err = a.Read(ctx, "read its own user", requests.ReadUser(&login))
	if err != nil && !step.HasReason(err, "GitHostDenied") {
		return answer, err
	}
	if !strings.EqualFold(login, location.Path) {
		return Answer{}, a.NoOwner("organisation", location)
	}
	return a.sendVerified(ctx, purpose, requests.ForUser, nil)
}
