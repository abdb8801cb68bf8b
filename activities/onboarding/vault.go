package onboarding

import (
	"context"

	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/internal/core/step"
)

// LeaveSecrets is the way out of a teardown that is stuck at Vault.
const LeaveSecrets = "To leave the secrets behind instead, set spec.deletionPolicy to Retain"

// SyncSecrets stores what spec.secrets asks for in Vault.
func (a *Activities) SyncSecrets(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		if s.Vault == nil {
			return step.Result{}, step.Permanent("VaultNotConfigured", "spec.secrets needs a Vault, and this worker has none: set VAULT_ADDR")
		}
		return s.Keeper().Sync(ctx, s.Secrets)
	})
}

// RetireSecrets archives, deletes or retains those secrets.
func (a *Activities) RetireSecrets(ctx context.Context, in step.Input) (step.Result, error) {
	result, err := a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		s.Adopts = s.ChoseAdopt
		return s.Keeper().Retire(ctx, s.DeletionPolicy)
	})
	return result, step.WithWayOut(err, LeaveSecrets)
}

// needsSecretsStep is also true while there is work to do on a secret that has left the spec.
func (s Subject) needsSecretsStep(ctx context.Context) (bool, error) {
	if len(s.Secrets) > 0 || s.Vault == nil || s.VaultFolder == "" {
		return len(s.Secrets) > 0, nil
	}
	if s.recorded != nil {
		return s.Keeper().HasLeftovers(s.recorded), nil
	}
	recorded, err := s.Record().Entries(ctx)
	return s.Keeper().HasLeftovers(recorded), err
}

// Keeper returns what looks after spec.secrets.
func (s Subject) Keeper() secrets.Keeper {
	return secrets.Keeper{Kube: s.Kube, Vault: s.Vault, Settings: s.Settings, Step: s.In, Folder: s.VaultFolder, Adopt: s.Adopts}
}
