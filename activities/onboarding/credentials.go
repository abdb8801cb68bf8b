package onboarding

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// credentials follows a template to another Secret, but not to another host.
func (s Subject) credentials(ctx context.Context) (git.Credentials, error) {
	credentials, err := s.credentialsIn(ctx, *s.Repo.APISecretRef)
	pinned := s.made.Credentials
	var claim git.Claim
	if pinned.Name == "" || pinned == *s.Repo.APISecretRef || s.NamesCredentials || json.Unmarshal([]byte(s.recorded[EntryRepo]), &claim) != nil {
		return credentials, err
	}
	if claim.Exists() && (err != nil || credentials.Endpoint != claim.Endpoint) {
		return s.credentialsIn(ctx, pinned)
	}
	return credentials, err
}

func (s Subject) credentialsIn(ctx context.Context, reference v1alpha1.NamespacedReference) (git.Credentials, error) {
	ref := object.Ref{Kind: "Secret", Namespace: reference.Namespace, Name: reference.Name}
	if !slices.Contains(s.Settings.CredentialNamespaces(), ref.Namespace) || ref.Name == "" {
		return git.Credentials{}, step.Permanent("InvalidSpec", "%s.apiSecretRef names the namespace %q, where Pawl may not read credentials: "+
			"move the Secret to %s, or add its namespace to --secret-namespaces", s.RepoField, ref.Namespace, s.Settings.SystemNamespace)
	}
	var secret corev1.Secret
	found, err := s.Kube.Get(ctx, ref, &secret)
	if err != nil {
		return git.Credentials{}, err
	}
	if !found {
		return git.Credentials{}, step.Permanent("SecretNotFound", "%s does not exist: create it with the keys type, endpoint and token, "+
			"or correct %s.apiSecretRef", ref, s.RepoField)
	}
	return git.ParseCredentials(ref, secret.Data)
}
