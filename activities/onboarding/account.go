package onboarding

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/onboarding"
)

// tokenPatience is how long a step watches a new token Secret, which Kubernetes usually fills within milliseconds.
// That costs much less than the fallback, a wait for the trigger's signal.
const tokenPatience = time.Second

func (s subject) account() onboarding.Account {
	return onboarding.Account{Owner: s.Ref, Namespace: s.Settings.SystemNamespace, Rotation: s.rotation()}
}

// EnsureAccount creates the ServiceAccount and its token Secret, and replaces both for a rotation.
func (a *Activities) EnsureAccount(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		account := s.account()
		return step.Sequence(
			func() (step.Result, error) { return s.adoptForRotation(ctx) },
			// With an RSA key, Kubernetes signs the very same token again unless the account has a new UID.
			func() (step.Result, error) { return s.removeUnrotated(ctx, account.TokenSecret()) },
			func() (step.Result, error) { return s.removeUnrotated(ctx, account.ServiceAccount()) },
			func() (step.Result, error) { return s.owned().Apply(ctx, account.ServiceAccount()) },
			func() (step.Result, error) { return s.applyTokenSecret(ctx) },
			func() (step.Result, error) {
				ref := &v1alpha1.NamespacedReference{Name: s.Ref.Name, Namespace: account.Namespace}
				status := v1alpha1.ClusterStatus{ServiceAccountRef: ref} // A Tenant has the same field.
				return step.Result{Status: step.StatusOf(&status, &status.ServiceAccountRef)}, nil
			},
		)
	})
}

// applyTokenSecret seeds the token Secret of an adopted account with its token from before Kubernetes 1.24, if any.
// Vault and the cluster's agent already hold that token.
func (s subject) applyTokenSecret(ctx context.Context) (step.Result, error) {
	secret := s.account().TokenSecret()
	if s.Adopts {
		token, err := s.legacyToken(ctx)
		if err != nil {
			return step.Result{}, err
		}
		if token != nil {
			secret.Data = map[string][]byte{corev1.ServiceAccountTokenKey: token}
		}
	}
	return s.ownedToken().Apply(ctx, secret)
}

// ownedToken lets the steps of a pass share what they know of the token Secret.
func (s subject) ownedToken() kube.Owned {
	owned := s.owned()
	owned.Recent = true
	return owned
}

// legacyToken returns the newest token that the account lists, unless a Secret with the account's name exists.
func (s subject) legacyToken(ctx context.Context) ([]byte, error) {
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
		isToken := secret.Type == corev1.SecretTypeServiceAccountToken
		if isToken && secret.Annotations[corev1.ServiceAccountUIDKey] == string(account.UID) {
			return secret.Data[corev1.ServiceAccountTokenKey], nil
		}
	}
	return nil, nil
}

// adoptForRotation adopts the account without the rotation's mark. With the mark, it would keep its old token.
func (s subject) adoptForRotation(ctx context.Context) (step.Result, error) {
	if s.rotation() == "" || !s.Adopts {
		return step.Result{}, nil
	}
	account := s.account()
	account.Rotation = ""
	var foreign []client.Object
	for _, obj := range []client.Object{account.ServiceAccount(), account.TokenSecret()} {
		if _, err := s.owned().Get(ctx, obj.DeepCopyObject().(client.Object)); step.HasReason(err, "Conflict") {
			foreign = append(foreign, obj)
		} else if err != nil {
			return step.Result{}, err
		}
	}
	result, err := s.owned().Apply(ctx, foreign...)
	return step.Result{Changes: result.Changes}, err
}

func (s subject) removeUnrotated(ctx context.Context, obj client.Object) (step.Result, error) {
	if s.rotation() == "" {
		return step.Result{}, nil
	}
	watched, err := s.owned().Get(ctx, obj)
	if step.HasReason(err, "Conflict") {
		return step.Result{}, nil // The Apply that follows reports the conflict.
	}
	if watched == nil || object.RotationRequest(obj) == s.rotation() {
		return step.Result{}, err
	}
	return s.owned().Remove(ctx, obj)
}

// GrantAccess gives the ServiceAccount its rights. Subjects that people add to a Tenant's binding stay.
func (a *Activities) GrantAccess(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		account := s.account()
		if s.isTenant() {
			return s.grantTenantAccess(ctx)
		}
		return s.owned().Apply(ctx, account.Role([]string{s.Ref.Name}), account.RoleBinding())
	})
}

func (s subject) grantTenantAccess(ctx context.Context) (step.Result, error) {
	binding, live := s.account().RoleBinding(), &rbacv1.ClusterRoleBinding{}
	if _, err := s.Kube.Get(ctx, object.Ref{Kind: "ClusterRoleBinding", Name: binding.Name}, live); err != nil {
		return step.Result{}, err
	}
	ledger := s.record().Entry(entrySubjects)
	var archived []rbacv1.Subject
	if err := ledger.Load(ctx, &archived); err != nil {
		return step.Result{}, err
	}
	for _, wanted := range slices.Concat(binding.Subjects, archived) {
		if !slices.Contains(live.Subjects, wanted) {
			live.Subjects = append(live.Subjects, wanted)
		}
	}
	binding.Subjects = live.Subjects
	result, err := s.owned().Apply(ctx, s.account().Role(onboarding.Names(s.members)), binding)
	if err == nil && archived != nil {
		err = ledger.Save(ctx, nil)
	}
	return result, err
}

