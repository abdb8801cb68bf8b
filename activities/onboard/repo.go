package onboard

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/git"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/object"
	"pawl.dev/pawl/internal/step"
)

// EnsureRepo creates or adopts the repo.
func (a *Activities) EnsureRepo(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withHost(ctx, in, func(s Subject, managed git.ManagedRepo) (step.Result, error) {
		repo, result, err := managed.Ensure(ctx)
		if repo != nil {
			result.Status = s.urlFields(managed.Credentials.CloneURL(repo), managed.Credentials.HostKeys)
			result.Status["gitHostType"] = managed.Credentials.Type
		}
		used := v1alpha1.NamespacedReference{Name: managed.Credentials.Secret.Name, Namespace: managed.Credentials.Secret.Namespace}
		if pinned := s.Pin.Credentials; repo != nil && pinned.Name != "" && pinned != used && !s.NamesCredentials {
			// A template's new Secret has reached the repo, so the one before it is free to go.
			s.Pin.Credentials = used
			err = cmp.Or(err, s.SavePin(ctx))
		}
		return result, err
	})
}

// RetireRepo archives or deletes the repo. An archive keeps no access token of Pawl's.
func (a *Activities) RetireRepo(ctx context.Context, in step.Input) (step.Result, error) {
	var wayOut string
	result, err := a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		wayOut = s.leaveRepo()
		return s.withHost(ctx, func(managed git.ManagedRepo) (step.Result, error) {
			return step.Sequence(
				func() (step.Result, error) {
					if s.recorded[entryTokens] == "" || s.Repo.DeletionPolicy != v1alpha1.DeletionPolicyArchive {
						return step.Result{}, nil
					}
					repo, err := managed.Claimed(ctx)
					if repo == nil {
						return step.Result{}, err
					}
					return managed.RevokeAccessTokens(ctx, repo, s.Record().Entry(entryTokens))
				},
				func() (step.Result, error) { return managed.Retire(ctx) },
			)
		})
	})
	if wayOut != "" {
		err = step.WithWayOut(err, wayOut)
	}
	return result, err
}

// inRepo runs a step on the repo that EnsureRepo has made. In a dry run that may be nil.
func (a *Activities) inRepo(ctx context.Context, in step.Input, work func(Subject, git.ManagedRepo, *git.Repo) (step.Result, error)) (step.Result, error) {
	return a.withHost(ctx, in, func(s Subject, managed git.ManagedRepo) (step.Result, error) {
		repo, err := managed.Claimed(ctx)
		if err == nil && repo == nil && !in.DryRun {
			err = step.Raced("the repo has gone from its host since the step before, and is made again in the next pass")
		}
		if err != nil {
			return step.Result{}, err
		}
		return work(s, managed, repo)
	})
}

func (a *Activities) withHost(ctx context.Context, in step.Input, work func(Subject, git.ManagedRepo) (step.Result, error)) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		if s.Repo == nil || s.TemplateErr != nil {
			return step.Result{}, step.Superseded() // A template has changed since the pass began.
		}
		if err := s.CheckRepo(); err != nil {
			return step.Result{}, err
		}
		return s.withHost(ctx, func(managed git.ManagedRepo) (step.Result, error) { return work(s, managed) })
	})
}

func (s Subject) withHost(ctx context.Context, work func(git.ManagedRepo) (step.Result, error)) (step.Result, error) {
	if s.Repo == nil {
		return step.Result{}, nil
	}
	credentials, err := s.credentials(ctx)
	if err != nil {
		return step.Result{}, err
	}
	host, done, err := s.Git.Open(ctx, credentials)
	if err != nil {
		return step.Result{}, err
	}
	defer done()
	return work(git.ManagedRepo{Host: host, Credentials: credentials, Template: s.Repo, Ledger: s.Record().Entry(entryRepo), Step: s.In})
}

// credentials follows a template to another Secret, but not to another host.
func (s Subject) credentials(ctx context.Context) (git.Credentials, error) {
	credentials, err := s.credentialsIn(ctx, *s.Repo.APISecretRef)
	pinned := s.made.Credentials
	var claim git.Claim
	if pinned.Name == "" || pinned == *s.Repo.APISecretRef || s.NamesCredentials || json.Unmarshal([]byte(s.recorded[entryRepo]), &claim) != nil {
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

// RemoveRepoSecrets deletes the generated deploy keys and the access token from Kubernetes, whatever the deletion policy.
func (a *Activities) RemoveRepoSecrets(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		return step.Sequence(
			func() (step.Result, error) { return s.keepSecrets(ctx, entryGenerated, nil) },
			func() (step.Result, error) { return s.keepSecrets(ctx, entryToken, nil) },
		)
	})
}

func (s Subject) secret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Settings.SystemNamespace, Name: name}}
}

// keepSecrets deletes those that an entry of the record lists, but for the ones to keep.
func (s Subject) keepSecrets(ctx context.Context, entry string, keep []string) (step.Result, error) {
	var total step.Result
	made, err := s.loadNames(ctx, entry)
	for _, name := range made.list {
		if err == nil && !slices.Contains(keep, name) {
			var removed step.Result
			removed, err = s.Owned().Remove(ctx, s.secret(name))
			total.Add(removed)
		}
	}
	if err == nil {
		err = made.set(ctx, slices.DeleteFunc(slices.Clone(made.list), func(name string) bool { return !slices.Contains(keep, name) }))
	}
	return total, err
}
