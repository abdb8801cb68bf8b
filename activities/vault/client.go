// Package vault keeps secrets in Vault's KV version 2 engine. Every error that it returns is sorted.
package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"pawl.dev/pawl/internal/step"
	"pawl.dev/pawl/internal/text"
)

const callTimeout = 10 * time.Second

// Client talks to one Vault.
type Client struct {
	api *api.Client
	// address is without a user or password, and so fit for a message.
	address string
	// silentSince is when a call timed out, in Unix seconds, or 0 if the last one was answered.
	silentSince atomic.Int64
	// checkedMount is the last mount that was seen to be KV version 2.
	checkedMount atomic.Value
}

// New returns a client for the Vault at address, with the token, namespace and TLS settings
// of Vault's standard environment variables. It does not connect yet.
func New(address string) (*Client, error) {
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
	client.SetToken(text.Trim(os.Getenv(api.EnvVaultToken)))
	parsed.User = nil
	return &Client{api: client, address: parsed.String()}, nil
}

// read returns the data of a GET. A secret that does not exist has none, and a deleted one has only metadata.
// It bypasses the library's own reading, which takes a missing mount for a missing secret.
func (c *Client) read(ctx context.Context, path string, query url.Values) (map[string]any, error) {
	if c.wouldHoldUp(ctx) {
		return nil, c.sortError(context.DeadlineExceeded, nil, "read", path)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := c.api.Logical().ReadRawWithDataWithContext(ctx, path, query)
	if response != nil {
		defer response.Body.Close()
		c.silentSince.Store(0)
	} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		c.silentSince.Store(time.Now().Unix())
	}
	if err != nil && !isPlainNotFound(err) {
		return nil, c.sortError(err, response, "read", path)
	}
	var body struct {
		Data   map[string]any `json:"data"`
		Errors []string       `json:"errors"`
	}
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	// Vault always sends one of the two. A gateway's own 404 must not pass for an empty folder.
	if decoder.Decode(&body) != nil || (body.Data == nil && body.Errors == nil) {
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

// Silent reports whether the last call timed out, after which a step with many calls to make had better stop.
func (c *Client) Silent() bool { return c.silentSince.Load() != 0 }

// identity tells this Vault from another, as far as its settings can.
func (c *Client) identity() string {
	if namespace := c.api.Namespace(); namespace != "" {
		return c.address + " (namespace " + namespace + ")"
	}
	return c.address
}

// write bypasses the library's own writing, through which a 404 can pass for success.
func (c *Client) write(ctx context.Context, path string, body map[string]any) error {
	ctx, cancel := step.Uninterruptible(ctx, callTimeout)
	defer cancel()
	request, err := json.Marshal(body)
	if err != nil {
		return err
	}
	response, err := c.api.Logical().WriteRawWithContext(ctx, path, request)
	if response != nil {
		defer response.Body.Close()
	}
	return c.sortError(err, response, "write", path)
}

func (c *Client) delete(ctx context.Context, path string) error {
	ctx, cancel := step.Uninterruptible(ctx, callTimeout)
	defer cancel()
	response, err := c.api.Logical().DeleteRawWithContext(ctx, path)
	if response != nil {
		defer response.Body.Close()
	}
	return c.sortError(err, response, "delete", path)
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
