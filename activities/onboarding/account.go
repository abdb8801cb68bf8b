package onboarding

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// Kubernetes fills a token Secret within milliseconds as a rule. Looking again a few times
// costs much less than a wait for the trigger's signal, which is what follows.
var tokenPolls = []time.Duration{20 * time.Millisecond, 60 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond}

func (s Subject) account() onboarding.Account {
	return onboarding.Account{Owner: s.Ref, Namespace: s.Settings.SystemNamespace, Rotation: s.Rotation()}
}

// EnsureAccount creates the ServiceAccount and its token Secret, and replaces both for a rotation.
func (a *Activities) EnsureAccount(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		account := s.account()
		return step.Sequence(
			func() (step.Result, error) { return s.adoptForRotation(ctx) },
			// With an RSA key, Kubernetes signs the very same token again unless the account has a new UID.
			func() (step.Result, error) { return s.removeUnrotated(ctx, account.TokenSecret()) },
			func() (step.Result, error) { return s.removeUnrotated(ctx, account.ServiceAccount()) },
			func() (step.Result, error) { return s.Owned().Apply(ctx, account.ServiceAccount()) },
			func() (step.Result, error) { return s.applyTokenSecret(ctx) },
			func() (step.Result, error) {
				ref := &v1alpha1.NamespacedReference{Name: s.Ref.Name, Namespace: account.Namespace}
				status := v1alpha1.ClusterStatus{ServiceAccountRef: ref} // A Tenant has the same field.
				return step.Result{Status: step.StatusOf(&status, &status.ServiceAccountRef)}, nil
			},
		)
	})
}

// applyTokenSecret starts that of an adopted account with the token that it has from before Kubernetes 1.24, if any.
// That is the one in Vault, and the one that its agent holds.
func (s Subject) applyTokenSecret(ctx context.Context) (step.Result, error) {
	secret := s.account().TokenSecret()
	if s.Adopts {
		token, err := s.earlierToken(ctx)
		if err != nil {
			return step.Result{}, err
		}
		if token != nil {
			secret.Data = map[string][]byte{corev1.ServiceAccountTokenKey: token}
		}
	}
	return s.Owned().Apply(ctx, secret)
}

// earlierToken returns the newest that the account lists, unless the Secret of the account's own name exists.
func (s Subject) earlierToken(ctx context.Context) ([]byte, error) {
	read := func(kind, name string, obj client.Object) (bool, error) {
		return s.Kube.Get(ctx, object.Ref{Kind: kind, Namespace: s.Settings.SystemNamespace, Name: name}, obj)
	}
	if found, err := read("Secret", s.Ref.Name, &corev1.Secret{}); found || err != nil {
		return nil, err
	}
	var account corev1.ServiceAccount
	if _, err := read("ServiceAccount", s.Ref.Name, &account); err != nil {
		return nil, err
	}
	for _, listed := range slices.Backward(account.Secrets) {
		var secret corev1.Secret
		if _, err := read("Secret", listed.Name, &secret); err != nil {
			return nil, err
		}
		if secret.Type == corev1.SecretTypeServiceAccountToken && secret.Annotations[corev1.ServiceAccountUIDKey] == string(account.UID) {
			return secret.Data[corev1.ServiceAccountTokenKey], nil
		}
	}
	return nil, nil
}

// adoptForRotation takes the account over as it is. Adopted with the rotation's mark, it would keep its old token.
func (s Subject) adoptForRotation(ctx context.Context) (step.Result, error) {
	if s.Rotation() == "" || !s.Adopts {
		return step.Result{}, nil
	}
	account := s.account()
	account.Rotation = ""
	var foreign []client.Object
	for _, obj := range []client.Object{account.ServiceAccount(), account.TokenSecret()} {
		if _, err := s.Owned().Get(ctx, obj.DeepCopyObject().(client.Object)); step.HasReason(err, "Conflict") {
			foreign = append(foreign, obj)
		} else if err != nil {
			return step.Result{}, err
		}
	}
	result, err := s.Owned().Apply(ctx, foreign...)
	return step.Result{Changes: result.Changes}, err
}

func (s Subject) removeUnrotated(ctx context.Context, obj client.Object) (step.Result, error) {
	if s.Rotation() == "" {
		return step.Result{}, nil
	}
	watched, err := s.Owned().Get(ctx, obj)
	if step.HasReason(err, "Conflict") {
		return step.Result{}, nil // The next step says what to do about it.
	}
	if watched == nil || object.RotationRequest(obj) == s.Rotation() {
		return step.Result{}, err
	}
	return s.Owned().Remove(ctx, obj)
}

// GrantAccess gives the ServiceAccount its rights. Subjects that people add to a Tenant's binding stay.
func (a *Activities) GrantAccess(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		account := s.account()
		if s.isTenant() {
			return s.grantTenantAccess(ctx)
		}
		return s.Owned().Apply(ctx, account.Role([]string{s.Ref.Name}), account.RoleBinding())
	})
}

func (s Subject) grantTenantAccess(ctx context.Context) (step.Result, error) {
	binding, live := s.account().RoleBinding(), &rbacv1.ClusterRoleBinding{}
	if _, err := s.Kube.Get(ctx, object.Ref{Kind: "ClusterRoleBinding", Name: binding.Name}, live); err != nil {
		return step.Result{}, err
	}
	ledger := s.Record().Entry(entrySubjects)
	var archived []rbacv1.Subject
	if err := ledger.Load(ctx, &archived); err != nil {
		return step.Result{}, err
	}
	for _, subject := range slices.Concat(binding.Subjects, archived) {
		if !slices.Contains(live.Subjects, subject) {
			live.Subjects = append(live.Subjects, subject)
		}
	}
	binding.Subjects = live.Subjects
	result, err := s.Owned().Apply(ctx, s.account().Role(onboarding.Names(s.Members)), binding)
	if err == nil && archived != nil {
		err = ledger.Save(ctx, nil)
	}
	return result, err
}

// HasAccount reports whether the object has been given its account. It looks at the token's Secret, which takes no right of this group.
func (s Subject) HasAccount(ctx context.Context) (bool, error) {
	watched, err := s.Owned().Get(ctx, s.account().TokenSecret())
	if step.HasReason(err, "Conflict") {
		return false, nil
	}
	return watched != nil, err
}

// AwaitToken waits until Kubernetes has put the token in its Secret.
func (a *Activities) AwaitToken(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		if in.DryRun {
			return step.Result{}, nil
		}
		token, result, err := s.AccountToken(ctx)
		for _, pause := range tokenPolls {
			if token != "" || err != nil {
				break
			}
			time.Sleep(pause)
			token, result, err = s.AccountToken(ctx)
		}
		return result, err
	})
}

// AccountToken returns the ServiceAccount's token, or a result that waits for it.
func (s Subject) AccountToken(ctx context.Context) (string, step.Result, error) {
	secret := s.account().TokenSecret()
	watched, err := s.Owned().Get(ctx, secret)
	if err != nil {
		return "", step.Result{}, err
	}
	token, result := string(secret.Data[corev1.ServiceAccountTokenKey]), step.Result{Watched: watched}
	if token == "" {
		result.Waiting = &step.Wait{
			Reason: "WaitingForToken",
			Message: "Kubernetes has not put a token in Secret " + secret.Namespace + "/" + secret.Name +
				" yet: if that lasts, check that kube-controller-manager runs",
		}
	}
	return token, result, nil
}
