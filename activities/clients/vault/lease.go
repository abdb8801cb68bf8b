package vault

import (
	"context"
	"net/http"
	"time"
)

// lease is a token, and what Vault has said about its life.
type lease struct {
	token     string
	renewable bool
	// cutShort is set if a renewal gave less than the one before, as it does near the token's maximum TTL.
	cutShort bool
	// asked is when Vault was asked, from which the token has at least ttl to live. Zero is for ever.
	asked time.Time
	ttl   time.Duration
}

func (l *lease) ended() bool { return l.ttl > 0 && time.Since(l.asked) >= l.ttl }

// due leaves half of the lease for an outage to pass.
func (l *lease) due() bool { return l.ttl > 0 && time.Since(l.asked) >= l.ttl/2 }

// requestLease makes a call that Vault answers with a token's life: a login, a renewal or a look-up.
func (c *Client) requestLease(ctx context.Context, r request) (*lease, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var body struct {
		Auth *struct {
			Token     string `json:"client_token"`
			Seconds   int64  `json:"lease_duration"`
			Renewable bool   `json:"renewable"`
		} `json:"auth"`
		Data *struct {
			Seconds   int64 `json:"ttl"`
			Renewable bool  `json:"renewable"`
		} `json:"data"`
	}
	asked := time.Now()
	answer := c.send(ctx, r)
	switch {
	case answer.err != nil:
		return nil, c.sortError(answer, r)
	case answer.decode(&body) == nil && body.Auth != nil && body.Auth.Token != "":
		return &lease{token: body.Auth.Token, renewable: body.Auth.Renewable, asked: asked, ttl: time.Duration(body.Auth.Seconds) * time.Second}, nil
	case body.Data != nil && r.method == http.MethodGet:
		return &lease{token: r.token, renewable: body.Data.Renewable, asked: asked, ttl: time.Duration(body.Data.Seconds) * time.Second}, nil
	}
	return nil, signInFailure("what answers at %s gives no token for %s: check VAULT_ADDR, and that the sign-in needs no second factor", c.address, r.path)
}

func (c *Client) lookUp(ctx context.Context, token string) (*lease, error) {
	return c.requestLease(ctx, request{method: http.MethodGet, path: "auth/token/lookup-self", token: token})
}

func (c *Client) renew(ctx context.Context, old *lease) (*lease, error) {
	renewed, err := c.requestLease(ctx, request{method: http.MethodPut, path: "auth/token/renew-self", token: old.token})
	if err != nil {
		return nil, err
	}
	// Vault counts in whole seconds, so less than one comes back as none.
	renewed.ttl = max(renewed.ttl, time.Nanosecond)
	renewed.cutShort = renewed.ttl < old.ttl
	return renewed, nil
}
