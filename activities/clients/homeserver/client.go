// Package homeserver asks a homeserver about its appservices, and manages its accounts. Every error is classified.
package homeserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"pawl.dev/pawl/activities/clients/httpclient"
	"pawl.dev/pawl/internal/core/step"
)

const (
	// Synapse gives a bridge a minute to answer a ping. Pawl does not hold a step for that long.
	timeout = 10 * time.Second
	// maxAnswer has room for a list of thousands of registration tokens.
	maxAnswer = 4 << 20
)

var errorCode = regexp.MustCompile(`^M_[A-Z_]{1,40}$`)

// Client calls homeservers at the addresses of their Services.
type Client struct{ http *http.Client }

// New returns a client. It ignores HTTP_PROXY, which leads out of the cluster, where no token may go.
func New(proxy string) (*Client, error) {
	// A kept connection could lead to the pod from before a restart.
	transport := &http.Transport{DisableKeepAlives: true}
	if proxy != "" {
		parsed, err := url.Parse(proxy)
		if err != nil {
			return nil, errors.New("--service-proxy is not a URL")
		}
		transport.Proxy = http.ProxyURL(parsed)
	}
	client := httpclient.New(httpclient.Breaker{Next: transport, Relayed: isAboutBridge})
	client.Timeout = timeout
	return &Client{http: client}, nil
}

func isAboutBridge(body []byte) bool {
	var got answer
	return json.Unmarshal(body, &got) == nil &&
		(got.ErrCode == "M_BAD_STATUS" || strings.HasPrefix(got.ErrCode, "M_CONNECTION_"))
}

// answer is a reply. No error quotes its body, which may repeat a token.
type answer struct {
	code    int
	body    []byte
	ErrCode string `json:"errcode"`
	// Status is what the bridge answered to a ping.
	Status int `json:"status"`
	// Owner is the owner in Heisenbridge's account data.
	Owner string `json:"owner"`
}

// Knows reports whether the homeserver has loaded a registration with the token. The bridge need not run.
func (c *Client) Knows(ctx context.Context, homeserver, asToken string) (bool, error) {
	got, err := c.call(ctx, http.MethodGet, homeserver, "/_matrix/client/v3/account/whoami", asToken, "")
	if err != nil || got.code == http.StatusOK || got.ErrCode == "M_UNKNOWN_TOKEN" {
		return got.code == http.StatusOK, err
	}
	return false, unexpected(homeserver, got)
}

// HasOwner reports whether someone owns a Heisenbridge, which keeps its settings in the account data of its bot.
func (c *Client) HasOwner(ctx context.Context, homeserver, botUserID, asToken string) (bool, error) {
	path := "/_matrix/client/v3/user/" + url.PathEscape(botUserID) + "/account_data/irc"
	got, err := c.call(ctx, http.MethodGet, homeserver, path, asToken, "")
	if err != nil || got.code == http.StatusOK || got.ErrCode == "M_NOT_FOUND" {
		return got.Owner != "", err
	}
	return false, unexpected(homeserver, got)
}

// Ping has the homeserver call the bridge, which proves both tokens and both directions.
// With mayBeUnknown, a bridge that answers that it has no ping endpoint passes too.
func (c *Client) Ping(ctx context.Context, homeserver, id, asToken string, mayBeUnknown bool) error {
	path := "/_matrix/client/v1/appservice/" + url.PathEscape(id) + "/ping"
	got, err := c.call(step.AsRead(ctx), http.MethodPost, homeserver, path, asToken, "{}")
	if err != nil {
		return step.WithWayOut(err, "A bridge that takes the ping and never answers looks the same")
	}
	unknown := got.Status == http.StatusNotFound || got.Status == http.StatusMethodNotAllowed
	var cause string
	switch {
	case got.code == http.StatusOK, unknown && mayBeUnknown:
		return nil
	case got.ErrCode == "M_CONNECTION_FAILED", got.ErrCode == "M_CONNECTION_TIMEOUT":
		cause = "cannot reach the bridge: check that it listens on all addresses at its port, " +
			"and that no NetworkPolicy is in the way"
	case got.ErrCode == "M_BAD_STATUS" && (got.Status == http.StatusUnauthorized || got.Status == http.StatusForbidden):
		cause = "is turned away by the bridge: check the hs_token in its config"
	case got.ErrCode == "M_BAD_STATUS" && unknown:
		cause = "finds that the bridge does not know the ping: for a generic Bridge, set spec.pingUnsupported"
	case got.ErrCode == "M_BAD_STATUS":
		cause = fmt.Sprintf("gets the status %d from the bridge: look at its log", got.Status)
	default:
		return unexpected(homeserver, got)
	}
	return step.Transient(got.ErrCode, "%s: Synapse %s", got.ErrCode, cause)
}

func (c *Client) call(ctx context.Context, method, homeserver, path, token, body string) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, homeserver+path, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if errors.Is(err, context.Canceled) {
		return answer{}, context.Canceled
	}
	if err != nil {
		advice := "check that it runs, and that no NetworkPolicy is in the way"
		if _, noSuchName := errors.AsType[*net.DNSError](err); noSuchName {
			advice = "run the worker inside the cluster, or set --service-proxy"
		}
		return answer{}, step.Transient("SynapseUnreachable", "the worker cannot reach %s (%s): %s",
			homeserver, step.NetworkCause(err), advice)
	}
	defer response.Body.Close()
	got := answer{code: response.StatusCode}
	got.body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil || json.Unmarshal(got.body, &got) != nil || !errorCode.MatchString(got.ErrCode) {
		got.ErrCode = ""
	}
	return got, nil
}

func unexpected(homeserver string, got answer) error {
	status := strings.TrimSpace(fmt.Sprint(got.code, " ", got.ErrCode))
	return step.Transient("SynapseUnreachable", "%s answers %s: check that it is ready", homeserver, status)
}
