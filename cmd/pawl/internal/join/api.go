package join

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/onboarding"
)

const (
	apiTimeout = time.Minute
	maxAnswer  = 64 << 10
)

// API is Pawl's fleet API, as the holder of a bootstrap token sees it.
type API struct {
	Token  string
	url    *url.URL
	client *http.Client
}

// NewAPI refuses an address at which the cluster's token would cross a network in the clear.
func NewAPI(address, token string, authorities httpclient.Authorities) (*API, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
		return nil, errors.New("--api-url must be a URL with no user and no query, such as https://fleet.example.com")
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // A name is no loopback address.
	isLoopback := ip.IsLoopback() || parsed.Hostname() == "localhost"
	if parsed.Scheme != "https" && (parsed.Scheme != "http" || !isLoopback) {
		return nil, errors.New("--api-url must begin with https://, because a join sends an administrator's token")
	}
	return &API{Token: token, url: parsed, client: httpclient.New(authorities.NewTransport())}, nil
}

func (a *API) post(ctx context.Context, route string, body onboarding.JoinRequest) (onboarding.JoinReply, error) {
	var answer struct {
		onboarding.JoinReply
		Reason string `json:"reason"`
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	encoded, _ := json.Marshal(body) // It has only texts and bytes.
	request, err := http.NewRequestWithContext(
		ctx,
		http.MethodPost,
		a.url.JoinPath(route).String(),
		bytes.NewReader(encoded),
	)
	if err != nil {
		return answer.JoinReply, err
	}
	request.Header.Set("Authorization", "Bearer "+a.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return answer.JoinReply, fmt.Errorf("the API at %s does not answer (%s): check --api-url and --api-ca-file, "+
			"and run this again", a.url, step.NetworkCause(err))
	}
	defer response.Body.Close()
	err = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&answer)
	switch {
	case err == nil && response.StatusCode == http.StatusOK && answer.Cluster != "":
		return answer.JoinReply, nil
	case err == nil && answer.Reason != "" && response.StatusCode != http.StatusNotFound:
		return answer.JoinReply, errors.New(text.Line(text.Redact(answer.Reason, a.Token, body.Token), maxAnswer))
	}
	return answer.JoinReply, fmt.Errorf(
		"%s answers %s, and not as Pawl's API would: check --api-url, and run this again",
		a.url,
		response.Status,
	)
}
