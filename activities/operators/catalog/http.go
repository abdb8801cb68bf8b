package catalog

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/operators/catalog"
)

const (
	answerTimeout = time.Minute
	maxRedirects  = 10
)

func (a *Activities) fetchURL(ctx context.Context, c *v1alpha1.Catalog, last sourceID) (fetched, error) {
	source := c.Spec.Source.HTTP
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.URL, nil)
	if err != nil {
		return fetched{}, step.Permanent("InvalidSpec", "spec.source.http.url is no URL: %s", step.NetworkCause(err))
	}
	if source.SecretRef != nil {
		if err := a.signIn(ctx, request, source.SecretRef.Name); err != nil {
			return fetched{}, err
		}
	}
	roots, err := readRoots(ctx, a.Kube, c, a.Settings.SystemNamespace)
	if err != nil {
		return fetched{}, err
	}
	return download(request, roots, last)
}

func (a *Activities) signIn(ctx context.Context, request *http.Request, secret string) error {
	ref := object.Ref{Kind: "Secret", Namespace: a.Settings.SystemNamespace, Name: secret}
	keys, err := readKeys(ctx, a.Kube, ref)
	value := func(key string) string { return text.Trim(string(keys[key])) }
	switch {
	case err != nil:
		return err
	case value("token") != "":
		request.Header.Set("Authorization", "Bearer "+value("token"))
	case value("username") != "":
		request.SetBasicAuth(value("username"), text.Value(keys["password"]))
	default:
		return step.Permanent("InvalidSecret", "%s needs the key token, or username and password", ref)
	}
	return nil
}

// download makes a conditional request if it can, and parses the answer only if its hash is new.
func download(request *http.Request, roots []byte, last sourceID) (fetched, error) {
	authorities, found := httpclient.ParseAuthorities(roots)
	if !found && roots != nil {
		return fetched{}, step.Permanent("InvalidCABundle",
			"the ConfigMap in spec.caBundleRef holds no PEM certificate")
	}
	transport := authorities.NewTransport()
	transport.ResponseHeaderTimeout, transport.DisableKeepAlives = answerTimeout, true
	// The query may hold a token.
	where := request.URL.Scheme + "://" + request.URL.Host + request.URL.EscapedPath()
	conditional := last.url == request.URL.String() && (last.etag != "" || last.modified != "")
	if conditional && last.etag != "" {
		request.Header.Set("If-None-Match", last.etag)
	} else if conditional {
		request.Header.Set("If-Modified-Since", last.modified)
	}
	client := &http.Client{Transport: httpclient.Breaker{Next: transport}, CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	if err != nil {
		return fetched{}, unreachable(err, where)
	}
	defer response.Body.Close()
	switch {
	case conditional && response.StatusCode == http.StatusNotModified:
		return fetched{sourceID: last}, nil
	case response.StatusCode != http.StatusOK:
		failure := step.Transient("SourceUnavailable", "%s answers %d %s",
			where, response.StatusCode, http.StatusText(response.StatusCode))
		failure.RetryAfter = step.RetryAfter(response.Header)
		return fetched{}, failure
	case response.ContentLength > catalog.MaxBytes:
		return fetched{}, tooLarge(where)
	}
	got := fetched{sourceID: sourceID{url: request.URL.String(), etag: response.Header.Get("ETag")}}
	// Last-Modified counts whole seconds. If it is the current second, it would hide another change in that second.
	if modified := response.Header.Get("Last-Modified"); modified != response.Header.Get("Date") {
		got.modified = modified
	}
	got.origin, got.content, err = parseIfNew(request.Context(), where, response.Body, last.origin)
	return got, err
}

// checkRedirect keeps the credentials and the query from leaking over plain HTTP or in the Referer header.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Referer")
	switch {
	case earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("it redirects to plain HTTP, which is not followed")
	case len(earlier) > maxRedirects:
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	}
	return nil
}

func parseIfNew(ctx context.Context, where string, body io.Reader, last string) (string, *catalog.Catalog, error) {
	file, err := os.CreateTemp("", "pawl-catalog-")
	if err != nil {
		return "", nil, step.Transient("NoScratchSpace",
			"the worker cannot create a file in %s: give it a folder there that it can write", os.TempDir())
	}
	defer file.Close()
	_ = os.Remove(file.Name()) // An unlinked file is freed even if the worker is killed.
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(body, catalog.MaxBytes+1))
	if err != nil {
		return "", nil, unreachable(err, where)
	}
	if size > catalog.MaxBytes {
		return "", nil, tooLarge(where)
	}
	origin := fmt.Sprintf("%x", hash.Sum(nil))
	if origin == last {
		return origin, nil, nil
	}
	content, err := catalog.Load(ctx, where, io.NewSectionReader(file, 0, size))
	return origin, content, classifyLoad(err, "the catalog")
}

func unreachable(err error, where string) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return step.Transient("SourceUnavailable",
			"%s has a certificate from an unknown authority: name a ConfigMap with that in spec.caBundleRef", where)
	}
	return step.Transient("SourceUnavailable", "cannot read %s: %s", where, step.NetworkCause(err))
}

func tooLarge(where string) error {
	return step.Permanent("InvalidCatalog",
		"%s serves more than %d MiB, which is the most that a catalog may have", where, catalog.MaxBytes>>20)
}
