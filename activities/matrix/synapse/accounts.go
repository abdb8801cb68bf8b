package synapse

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/homeserver"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// entryAccounts is the key of the record that holds a recordedAccounts.
const entryAccounts = "accounts"

// recordedAccounts says where to look. Whether an account is Pawl's is noted in Synapse.
type recordedAccounts struct {
	// Intents has the synapse.Claim of each user. One who has left the list stays here, and so stays locked.
	Intents map[string]string `json:"intents,omitempty"`
	Token   recordedToken     `json:"token,omitzero"`
}

// accounts is a server whose admin API is at hand.
type accounts struct {
	server
	admin                    homeserver.Admin
	serverName, sharedSecret string
	ledger                   step.Ledger
	recorded                 recordedAccounts
}

// hasAccounts reports whether EnsureSynapseAccounts has anything to look at.
func (s server) hasAccounts(ctx context.Context) (bool, error) {
	var recorded recordedAccounts
	err := s.record.Entry(entryAccounts).Load(ctx, &recorded)
	if err != nil || synapse.DeclaresAccounts(&s.Spec) || len(recorded.Intents) > 0 || recorded.Token.Hash != "" {
		return true, err
	}
	secrets, err := s.accountSecrets(ctx)
	return len(s.usersOf(secrets)) > 0, err
}

// usersOf returns the users who have a Secret. Those Secrets outlast the record, and are in a backup.
func (s server) usersOf(secrets []client.Object) (names []string) {
	for _, secret := range secrets {
		if name, found := strings.CutPrefix(secret.GetName(), synapse.UserSecret(s.names, "").Name); found {
			names = append(names, name)
		}
	}
	return names
}

// EnsureSynapseAccounts makes the users and the registration token in the running Synapse, and locks those who left.
func (a *Activities) EnsureSynapseAccounts(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withRunning(ctx, in, func(s server, rollout *recordedRollout) (step.Result, error) {
		running := rollout.Running()
		files, _, err := s.filesOf(ctx, running)
		if err != nil {
			return step.Result{}, err
		}
		c := &accounts{
			server: s, admin: homeserver.Admin{Client: s.Matrix, URL: s.names.URL(synapse.Port)},
			serverName: running.Base.ServerName, sharedSecret: running.Base.SharedSecret(files),
			ledger: s.record.Entry(entryAccounts),
		}
		if err := c.ledger.Load(ctx, &c.recorded); err != nil {
			return step.Result{}, err
		}
		if c.sharedSecret == "" && synapse.DeclaresAccounts(&s.Spec) {
			if rollout.Batch != nil || rollout.Behind {
				return step.Result{}, nil // SettleSynapse waits for the restart that brings the secret.
			}
			return step.Result{}, step.Permanent("ConfigRejected", "the running revision lacks Pawl's shared secret, "+
				"so no user can be made until Synapse starts with the new config")
		}
		result, err := c.signIn(ctx)
		if step.HasReason(err, "UsersUnsupported") && !synapse.DeclaresAccounts(&s.Spec) {
			result.Notes = append(result.Notes, "Pawl cannot sign in, so it no longer locks the users who have left")
			return result, nil
		} else if err != nil {
			return result, err
		}
		users, usersErr := c.syncUsers(ctx)
		token, tokenErr := c.syncToken(ctx)
		result.Add(users)
		result.Add(token)
		return result, step.FirstToRetry(usersErr, tokenErr)
	})
}

func (c *accounts) userID(name string) string { return "@" + name + ":" + c.serverName }

// isBlind is set in a plan that cannot ask Synapse. The plan then goes by the record.
func (c *accounts) isBlind() bool { return c.admin.Token == "" }

// syncUsers goes on after a failure, so that one conflict keeps nobody else from being locked or let in.
func (c *accounts) syncUsers(ctx context.Context) (total step.Result, _ error) {
	known := maps.Clone(c.recorded.Intents)
	secrets, err := c.accountSecrets(ctx)
	if err != nil {
		return total, err
	}
	withSecret := c.usersOf(secrets)
	if err := c.recordIntents(ctx, withSecret); err != nil {
		return total, err
	}
	var errs []error
	var withoutSecret []string
	for _, name := range slices.Sorted(maps.Keys(c.recorded.Intents)) {
		claim, user := synapse.Claim{Name: name, Intent: c.recorded.Intents[name]}, c.listed(name)
		var result step.Result
		if c.isBlind() {
			result, err = c.guessUser(ctx, claim, user, known[name] != "")
		} else {
			result, err = c.syncUser(ctx, claim, user)
		}
		total.Add(result)
		if err != nil && !step.IsPermanent(err) {
			return total, err
		}
		errs = append(errs, err)
		isNew := slices.ContainsFunc(result.Changes, func(c step.Change) bool { return c.Action == step.Create })
		if user != nil && !isNew && !slices.Contains(withSecret, name) {
			withoutSecret = append(withoutSecret, name)
		}
	}
	if len(withoutSecret) > 0 {
		total.Notes = append(total.Notes,
			"Pawl has no first password for "+text.Some(withoutSecret, 5)+", and resets none")
	}
	return total, step.FirstToRetry(errs...)
}

func (c *accounts) listed(name string) *v1alpha1.SynapseUser {
	if i := slices.IndexFunc(c.Spec.Users, func(u v1alpha1.SynapseUser) bool { return u.Name == name }); i >= 0 {
		return &c.Spec.Users[i]
	}
	return nil
}

