package automations

import (
	"context"
	"path"
	"slices"
	"strings"

	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// ensureSecret stores a secret as spec.secrets of a Cluster does.
func (t *task) ensureSecret(ctx context.Context) (step.Result, error) {
	names, err := t.names("vaultSecret.path")
	if err != nil {
		return step.Result{}, err
	}
	place := names[0]
	isUnusable := func(segment string) bool { return !automations.IsPlain(segment) }
	if slices.ContainsFunc(strings.Split(place, "/"), isUnusable) {
		return step.Result{}, step.Permanent(automations.ReasonExpression, `%s: %.200q is unusable: between slashes `+
			`use letters, digits, '_', '-' and '.', and neither "." nor ".." alone`,
			t.step.Place("vaultSecret.path"), place)
	}
	data, err := t.step.Fill("vaultSecret.data", t.variables)
	if err != nil {
		return step.Result{}, err
	}
	made, _ := t.state.entry(text.Hash("vault", place))
	made.What, made.VaultPath = "Vault secret "+path.Join(t.Settings.VaultMount, place), place
	keeper := t.keeper(made)
	wanted := v1alpha1.VaultSecret{Path: path.Base(place), Generate: map[string]v1alpha1.GeneratedType{}}
	keeper.Adopt, keeper.Given = t.step.Adopts(), keyring.Keys(texts(data))
	wanted.RotateEvery = t.step.VaultSecret.RotateEvery
	keeper.Requests, keeper.KeepsPrevious = secrets.RequestsOn(t.run), t.previousIsRead()
	keeper.Lagging, keeper.BeforeRotation = t.laggingUser, func() error { return t.askBeforeRotation(ctx) }
	for _, key := range t.step.VaultSecret.Generate {
		wanted.Generate[key] = v1alpha1.GeneratedPassword
	}
	if err := t.claim(ctx, &made); err != nil {
		return step.Result{}, err
	}
	stored, result, err := keeper.SyncOne(ctx, wanted)
	// The copy of the generated values is Pawl's own business.
	result.Changes = slices.DeleteFunc(result.Changes, func(c step.Change) bool { return c.What != made.What })
	t.watched = append(t.watched, result.Watched...)
	found := map[string]any{}
	for key, value := range stored.Values {
		found[key] = value
	}
	t.outputs["mount"], t.outputs["path"], t.outputs[automations.OutSecrets] = t.Settings.VaultMount, place, found
	t.outputs[automations.OutRotatedAt] = stored.RotatedAt
	t.saved.Store = map[string]any{"vault": map[string]any{"mount": t.Settings.VaultMount, "path": place}}
	return result, err
}

func (j *job) deleteSecret(ctx context.Context, made entry) (step.Result, error) {
	result, err := j.keeper(made).Retire(ctx, v1alpha1.DeletionPolicyDelete)
	isInternal := func(c step.Change) bool { return !strings.HasPrefix(c.What, "Vault") }
	result.Changes = slices.DeleteFunc(result.Changes, isInternal)
	return result, err
}

func (j *job) keeper(made entry) secrets.Keeper {
	return secrets.Keeper{
		Kube: j.Kube, Vault: j.Vault, Settings: j.Settings,
		Step: j.in, Folder: path.Dir(made.VaultPath), Part: made.key,
	}
}

// texts takes a map that was filled in as text.
func texts(filled any) map[string]string {
	entries, _ := filled.(map[string]any)
	converted := map[string]string{}
	for key, value := range entries {
		converted[key], _ = value.(string)
	}
	return converted
}
