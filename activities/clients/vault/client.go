// Package vault keeps secrets in Vault's KV version 2 engine. Every error that it returns is classified.
package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"pawl.dev/pawl/activities/clients/httpclient"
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
	// timedOutAt is when a call timed out, in Unix seconds, or 0 if the last call was answered.
	timedOutAt atomic.Int64
	// checkedMount is the last mount that was seen to be KV version 2.
	checkedMount atomic.Value
	writes       writeIndex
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
	// The library sets up a Unix socket only on its own transport, so that is wrapped afterwards.
	config.HttpClient.Transport = httpclient.Breaker{Next: config.HttpClient.Transport}
	client.ClearToken() // Each request carries its own token.
	parsed.User = nil
	c := &Client{api: client, address: parsed.String()}
	c.tokens = newTokenSource(c, auth)
	return c, nil
}

// read returns the data of a GET. A missing secret has no data, and a deleted secret has only metadata.
func (c *Client) read(ctx context.Context, path string, query url.Values) (map[string]any, error) {
	if c.shouldFailFast(ctx) {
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
		return nil, step.Transient(reasonUnavailable,
			"what answers at %s is not Vault's API: check that Vault runs, and VAULT_ADDR", c.address)
	}
	return body.Data, nil
}

// shouldFailFast reports whether a caller with a short deadline should not even try, because Vault just timed out.
// Such a caller is a local activity, which holds one of the worker's few workflow task slots while it waits.
func (c *Client) shouldFailFast(ctx context.Context) bool {
	deadline, bounded := ctx.Deadline()
	return bounded && time.Until(deadline) < callTimeout &&
		time.Since(time.Unix(c.timedOutAt.Load(), 0)) < time.Minute
}

// TimedOut reports whether err comes from a call that timed out. A step with many more calls to make should stop.
func (c *Client) TimedOut(err error) bool {
	return step.HasReason(err, reasonUnavailable) && c.timedOutAt.Load() != 0
}

// Identity tells this Vault from another, as far as its settings can.
func (c *Client) Identity() string {
	if namespace := c.api.Namespace(); namespace != "" {
		return c.address + " (namespace " + namespace + ")"
	}
	return c.address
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
		return step.Transient(reasonMount, "%s/ in Vault is not a KV version 2 engine: run `vault kv "+
			"enable-versioning %s`, or set --vault-mount", mount, mount)
	}
	c.checkedMount.Store(mount)
	return nil
}

// CheckSignIn signs in as a step would. It returns when VAULT_TOKEN expires, if it cannot be renewed.
func (c *Client) CheckSignIn(ctx context.Context) (ends time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	token, err := c.tokens.token(ctx)
	given, isGiven := c.tokens.(*givenToken)
	if err != nil || !isGiven {
		return ends, err
	}
	held, err := c.lookUp(ctx, token)
	if err == nil && held.ttl > 0 && !held.renewable && given.file == "" {
		ends = held.asked.Add(held.ttl)
	}
	return ends, err
}

// SignOut revokes the token of a login, and never one that Pawl was given.
func (c *Client) SignOut(ctx context.Context) {
	if s, ok := c.tokens.(*session); ok && s.held.Load() != nil {
		ctx, cancel := step.Uninterruptible(ctx, callTimeout)
		defer cancel()
		// If this fails, the token expires by itself.
		c.send(ctx, request{method: http.MethodPut, path: "auth/token/revoke-self", token: s.held.Swap(nil).token})
	}
}

// CheckMount returns nil only if the mount is known to be a KV version 2 engine.
func (c *Client) CheckMount(ctx context.Context, mount string) error {
	engine, err := c.read(ctx, "sys/internal/ui/mounts/"+mount, nil)
	// Vault answers the same for a mount that does not exist as for one in which the token may do nothing.
	if step.HasReason(err, reasonDenied) || err == nil && engine == nil {
		return step.Transient(reasonMount, "Vault at %s has no engine at %s/, or the token has no right in it: mount "+
			"one with `vault secrets enable -path=%[2]s kv-v2`, give the token the policy in "+
			"deploy/vault-policy.hcl, or set --vault-mount", c.Identity(), mount)
	}
	if err != nil {
		return err
	}
	return c.checkMount(ctx, mount)
}

// neededRights are those of deploy/vault-policy.hcl, by the part of the engine's API.
var neededRights = []struct {
	api    string
	rights []string
}{
	{"data", []string{"create", "read", "update"}}, {"metadata", []string{"read", "list", "delete"}},
	{"delete", []string{"update"}}, {"undelete", []string{"update"}},
}

// LackingRights returns what the token may not do below the folders, as in "delete kv/metadata/t-acme/*".
// Known is false if the token may not read its own capabilities.
func (c *Client) LackingRights(
	ctx context.Context, mount string, folders []string,
) (lacking []string, known bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	const sample = "/c-example/steward"
	var paths []string
	for _, folder := range folders {
		for _, needed := range neededRights {
			paths = append(paths, path.Join(mount, needed.api, folder)+sample)
		}
	}
	query := map[string]any{"paths": paths}
	answer, err := c.call(ctx, request{method: http.MethodPut, path: "sys/capabilities-self", body: query})
	if step.HasReason(err, reasonDenied) {
		return nil, false, nil
	}
	var body struct {
		Data map[string][]string `json:"data"`
	}
	if err == nil {
		err = answer.decode(&body)
	}
	for _, folder := range folders {
		for _, needed := range neededRights {
			below := path.Join(mount, needed.api, folder)
			held := body.Data[below+sample]
			for _, right := range needed.rights {
				if !slices.Contains(held, right) && !slices.Contains(held, "root") {
					lacking = append(lacking, right+" "+below+"/*")
				}
			}
		}
	}
	return lacking, err == nil, err
}
