package onboarding

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// RevokeAccess takes away the ServiceAccount's rights. It needs only Kubernetes, so no other system can delay it.
func (a *Activities) RevokeAccess(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) { return s.revokeAccess(ctx) })
}

// RemoveAccount takes away the rights and the token, whatever the deletion policy. Unless that is Delete, the token goes
// to the archive, and the bare ServiceAccount stays for it.
func (a *Activities) RemoveAccount(ctx context.Context, in step.Input) (step.Result, error) {
	return a.Systems.With(ctx, in, func(s Subject) (step.Result, error) {
		return step.Sequence(
			func() (step.Result, error) { return s.revokeAccess(ctx) },
			func() (step.Result, error) { return s.revokeToken(ctx) },
		)
	})
}

func (s Subject) revokeToken(ctx context.Context) (step.Result, error) {
	token, account := s.account().TokenSecret(), s.account().ServiceAccount()
	if s.ArchivePolicy() == v1alpha1.DeletionPolicyDelete {
		return s.Owned().Remove(ctx, token, account)
	}
	others, err := s.foreignTokens(ctx, account)
	if err != nil {
		return step.Result{}, err
	}
	result, err := s.Record().Archive().StowCredentials(ctx, append(others, token)...)
	if err != nil || s.In.DryRun && len(result.Changes) > 0 {
		return result, err
	}
	// With no token to bring back, the account has no reason to stay.
	ref := object.Ref{Kind: "ServiceAccount", Namespace: account.Namespace, Name: account.Name}
	if _, err := s.Kube.Get(ctx, ref, account); err != nil || object.IsArchived(account) {
		return result, err
	}
	removed, err := s.Owned().Remove(ctx, account)
	result.Add(removed)
	return result, err
}

// foreignTokens names the account's token Secrets that Pawl did not make, such as one from before Kubernetes 1.24.
// It asks the API server's cache, since etcd would have to read every Secret of the namespace.
func (s Subject) foreignTokens(ctx context.Context, account *corev1.ServiceAccount) (tokens []*corev1.Secret, _ error) {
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

func (s Subject) revokeAccess(ctx context.Context) (step.Result, error) {
	account := s.account()
	if s.isTenant() {
		if err := s.stowAddedSubjects(ctx); err != nil {
			return step.Result{}, err
		}
	}
	return s.Owned().Remove(ctx, account.RoleBinding(), account.Role(nil))
}

// stowAddedSubjects keeps those that people have added to a Tenant's binding, since no manifest lists them.
func (s Subject) stowAddedSubjects(ctx context.Context) error {
	own, live := s.account().RoleBinding(), &rbacv1.ClusterRoleBinding{}
	_, err := s.Kube.Get(ctx, object.Ref{Kind: "ClusterRoleBinding", Name: own.Name}, live)
	added := slices.DeleteFunc(live.Subjects, func(subject rbacv1.Subject) bool { return subject == own.Subjects[0] })
	if err != nil || len(added) == 0 || object.OwnerOf(live) != s.Ref.ID() {
		return err
	}
	ledger := s.Record().Entry(entrySubjects)
	if err := ledger.Load(ctx, &[]rbacv1.Subject{}); err != nil {
		return err
	}
	if err := ledger.Save(ctx, added); err != nil {
		return err
	}
	return s.Record().Archive().StowCredentialEntry(ctx, entrySubjects)
}
