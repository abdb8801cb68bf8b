package onboarding

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

// TokenKey is the key of a token, in Vault and in Secrets.
const TokenKey = "token"

// Account builds the ServiceAccount of a Cluster or a Tenant, its token Secret and its RBAC objects.
type Account struct {
	Owner     object.Ref
	Namespace string
	// Rotation is the rotation request for which the token is issued.
	Rotation string
}

func (a Account) metadata() metav1.ObjectMeta {
	metadata := metav1.ObjectMeta{Name: a.Owner.Name, Namespace: a.Namespace}
	object.MarkRotated(&metadata, a.Rotation)
	return metadata
}

// ServiceAccount returns the account with which a cluster's agent or a tenant's pipeline signs in.
func (a Account) ServiceAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: a.metadata()}
}

// TokenSecret returns the Secret that Kubernetes fills with the account's token.
func (a Account) TokenSecret() *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: a.metadata(), Type: corev1.SecretTypeServiceAccountToken}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, corev1.ServiceAccountNameKey, a.Owner.Name)
	return secret
}

// Role returns the account's rights: to read its owner and the named Clusters, and to write the Clusters' status. The
// admission policy cluster-status.pawl.dev limits those writes to facts and compileMeta.
func (a Account) Role(clusters []string) *rbacv1.ClusterRole {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: a.roleName()}}
	groups := []string{v1alpha1.GroupVersion.Group}
	allow := func(resource string, names []string, verbs ...string) {
		// A rule without names would apply to every object.
		if len(names) > 0 {
			role.Rules = append(role.Rules, rbacv1.PolicyRule{
				APIGroups: groups, Resources: []string{resource}, ResourceNames: names, Verbs: verbs,
			})
		}
	}
	if a.Owner.Kind == object.Tenant.Name {
		allow(object.Tenant.Plural, []string{a.Owner.Name}, "get")
	}
	allow("clusters", clusters, "get")
	allow("clusters/status", clusters, "get", "update", "patch")
	return role
}

// RoleBinding returns the binding that gives the account its Role.
func (a Account) RoleBinding() *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: a.roleName()},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: a.roleName()},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: a.Owner.Name, Namespace: a.Namespace}},
	}
}

func (a Account) roleName() string {
	return "pawl:" + strings.ToLower(a.Owner.Kind) + ":" + a.Owner.Name
}
