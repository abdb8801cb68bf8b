package synapse

import (
	"context"
	"crypto/rand"
	"strings"

	"pawl.dev/pawl/activities/clients/homeserver"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// signIn gives c.admin the token of Pawl's own account, which it makes at first. No person's account would do,
// because people change their passwords. A plan signs in to nothing, and may be left without a token.
func (c *accounts) signIn(ctx context.Context) (step.Result, error) {
	secret := synapse.OwnAccountSecret(c.names)
	result, err := c.resume(ctx)
	switch {
	case c.in.DryRun && step.HasReason(err, "SynapseUnreachable"):
		return result, nil
	case step.HasReason(err, homeserver.ReasonSignedOut):
		result, err = c.renewSession(ctx)
	}
	if step.HasReason(err, homeserver.ReasonAdminRefused) {
		err = step.WithWayOut(err, "Unlock the account in "+kube.SecretRef(secret).String()+" and make it an "+
			"administrator again, or delete that Secret so that Pawl makes another account. "+
			"Then run `pawl replay "+c.in.Target.Arguments()+"`")
	}
	return result, err
}

// resume uses the stored token.
func (c *accounts) resume(ctx context.Context) (result step.Result, err error) {
	secret := synapse.OwnAccountSecret(c.names)
	if result.Watched, err = c.workload.Owned.Get(ctx, secret); err != nil {
		return result, err
	}
	stored := c.admin
	stored.Token = string(secret.Data[synapse.KeyToken])
	if stored.Token == "" {
		return result, step.Transient(homeserver.ReasonSignedOut, "Pawl has no session yet")
	}
	if _, err = stored.Account(ctx, c.userID(string(secret.Data[synapse.KeyUser])), nil); err == nil {
		c.admin = stored
	}
	return result, err
}

// renewSession moves on to a new account if the stored one takes no password, as on a server with only single sign-on.
func (c *accounts) renewSession(ctx context.Context) (total step.Result, _ error) {
	keep := func(edit func(keyring.Keys)) error {
		result, err := c.workload.Owned.KeepKeys(ctx, synapse.OwnAccountSecret(c.names), false,
			func(keys keyring.Keys) error {
				edit(keys)
				return nil
			})
		if len(total.Changes) > 0 {
			result.Changes = nil // The writes of one Secret are one change.
		}
		total.Add(result)
		return err
	}
	for _, afresh := range []bool{false, true} {
		own := homeserver.NewAccount{DisplayName: "Pawl", Admin: true, Support: true}
		err := keep(func(keys keyring.Keys) {
			if afresh {
				clear(keys)
			}
			// Nobody can take a random name beforehand.
			own.Name = keys.Once(synapse.KeyUser, func() string { return "pawl-" + strings.ToLower(rand.Text()[:8]) })
			own.Password = keys.Once(synapse.KeyPassword, keyring.Password)
		})
		if err != nil || c.in.DryRun {
			return total, err
		}
		token, err := c.tokenOf(ctx, own)
		if err != nil {
			return total, err
		}
		if token != "" {
			c.admin.Token = token
			err = keep(func(keys keyring.Keys) { keys[synapse.KeyToken] = token })
			return total, err
		}
	}
	return total, step.Permanent("UsersUnsupported", "Synapse gives Pawl's own account no session: "+
		"allow signing in with a password, or remove spec.users and spec.registrationToken")
}

// tokenOf makes the account unless it exists, and returns "" if Synapse does not let it sign in.
func (c *accounts) tokenOf(ctx context.Context, own homeserver.NewAccount) (string, error) {
	token, err := c.admin.Register(ctx, c.sharedSecret, own)
	if token != "" || err != nil && !step.HasReason(err, homeserver.ReasonNameTaken) {
		return token, err
	}
	return c.admin.SignIn(ctx, own.Name, own.Password)
}
