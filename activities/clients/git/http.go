package git

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"pawl.dev/pawl/activities/clients/httpclient"
)

const maxAnswer = 8 << 20

// HTTPClient returns a client for the host. It follows no redirect, so a repo's old location cannot pass for its present one.
func (c Credentials) HTTPClient() *http.Client {
	return httpclient.New(observer{c.authorities.SharedTransport()})
}

// exchange is what went over the wire for one call. Each client library wraps errors in its
// own way and drops parts of them, so they are sorted from this.
type exchange struct {
	// credential is what the request signed in with.
	credential string
	response   *http.Response
	// complaint is the body of an answer that is no success.
	complaint []byte
}

type exchangeKey struct{}

// observer bounds the size of answers, and fills in the exchange in a request's context.
type observer struct{ http.RoundTripper }

func (o observer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body := io.LimitReader(response.Body, maxAnswer)
	if seen, ok := request.Context().Value(exchangeKey{}).(*exchange); ok {
		seen.response = response
		_, seen.credential, _ = strings.Cut(request.Header.Get("Authorization"), " ")
		if response.StatusCode >= http.StatusMultipleChoices {
			seen.complaint, _ = io.ReadAll(body) // The status says enough if the body breaks off.
			body = bytes.NewReader(seen.complaint)
		}
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return response, nil
}
