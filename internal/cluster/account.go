package cluster

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
)

// ServiceAccount returns the account with which the cluster's agent signs in.
func ServiceAccount(c *v1alpha1.Cluster, namespace string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: c.Name, Namespace: namespace}}
}

// TokenSecret returns the Secret that Kubernetes fills with the account's token.
func TokenSecret(c *v1alpha1.Cluster, namespace string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: c.Name, Namespace: namespace,
			Annotations: map[string]string{corev1.ServiceAccountNameKey: c.Name},
		},
		Type: corev1.SecretTypeServiceAccountToken,
	}
}

// Role returns the account's rights: to read its own Cluster and to write that Cluster's status.
// The admission policy in deploy/policies narrows the second to facts and compileMeta.
func Role(c *v1alpha1.Cluster) *rbacv1.ClusterRole {
	rule := func(resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{
			APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{resource},
			ResourceNames: []string{c.Name}, Verbs: verbs,
		}
	}
	return &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: roleName(c)},
		Rules:      []rbacv1.PolicyRule{rule("clusters", "get"), rule("clusters/status", "get", "update", "patch")},
	}
}

// RoleBinding returns the binding that gives the account its Role.
func RoleBinding(c *v1alpha1.Cluster, namespace string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: roleName(c)},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: roleName(c)},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: c.Name, Namespace: namespace}},
	}
}

func roleName(c *v1alpha1.Cluster) string { return "pawl:cluster:" + c.Name }