// AwaitToken waits until Kubernetes has put the token in its Secret.
func (a *Activities) AwaitToken(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		if in.DryRun {
			return step.Result{}, nil
		}
		secret := s.account().TokenSecret()
		watched, err := s.ownedToken().Get(ctx, secret)
		if err != nil {
			return step.Result{}, err
		}
		if watched != nil && len(secret.Data[corev1.ServiceAccountTokenKey]) == 0 {
			s.Kube.AwaitKey(ctx, secret, corev1.ServiceAccountTokenKey, tokenPatience)
		}
		_, result, err := s.accountToken(ctx)
		return result, err
	})
}

// accountToken returns the ServiceAccount's token, or a result that waits for it.
func (s subject) accountToken(ctx context.Context) (string, step.Result, error) {
	secret := s.account().TokenSecret()
	watched, err := s.ownedToken().Get(ctx, secret)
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

// RevokeAccess takes away the ServiceAccount's rights. It needs only Kubernetes, so no other system can delay it.
func (a *Activities) RevokeAccess(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) { return s.revokeAccess(ctx) })
}

// RemoveAccount takes away the rights and the token under every deletion policy. Unless the policy is Delete, the token
// goes to the archive, and the ServiceAccount stays without rights so that the token can be restored.
func (a *Activities) RemoveAccount(ctx context.Context, in step.Input) (step.Result, error) {
	return a.withSubject(ctx, in, func(s subject) (step.Result, error) {
		return step.Sequence(
			func() (step.Result, error) { return s.revokeAccess(ctx) },
			func() (step.Result, error) { return s.revokeToken(ctx) },
		)
	})
}

func (s subject) revokeToken(ctx context.Context) (step.Result, error) {
	token, account := s.account().TokenSecret(), s.account().ServiceAccount()
	if s.archivePolicy() == v1alpha1.DeletionPolicyDelete {
		return s.owned().Remove(ctx, token, account)
	}
	others, err := s.foreignTokens(ctx, account)
	if err != nil {
		return step.Result{}, err
	}
	result, err := s.record().Archive().StowCredentials(ctx, append(others, token)...)
	if err != nil || s.in.DryRun && len(result.Changes) > 0 {
		return result, err
	}
	// With no token to bring back, the account has no reason to stay.
	ref := object.Ref{Kind: "ServiceAccount", Namespace: account.Namespace, Name: account.Name}
	if _, err := s.Kube.Get(ctx, ref, account); err != nil || object.IsArchived(account) {
		return result, err
	}
	removed, err := s.owned().Remove(ctx, account)
	result.Add(removed)
	return result, err
}

// foreignTokens returns the account's token Secrets that Pawl did not make, such as one from before Kubernetes 1.24.
// It asks the API server's cache, since etcd would have to read every Secret of the namespace.
func (s subject) foreignTokens(ctx context.Context, account *corev1.ServiceAccount) (tokens []*corev1.Secret, _ error) {
	listed, err := s.Kube.ListMetadata(ctx, "Secret", account.Namespace, &client.ListOptions{Raw: &metav1.ListOptions{
		ResourceVersion: "0",
		FieldSelector:   "type=" + string(corev1.SecretTypeServiceAccountToken),
		LabelSelector:   "!" + v1alpha1.LabelManaged,
	}})
	for _, secret := range listed {
		if secret.Annotations[corev1.ServiceAccountNameKey] == account.Name {
			tokens = append(tokens, &corev1.Secret{ObjectMeta: secret.ObjectMeta})
		}
	}
	return tokens, err
}

func (s subject) revokeAccess(ctx context.Context) (step.Result, error) {
	account := s.account()
	if s.isTenant() {
		if err := s.archiveAddedSubjects(ctx); err != nil {
			return step.Result{}, err
		}
	}
	return s.owned().Remove(ctx, account.RoleBinding(), account.Role(nil))
}

// archiveAddedSubjects saves the subjects that people have added to a Tenant's binding, since no manifest lists them.
func (s subject) archiveAddedSubjects(ctx context.Context) error {
	own, live := s.account().RoleBinding(), &rbacv1.ClusterRoleBinding{}
	_, err := s.Kube.Get(ctx, object.Ref{Kind: "ClusterRoleBinding", Name: own.Name}, live)
	added := slices.DeleteFunc(live.Subjects, func(bound rbacv1.Subject) bool { return bound == own.Subjects[0] })
	if err != nil || len(added) == 0 || object.OwnerOf(live) != s.Ref.ID() {
		return err
	}
	if err := replaceEntry(ctx, s.record().Entry(entrySubjects), added); err != nil {
		return err
	}
	return s.record().Archive().StowCredentialEntry(ctx, entrySubjects)
}
