// Package vault keeps secrets in Vault's KV version 2 engine. Every error that it returns is sorted.
package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

const callTimeout = 10 * time.Second

// Client talks to one Vault.
type Client struct {
	api    *api.Client
	tokens tokenSource
	// address is without a user or password, and so fit for a message.
	address string
	// silentSince is when a call timed out, in Unix seconds, or 0 if the last one was answered.
	silentSince atomic.Int64
	// checkedMount is the last mount that was seen to be KV version 2.
	checkedMount atomic.Value
}

// New returns a client for the Vault at address, with the namespace and TLS settings
// of Vault's standard environment variables. It does not connect yet.
func New(address string, auth settings.VaultAuth) (*Client, error) {
	if err := auth.Validate(); err != nil {
		return nil, err
	}
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https" && parsed.Scheme != "unix") {
		return nil, errors.New("VAULT_ADDR is not a URL: write it as in https://vault.example.com:8200")
	}
	config := api.DefaultConfig()
	if config.Error != nil {
		return nil, fmt.Errorf("read the VAULT_* settings: %w", config.Error)
	}
	config.Address = address
	config.MaxRetries = 0 // Temporal retries, where it can be seen.
	if transport, ok := config.HttpClient.Transport.(*http.Transport); ok {
		transport.MaxIdleConnsPerHost = 32
	}
	client, err := api.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("read the VAULT_* settings: %w", err)
	}
	client.ClearToken() // Each request brings its own.
	parsed.User = nil
	c := &Client{api: client, address: parsed.String()}
	c.tokens = newTokenSource(c, auth)
	return c, nil
}

// read returns the data of a GET. A secret that does not exist has none, and a deleted one has only metadata.
func (c *Client) read(ctx context.Context, path string, query url.Values) (map[string]any, error) {
	if c.wouldHoldUp(ctx) {
		return nil, c.unreachable(context.DeadlineExceeded)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := c.call(ctx, request{method: http.MethodGet, path: path, query: query})
	if err != nil {
		return nil, err
	}
	var body struct {
		Data   map[string]any `json:"data"`
		Errors []string       `json:"errors"`
	}
	// Vault always sends one of the two. A gateway's own 404 must not pass for an empty folder.
	if answer.decode(&body) != nil || (body.Data == nil && body.Errors == nil) {
		return nil, step.Transient(reasonUnavailable, "what answers at %s is not Vault's API: check that Vault runs, and VAULT_ADDR", c.address)
	}
	return body.Data, nil
}

// wouldHoldUp reports whether a caller that is in a hurry should not even try, because Vault has just been silent.
// Such a caller is a local activity, which holds one of the worker's few workflow tasks while it waits.
func (c *Client) wouldHoldUp(ctx context.Context) bool {
	deadline, bounded := ctx.Deadline()
	return bounded && time.Until(deadline) < callTimeout && time.Since(time.Unix(c.silentSince.Load(), 0)) < time.Minute
}

// WentSilent reports whether err is that of a call which timed out. A step with many more to make had better stop.
func (c *Client) WentSilent(err error) bool {
	return step.HasReason(err, reasonUnavailable) && c.silentSince.Load() != 0
}

// Identity tells this Vault from another, as far as its settings can.
func (c *Client) Identity() string {
	if namespace := c.api.Namespace(); namespace != "" {
		return c.address + " (namespace " + namespace + ")"
	}
	return c.address
}

// write keeps the secrets, which are in the body, out of its error.
func (c *Client) write(ctx context.Context, path string, body map[string]any, secrets ...string) error {
	return c.change(ctx, request{method: http.MethodPut, path: path, body: body, secrets: secrets})
}

func (c *Client) delete(ctx context.Context, path string) error {
	return c.change(ctx, request{method: http.MethodDelete, path: path})
}

// change has one timeout for a login and both tries, so that a claim's LandsBy holds.
func (c *Client) change(ctx context.Context, r request) error {
	ctx, cancel := step.Uninterruptible(ctx, callTimeout)
	defer cancel()
	_, err := c.call(ctx, r)
	return err
}

// checkMount refuses an engine of version 1, which would take every write and store it at the wrong path.
func (c *Client) checkMount(ctx context.Context, mount string) error {
	if c.checkedMount.Load() == mount {
		return nil
	}
	engine, err := c.read(ctx, "sys/internal/ui/mounts/"+mount, nil)
	if failure, ok := errors.AsType[*step.Failure](err); ok && failure.Reason != reasonUnavailable {
		return nil // The call that follows is refused too, with a better message.
	}
	if err != nil {
		return err
	}
	if options, _ := engine["options"].(map[string]any); engine != nil && options["version"] != "2" {
		return step.Transient(reasonMount, "%s/ in Vault is not a KV version 2 engine: run `vault kv enable-versioning %s`, or set --vault-mount", mount, mount)
	}
	c.checkedMount.Store(mount)
	return nil
}