func (c *accounts) recordIntents(ctx context.Context, names []string) error {
	intents := keyring.Keys{}
	maps.Copy(intents, c.recorded.Intents)
	for _, user := range c.Spec.Users {
		names = append(names, user.Name)
	}
	for _, name := range names {
		intents.Once(name, func() string { return strings.ToLower(rand.Text()[:12]) })
	}
	if len(intents) == len(c.recorded.Intents) {
		return nil
	}
	c.recorded.Intents = intents
	return c.ledger.Save(ctx, c.recorded)
}

func (c *accounts) syncUser(
	ctx context.Context, claim synapse.Claim, user *v1alpha1.SynapseUser,
) (result step.Result, _ error) {
	id := c.userID(claim.Name)
	var account synapse.Account
	found, err := c.admin.Account(ctx, id, &account)
	if err == nil && !found && user != nil {
		result, err = c.register(ctx, claim, user)
		// The name is taken if an earlier attempt's request has landed meanwhile, or if a stranger was faster.
		if c.in.DryRun || err != nil && !step.HasReason(err, homeserver.ReasonNameTaken) {
			return result, err
		}
		found, err = c.admin.Account(ctx, id, &account)
	}
	if err != nil || user == nil && (!claim.Owns(account) || account.Deactivated) {
		return result, err
	}
	if user != nil {
		if err := c.checkUsable(claim, account, found); err != nil {
			return result, err
		}
		if claim.LockedByOthers(account) {
			result.Notes = append(result.Notes, "An administrator has locked "+id+", and Pawl leaves that lock")
		}
	}
	edited, err := c.edit(ctx, id, claim.Edits(account, user))
	result.Add(edited)
	return result, err
}

// checkUsable returns why an account cannot be a listed user's.
func (c *accounts) checkUsable(claim synapse.Claim, account synapse.Account, found bool) error {
	switch id := c.userID(claim.Name); {
	case !found:
		return step.Permanent("Conflict", "an account differs from %s only in case: choose another name", id)
	case account.Appservice != "":
		return step.Permanent("Conflict", "the account %s belongs to a bridge: choose another name", id)
	case account.Deactivated:
		return step.Permanent("AccountDeactivated", "the account %s was deactivated: remove it from spec.users, "+
			"or reactivate it with the admin API and run `pawl replay %s`", id, c.in.Target.Arguments())
	case !claim.Owns(account) && !c.workload.Kept.Adopt:
		return step.Permanent("Conflict", "the account %s exists and is not ours. Remove it from spec.users, "+
			"or, if you know whose it is, set spec.creationPolicy to Adopt", id)
	}
	return nil
}

// register stores the password before it makes the account, so that no account has a password that is lost.
func (c *accounts) register(ctx context.Context, claim synapse.Claim, user *v1alpha1.SynapseUser) (step.Result, error) {
	var password string
	secret := synapse.UserSecret(c.names, user.Name)
	result, err := c.workload.Kept.KeepKeys(ctx, secret, false, func(keys keyring.Keys) error {
		password = text.Trim(keys.Once(synapse.KeyPassword, keyring.Password))
		return checkPassword(password, secret)
	})
	result.Watched = nil // Once the account exists, the Secret is the user's to keep or delete.
	if err == nil && !c.in.DryRun {
		_, err = c.admin.Register(ctx, c.sharedSecret, homeserver.NewAccount{
			Name: user.Name, Password: password, DisplayName: claim.FirstDisplayName(), Admin: user.Admin,
		})
	}
	if err == nil {
		result.Add(step.Changed(step.Create, "account "+c.userID(user.Name), ""))
	}
	return result, err
}

// checkPassword is for a password that a person has put in the Secret.
func checkPassword(password string, secret *corev1.Secret) error {
	const longest = 512
	if password == "" || len(password) > longest || strings.ContainsRune(password, 0) {
		return step.Permanent("InvalidSecret", "the key %s of Secret %s/%s must be text of 1 to %d bytes: "+
			"correct it, or remove it for a generated password",
			synapse.KeyPassword, secret.Namespace, secret.Name, longest)
	}
	return nil
}

func (c *accounts) edit(ctx context.Context, id string, edits []synapse.AccountEdit) (result step.Result, _ error) {
	for _, edit := range edits {
		if !c.in.DryRun {
			if err := c.admin.SetField(ctx, id, edit.Field, edit.Value); err != nil {
				return result, err
			}
		}
		if edit.Detail != "" {
			result.Add(step.Changed(step.Update, "account "+id, edit.Detail))
		}
	}
	return result, nil
}

func (c *accounts) guessUser(
	ctx context.Context, claim synapse.Claim, user *v1alpha1.SynapseUser, isKnown bool,
) (step.Result, error) {
	plan.Note(ctx, "Synapse cannot be asked yet, so conflicts and changes to existing accounts are not shown")
	if isKnown || user == nil {
		return step.Result{}, nil
	}
	return c.register(ctx, claim, user)
}

// accountSecrets returns the Secrets of the users, of the token and of Pawl's own account.
func (s server) accountSecrets(ctx context.Context) (secrets []client.Object, _ error) {
	kind := corev1.SchemeGroupVersion.WithKind("Secret")
	listed, err := s.Kube.List(ctx, kind, s.Namespace, synapse.AccountLabels(s.names))
	for _, secret := range listed {
		secrets = append(secrets, &secret)
	}
	return secrets, err
}
