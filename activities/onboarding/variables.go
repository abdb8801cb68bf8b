package onboarding

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/onboarding/secrets"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/onboarding"
)

// SyncVariables makes the repo have the CI variables of the spec, and those of a Tenant's compile pipeline.
func (a *Activities) SyncVariables(ctx context.Context, in step.Input) (step.Result, error) {
	return a.inRepo(ctx, in, func(s subject, managed git.ManagedRepo, repo *git.Repo) (step.Result, error) {
		variables := slices.Clone(s.Repo.CIVariables)
		if s.isTenant() {
			for _, variable := range onboarding.PipelineVariables(s.tenant, s.members, s.Settings) {
				overrides := func(own v1alpha1.CIVariable) bool { return own.Name == variable.Name }
				if !slices.ContainsFunc(s.Repo.CIVariables, overrides) {
					variables = append(variables, variable)
				}
			}
		}
		wanted := make([]git.Variable, len(variables))
		var unread error
		for i, variable := range variables {
			value, err := s.valueOf(ctx, variable)
			unread = step.FirstToRetry(unread, err)
			options := variable.GitlabOptions
			wanted[i] = git.Variable{
				Name: variable.Name, Value: value, Secret: variable.ValueFrom != nil, Unknown: err != nil,
				Description: options.Description,
				Protected:   options.Protected, Masked: options.Masked, Raw: options.Raw,
			}
		}
		result, err := managed.SyncVariables(ctx, repo, s.record().Entry(entryVariables), wanted)
		isURL := func(variable v1alpha1.CIVariable) bool { return variable.Name == onboarding.APIURLVariable }
		if s.isTenant() && onboarding.HasPipeline(s.tenant) && !slices.ContainsFunc(variables, isURL) {
			result.Notes = append(result.Notes, "The compile pipeline has no "+onboarding.APIURLVariable+
				": set --commodore-api-url, or add the variable to "+s.RepoField+".ciVariables")
		}
		return result, step.FirstToRetry(err, unread)
	})
}

func (s subject) valueOf(ctx context.Context, variable v1alpha1.CIVariable) (string, error) {
	if variable.ValueFrom == nil {
		return variable.Value, nil
	}
	from := variable.ValueFrom.SecretKeyRef
	secret := s.secret(from.Name)
	ref := kube.SecretRef(secret)
	found, err := s.Kube.Get(ctx, ref, secret)
	value, hasKey := secret.Data[from.Key]
	hasTokenThere := func(m onboarding.Member) bool { return m.TokenSecret == from.Name }
	switch {
	case found && s.isTenant() && from.Name == s.Ref.Name && object.OwnerOf(secret) != s.in.Target.ID():
		return "", step.Permanent("Conflict",
			"the variable %s needs the Tenant's own token, and %s is not ours", variable.Name, ref)
	case err != nil, from.Optional && !hasKey:
		return "", err
	case !hasKey && (from.Name == s.Ref.Name || slices.ContainsFunc(s.members, hasTokenThere)):
		return "", step.Transient("WaitingForToken",
			"the variable %s needs the token in %s, which is not there just now", variable.Name, ref)
	case !hasKey:
		return "", step.Permanent("SecretNotFound", "the variable %s needs the key %q of %s, which does not exist: "+
			"create it, or mark the reference as optional", variable.Name, from.Key, ref)
	}
	if err := s.guard().Check(ctx, secret, "the variable "+variable.Name); err != nil {
		return "", err
	}
	if variable.GitlabOptions.Masked {
		// A masked value cannot hold a newline, so a trailing newline comes from an editor.
		return text.Value(value), nil
	}
	return string(value), nil
}

func (s subject) guard() secrets.Guard {
	return secrets.NewGuard(s.Kube, s.Vault, s.Settings, s.Ref, secrets.AllowedTenant(s.Object))
}

// checkTokenSecret keeps accessToken.secretRef from adopting, and later deleting, a Secret that the guard refuses.
func (s subject) checkTokenSecret(ctx context.Context, secret *corev1.Secret) error {
	found, err := s.Kube.Get(ctx, kube.SecretRef(secret), secret)
	if !found || object.OwnerOf(secret) != "" {
		return err // A Secret with an owner is never adopted.
	}
	return s.guard().Check(ctx, secret, s.RepoField+".accessToken.secretRef")
}
