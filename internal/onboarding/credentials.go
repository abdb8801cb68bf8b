package onboarding

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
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
// admission policy cluster-status.pawl.dev limits those writes to what is reported.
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

// VaultTokenSecret names the Vault secret, in the Cluster's folder, that holds the token for the agent Steward.
const VaultTokenSecret = "steward"

// TenantRef returns the name of the Cluster's Tenant.
func TenantRef(c *v1alpha1.Cluster) object.Ref { return object.Tenant.Ref("", c.Spec.TenantRef.Name) }

const defaultTokenLifeTime = "24h"

// TokenLifeTime returns how long the Cluster's bootstrap token lasts.
func TokenLifeTime(c *v1alpha1.Cluster) (time.Duration, error) {
	lifeTime, err := time.ParseDuration(cmp.Or(c.Spec.TokenLifeTime, defaultTokenLifeTime))
	if err != nil || lifeTime <= 0 {
		return 0, step.Permanent("InvalidSpec",
			"spec.tokenLifeTime is %q: use a positive duration in h, m or s, such as 24h", c.Spec.TokenLifeTime)
	}
	return lifeTime, nil
}

// BootstrapSuffix follows the Cluster's name in that of its bootstrap token's Secret.
const BootstrapSuffix = "-bootstrap-token"

// BootstrapSecret returns the Secret for the Cluster's bootstrap token, without a value.
func BootstrapSecret(c *v1alpha1.Cluster, namespace string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: c.Name + BootstrapSuffix, Namespace: namespace}}
}

// NewBootstrapSecret returns the BootstrapSecret with a new token, in the format that Lieutenant's agents expect.
func NewBootstrapSecret(c *v1alpha1.Cluster, namespace string) *corev1.Secret {
	random := make([]byte, 16)
	rand.Read(random)
	secret := BootstrapSecret(c, namespace)
	secret.Immutable = new(true)
	secret.Data = map[string][]byte{TokenKey: base64.URLEncoding.AppendEncode(nil, random)}
	return secret
}

// BootstrapTokenAt returns the state of an issued token; stored says whether its Secret still exists. A change of
// tokenLifeTime moves the expiry of a valid token, but nothing revives an expired one.
func BootstrapTokenAt(
	now time.Time, reported *v1alpha1.BootstrapToken, issued time.Time, lifeTime time.Duration, stored bool,
) v1alpha1.BootstrapToken {
	if reported != nil && (!stored || !reported.TokenValid || !now.Before(reported.ValidUntil.Time)) {
		return v1alpha1.BootstrapToken{ValidUntil: reported.ValidUntil}
	}
	validUntil := issued.Add(lifeTime).Truncate(time.Second)
	return v1alpha1.BootstrapToken{ValidUntil: metav1.NewTime(validUntil), TokenValid: stored && now.Before(validUntil)}
}

// IsBootstrapTokenDue reports whether the Cluster's bootstrap token is expired or spent, and has yet to be revoked.
func IsBootstrapTokenDue(c *v1alpha1.Cluster, now time.Time) bool {
	due, isDue := BootstrapTokenDue(c)
	return isDue && !now.Before(due)
}

// BootstrapTokenDue returns when the Cluster's bootstrap token must be revoked, if it ever must.
func BootstrapTokenDue(c *v1alpha1.Cluster) (time.Time, bool) {
	token := c.Status.BootstrapToken
	switch {
	case token == nil || token.SecretRef == nil:
		return time.Time{}, false
	case token.TokenValid:
		return token.ValidUntil.Time, true
	}
	// The service that redeemed the token has marked it as spent, so it is due already.
	return c.CreationTimestamp.Time, true
}
