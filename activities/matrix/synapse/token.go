package synapse

import (
	"context"
	"slices"

	"pawl.dev/pawl/activities/clients/homeserver"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/synapse"
)

const registrationToken = "the registration token"

// recordedToken finds Pawl's registration token in Synapse, even after its Secret has gone.
type recordedToken struct {
	// Hash is on record before Synapse gets the token.
	Hash        string `json:"hash,omitempty"`
	UsesAllowed int32  `json:"usesAllowed,omitempty"`
	// Made is set once Synapse has had the token. If it is missing after that, an administrator has revoked it.
	Made bool `json:"made,omitempty"`
}

// syncToken keeps one registration token. It replaces a token rather than edit it, since an edit would put the token
// in Synapse's log.
func (c *accounts) syncToken(ctx context.Context) (step.Result, error) {
	wanted, recorded := c.Spec.RegistrationToken, c.recorded.Token
	if wanted == nil && recorded.Hash == "" {
		return step.Result{}, nil
	}
	secret := synapse.TokenSecret(c.names)
	if _, err := c.workload.Owned.Get(ctx, secret); err != nil {
		return step.Result{}, err
	}
	stored := string(secret.Data[synapse.KeyToken])
	live, err := c.liveTokens(ctx, stored)
	if err != nil {
		return step.Result{}, err
	}
	old := slices.IndexFunc(live, func(token string) bool { return text.Hash(token) == recorded.Hash })
	isStale := recorded.Hash != "" && (wanted == nil || wanted.UsesAllowed != recorded.UsesAllowed ||
		text.Hash(stored) != recorded.Hash || recorded.Made && old < 0)
	var result step.Result
	if isStale {
		// After a restore, the Secret and the database have an older token than the record.
		result, err = c.revokeTokens(ctx, slices.DeleteFunc(slices.Clone(live), func(token string) bool {
			return token == "" || token != stored && text.Hash(token) != recorded.Hash
		}))
	}
	if err != nil || wanted == nil {
		return result, err
	}
	made, err := c.makeToken(ctx, live)
	result.Add(made)
	return result, err
}

func (c *accounts) liveTokens(ctx context.Context, stored string) ([]string, error) {
	if c.isBlind() {
		return []string{stored}, nil
	}
	return c.admin.RegistrationTokens(ctx)
}

// revokeTokens removes the tokens from Synapse, then the Secret, and only then the record.
func (c *accounts) revokeTokens(ctx context.Context, tokens []string) (result step.Result, _ error) {
	for _, token := range tokens {
		if !c.in.DryRun {
			if err := c.admin.DeleteRegistrationToken(ctx, token); err != nil {
				return result, err
			}
		}
		result = step.Changed(step.Delete, registrationToken, "")
	}
	removed, err := c.workload.Owned.Remove(ctx, synapse.TokenSecret(c.names))
	result.Add(removed)
	if err != nil {
		return result, err
	}
	return result, c.recordToken(ctx, recordedToken{})
}

func (c *accounts) makeToken(ctx context.Context, live []string) (step.Result, error) {
	token := homeserver.RegistrationToken{UsesAllowed: c.Spec.RegistrationToken.UsesAllowed}
	result, err := c.workload.Owned.KeepKeys(ctx, synapse.TokenSecret(c.names), false, func(keys keyring.Keys) error {
		token.Token = keys.Once(synapse.KeyToken, keyring.Password)
		return nil
	})
	if err != nil {
		return result, err
	}
	next := recordedToken{Hash: text.Hash(token.Token), UsesAllowed: token.UsesAllowed}
	if !slices.Contains(live, token.Token) {
		if err = c.recordToken(ctx, next); err == nil && !c.in.DryRun {
			err = c.admin.AddRegistrationToken(ctx, token)
		}
		if err != nil {
			return result, err
		}
		result.Add(step.Changed(step.Create, registrationToken, ""))
	}
	next.Made = true
	return result, c.recordToken(ctx, next)
}

func (c *accounts) recordToken(ctx context.Context, token recordedToken) error {
	if c.recorded.Token == token {
		return nil
	}
	c.recorded.Token = token
	return c.ledger.Save(ctx, c.recorded)
}
