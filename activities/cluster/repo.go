package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/cluster"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

// EnsureClusterRepo creates or adopts the catalog repo.
func (a *Activities) EnsureClusterRepo(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withRepo(ctx, in, func(managed git.ManagedRepo) (step.Result, error) {
		repo, result, err := managed.Ensure(ctx)
		if repo != nil {
			result.Status = map[string]any{"gitRepoURL": managed.Credentials.CloneURL(repo), "gitHostKeys": managed.Credentials.HostKeys}
		}
		return result, err
	})
}

// RetireClusterRepo archives or deletes the catalog repo.
func (a *Activities) RetireClusterRepo(ctx context.Context, in step.Input) (step.Result, error) {
	result, err := a.withRepo(ctx, in, func(managed git.ManagedRepo) (step.Result, error) { return managed.Retire(ctx) })
	return result, step.WithWayOut(err, leaveRepo)
}

func (a *Activities) withRepo(ctx context.Context, in step.Input, work func(git.ManagedRepo) (step.Result, error)) (step.Result, error) {
	c, err := a.read(ctx, in)
	if err != nil {
		return step.Result{}, err
	}
	template := cluster.RepoTemplate(c, a.Settings.SystemNamespace)
	if template == nil {
		return step.Result{}, nil
	}
	credentials, err := a.credentials(ctx, template.APISecretRef)
	if err != nil {
		return step.Result{}, err
	}
	host, done, err := a.Git.Open(ctx, credentials)
	if err != nil {
		return step.Result{}, err
	}
	defer done()
	return work(git.ManagedRepo{Host: host, Credentials: credentials, Template: template, Ledger: a.record(in).Entry(entryRepo), Step: in})
}

func (a *Activities) credentials(ctx context.Context, reference *v1alpha1.NamespacedReference) (git.Credentials, error) {
	ref := object.Ref{Kind: "Secret", Namespace: reference.Namespace, Name: reference.Name}
	if !slices.Contains(a.Settings.CredentialNamespaces(), ref.Namespace) {
		return git.Credentials{}, step.Permanent("InvalidSpec", "spec.gitRepoTemplate.apiSecretRef names the namespace %s, where Pawl may not read credentials: "+
			"move the Secret to %s, or add its namespace to --secret-namespaces", ref.Namespace, a.Settings.SystemNamespace)
	}
	var secret corev1.Secret
	found, err := a.Kube.Get(ctx, ref, &secret)
	if err != nil {
		return git.Credentials{}, err
	}
	if !found {
		return git.Credentials{}, step.Permanent("SecretNotFound", "%s does not exist: create it with the keys type, endpoint and token, "+
			"or correct spec.gitRepoTemplate.apiSecretRef", ref)
	}
	return git.ParseCredentials(ref, secret.Data)
}
