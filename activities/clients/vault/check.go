package vault

import (
	"context"
	"net/http"
	"path"
	"slices"
	"time"

	"pawl.dev/pawl/internal/core/step"
)

// CheckSignIn signs in as a step would. It returns when VAULT_TOKEN expires, if nothing can put that off.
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
		c.send(ctx, request{method: http.MethodPut, path: "auth/token/revoke-self", token: s.held.Swap(nil).token}) // Otherwise it expires.
	}
}

// CheckMount returns nil only if the mount is known to be a KV version 2 engine.
func (c *Client) CheckMount(ctx context.Context, mount string) error {
	engine, err := c.read(ctx, "sys/internal/ui/mounts/"+mount, nil)
	// Vault answers the same for a mount that does not exist as for one in which the token may do nothing.
	if step.HasReason(err, reasonDenied) || err == nil && engine == nil {
		return step.Transient(reasonMount, "Vault at %s has no engine at %s/, or the token has no right in it: mount one with "+
			"`vault secrets enable -path=%[2]s kv-v2`, give the token the policy in deploy/vault-policy.hcl, or set --vault-mount", c.Identity(), mount)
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
// Known is false if it may not ask.
func (c *Client) LackingRights(ctx context.Context, mount string, folders []string) (lacking []string, known bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	const sample = "/c-example/steward"
	var paths []string
	for _, folder := range folders {
		for _, needed := range neededRights {
			paths = append(paths, path.Join(mount, needed.api, folder)+sample)
		}
	}
	answer, err := c.call(ctx, request{method: http.MethodPut, path: "sys/capabilities-self", body: map[string]any{"paths": paths}})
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
			for _, right := range needed.rights {
				if held := body.Data[below+sample]; !slices.Contains(held, right) && !slices.Contains(held, "root") {
					lacking = append(lacking, right+" "+below+"/*")
				}
			}
		}
	}
	return lacking, err == nil, err
}
