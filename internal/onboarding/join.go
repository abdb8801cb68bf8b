package onboarding

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// The account that `pawl join` makes in a workload cluster. It has a namespace to itself, because the right to make
// its own tokens is the right to make those of any account beside it.
const (
	JoinNamespace = "pawl-join"
	JoinAccount   = "pawl"
)

// The annotations with which the API and a Cluster's run hand over a join.
const (
	// AnnotationRedeemedBy is on a bootstrap token's Secret. Writing it decides among the requests that race.
	AnnotationRedeemedBy = "pawl.dev/redeemed-by"
	// AnnotationJoin is on a kubeconfig's Secret. It is a hash that identifies the join if that runs again.
	AnnotationJoin = "pawl.dev/join"
	// AnnotationOldTokens is on a kubeconfig's Secret until the account's other tokens are revoked.
	AnnotationOldTokens = "pawl.dev/old-tokens"
)

// JoinRequest is what `pawl join` sends to the API, with the bootstrap token as its bearer token.
type JoinRequest struct {
	kubeconfig.Endpoint
	// ClusterUID is that of the namespace kube-system.
	ClusterUID string `json:"clusterUID"`
	// Token is the account's. A check has none.
	Token string `json:"token,omitempty"`
}

// JoinReply is the API's answer to a JoinRequest.
type JoinReply struct {
	Cluster string `json:"cluster"`
	// Joined is set once the bootstrap token has been spent on this cluster.
	Joined bool `json:"joined"`
}

// JoinObjects returns what a join makes in the workload cluster, in order. Whatever the role, the account may read
// kube-system, by which Pawl knows the cluster, and replace its own token.
func JoinObjects(clusterRole string) []client.Object {
	account := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: JoinAccount, Namespace: JoinNamespace}}
	role := func(kind, name string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
	}
	identify := metav1.ObjectMeta{Name: "pawl:join:identify"}
	rotate := metav1.ObjectMeta{Name: "pawl:join:rotate", Namespace: JoinNamespace}
	return []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: JoinNamespace}},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: JoinAccount, Namespace: JoinNamespace}},
		&rbacv1.Role{ObjectMeta: rotate, Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get", "list", "create", "delete"},
		}}},
		&rbacv1.RoleBinding{ObjectMeta: rotate, RoleRef: role("Role", rotate.Name), Subjects: account},
		&rbacv1.ClusterRole{ObjectMeta: identify, Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"get", "watch"},
			ResourceNames: []string{metav1.NamespaceSystem},
		}}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: identify,
			RoleRef:    role("ClusterRole", identify.Name),
			Subjects:   account,
		},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{
				Name: "pawl:join",
			},
			RoleRef:  role("ClusterRole", clusterRole),
			Subjects: account,
		},
	}
}

// JoinTokenSecret returns the Secret that Kubernetes fills with a token of the account. The same occasion gives the
// same Secret, so a retry makes no second token.
func JoinTokenSecret(occasion ...string) *corev1.Secret {
	return &corev1.Secret{Type: corev1.SecretTypeServiceAccountToken, ObjectMeta: metav1.ObjectMeta{
		Name: JoinAccount + "-token-" + text.Hash(occasion...), Namespace: JoinNamespace,
		Annotations: map[string]string{corev1.ServiceAccountNameKey: JoinAccount},
	}}
}

// KubeConfigSecret returns the Secret for a Cluster's kubeconfig, without a value.
func KubeConfigSecret(c *v1alpha1.Cluster, namespace string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: string(kubeconfig.Of(c.Name)), Namespace: namespace}}
}

// IsJoined reports whether a join of this Cluster has made the Secret. Pawl only reads any other kubeconfig.
func IsJoined(c *v1alpha1.Cluster, secret metav1.Object) bool {
	return object.OwnerOf(secret) == object.Cluster.RefTo(c).ID() && secret.GetAnnotations()[AnnotationJoin] != ""
}

// SetJoinToken puts a kubeconfig with a new token in its Secret. The token answers the Cluster's latest rotation.
func SetJoinToken(secret *corev1.Secret, c *v1alpha1.Cluster, endpoint kubeconfig.Endpoint, token string) error {
	file, err := endpoint.Write(c.Name, token)
	secret.Data = map[string][]byte{kubeconfig.DefaultKey: file}
	object.MarkRotated(secret, object.RotationRequest(c))
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, AnnotationOldTokens, "valid")
	return err
}
