package onboarding

import (
	"crypto/rand"
	"encoding/base64"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// VaultTokenSecret names the Vault secret, in the Cluster's folder, that holds the token for the agent Steward.
const VaultTokenSecret = "steward"

// TenantRef returns the name of the Cluster's Tenant.
func TenantRef(c *v1alpha1.Cluster) object.Ref { return object.Tenant.Ref("", c.Spec.TenantRef.Name) }

const defaultTokenLifeTime = 24 * time.Hour

// TokenLifeTime returns how long the Cluster's bootstrap token lasts.
func TokenLifeTime(c *v1alpha1.Cluster) (time.Duration, error) {
	if c.Spec.TokenLifeTime == "" {
		return defaultTokenLifeTime, nil
	}
	lifeTime, err := time.ParseDuration(c.Spec.TokenLifeTime)
	if err != nil || lifeTime <= 0 {
		return 0, step.Permanent("InvalidSpec",
			"spec.tokenLifeTime is %q: use a positive duration in h, m or s, such as 24h", c.Spec.TokenLifeTime)
	}
	return lifeTime, nil
}

// BootstrapSecret returns the Secret for the Cluster's bootstrap token, without a value.
func BootstrapSecret(c *v1alpha1.Cluster, namespace string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: c.Name + "-bootstrap-token", Namespace: namespace}}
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
