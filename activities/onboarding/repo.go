package onboarding

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/git"
	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// EnsureRepo creates or adopts the repo.
func (a *Activities) EnsureRepo(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withHost(ctx, in, func(s subject, managed git.ManagedRepo) (step.Result, error) {
		repo, result, err := managed.Ensure(ctx)
		if repo != nil {
			status := v1alpha1.RepoStatus{GitHostType: managed.Credentials.Type}
			urls := s.urlFields(managed.Credentials.CloneURL(repo), managed.Credentials.HostKeys)
			result.Status = urls.With(step.StatusOf(&status, &status.GitHostType))
		}
		if repo != nil && s.Bare && s.claim.Retired {
			result.Warn("TemplateGone", "The teardown has removed any deploy keys, variables and tokens from repo %s, "+
				"and no template asks for them now: give the object a gitRepoTemplate", repo.Location)
		}
		used := managed.Credentials.Reference()
		if pinned := s.Pin.Credentials; repo != nil && pinned.Name != "" && pinned != used && !s.NamesCredentials {
			// The template's new Secret has reached the repo, so the previous Secret is no longer needed.
			s.Pin.Credentials = used
			err = cmp.Or(err, s.savePin(ctx))
		}
		return result, err
	})
}

// RetireRepo removes Pawl's deploy keys, CI variables and access tokens from the repo, and archives or deletes it.
func (a *Activities) RetireRepo(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		result, err := s.withHost(ctx, func(m git.ManagedRepo) (step.Result, error) { return m.Retire(ctx) })
		return result, step.WithWayOut(err, s.leaveRepo())
	})
}

// RepoIsGone tells from the entries of a record whether its object had a repo that no longer exists.
func RepoIsGone(entries map[string]string) bool {
	var claim git.Claim
	return json.Unmarshal([]byte(entries[EntryRepo]), &claim) == nil && claim == git.Claim{}
}

// inRepo runs a step on the repo that EnsureRepo has made. In a dry run the repo may be nil.
func (a *Activities) inRepo(
	ctx context.Context, in step.Input, work func(subject, git.ManagedRepo, *git.Repo) (step.Result, error),
) (step.Result, error) {
	return a.withHost(ctx, in, func(s subject, managed git.ManagedRepo) (step.Result, error) {
		repo, err := managed.Claimed(ctx)
		if err == nil && repo == nil && !in.DryRun {
			err = step.Raced("the repo has gone from its host since the step before")
		}
		if err != nil {
			return step.Result{}, err
		}
		return work(s, managed, repo)
	})
}

func (a *Activities) withHost(
	ctx context.Context, in step.Input, work func(subject, git.ManagedRepo) (step.Result, error),
) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		if s.Repo == nil || s.templateErr != nil {
			return step.Result{}, step.Superseded() // A template has changed since the pass began.
		}
		if err := s.CheckRepo(); err != nil {
			return step.Result{}, err
		}
		return s.withHost(ctx, func(managed git.ManagedRepo) (step.Result, error) { return work(s, managed) })
	})
}

func (s subject) withHost(ctx context.Context, work stepOn[git.ManagedRepo]) (step.Result, error) {
	if s.Repo == nil {
		return step.Result{}, nil
	}
	prefetched := s.record().Prefetch(ctx)
	credentials, err := s.credentials(ctx)
	prefetched()
	if err != nil {
		return step.Result{}, err
	}
	host, done, err := s.Git.Open(ctx, credentials)
	if err != nil {
		return step.Result{}, err
	}
	defer done()
	return work(git.ManagedRepo{
		Host: host, Credentials: credentials, Template: s.Repo, Step: s.in, Object: s.Object,
		Ledger: s.record().Entry(EntryRepo), Access: s.repoAccess(),
	})
}

// credentials returns the git credentials. A template may move the repo to another Secret, but not to another host.
func (s subject) credentials(ctx context.Context) (git.Credentials, error) {
	credentials, err := s.credentialsIn(ctx, *s.Repo.APISecretRef)
	pinned := s.made.Credentials
	hasMoved := pinned.Name != "" && pinned != *s.Repo.APISecretRef && !s.NamesCredentials
	if hasMoved && s.claim.Exists() && (err != nil || credentials.Endpoint != s.claim.Endpoint) {
		return s.credentialsIn(ctx, pinned)
	}
	return credentials, err
}

func (s subject) credentialsIn(ctx context.Context, reference v1alpha1.NamespacedReference) (git.Credentials, error) {
	ref := object.Ref{Kind: "Secret", Namespace: reference.Namespace, Name: reference.Name}
	if !slices.Contains(s.Settings.CredentialNamespaces(), ref.Namespace) || ref.Name == "" {
		return git.Credentials{}, step.Permanent("InvalidSpec", "%s.apiSecretRef names the namespace %q, "+
			"where Pawl may not read credentials: move the Secret to %s, or add its namespace to --secret-namespaces",
			s.RepoField, ref.Namespace, s.Settings.SystemNamespace)
	}
	secret, err := kube.ReadRecent(ctx, s.Kube, ref, &corev1.Secret{})
	if err != nil {
		return git.Credentials{}, err
	}
	if secret == nil {
		return git.Credentials{}, step.Permanent("SecretNotFound", "%s does not exist: "+
			"create it with the keys type, endpoint and token, or correct %s.apiSecretRef", ref, s.RepoField)
	}
	return git.ParseCredentials(ref, secret.Data)
}
