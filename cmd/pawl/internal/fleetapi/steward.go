package fleetapi

import (
	"crypto/rand"
	"net/http"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/onboarding"
)

// DefaultStewardImage is the release whose protocol the fake in the tests follows.
const DefaultStewardImage = "docker.io/projectsyn/steward:v0.13.0"

const steward, stewardNamespace = "steward", "syn"

// installSteward redeems a bootstrap token for the manifests of the agent, with the Cluster's own token in them.
func (s *Server) installSteward(c *call) (reply, error) {
	// A shell leaves the token's padding alone, but a file gives it a line break.
	token := strings.TrimSpace(c.URL.Query().Get("token"))
	switch {
	case c.Method != http.MethodGet:
		return reply{}, refuse(http.StatusMethodNotAllowed, "only a GET redeems the token")
	case token == "":
		return reply{}, refuse(http.StatusBadRequest, "the query needs a token")
	}
	g, err := s.findGrant(c.Context(), token)
	if err != nil {
		return reply{}, err
	}
	ref := object.Ref{Kind: "Secret", Namespace: s.SystemNamespace, Name: g.cluster.Name}
	account, err := kube.Read(c.Context(), s.own, ref, &corev1.Secret{})
	if err != nil {
		return reply{}, err
	}
	// During a rotation, the Secret may still have the token that is about to end.
	if account == nil || object.OwnerOf(account) != object.Cluster.RefTo(g.cluster).ID() ||
		len(account.Data[corev1.ServiceAccountTokenKey]) == 0 ||
		object.RotationRequest(g.cluster) != "" &&
			object.RotationRequest(account) != object.RotationRequest(g.cluster) {
		return reply{}, refuse(http.StatusServiceUnavailable,
			"the token is not spent, but the account of Cluster %s has no token yet: try again", g.cluster.Name)
	}
	if err := s.claim(c.Context(), g, steward+"/"+rand.Text()); err != nil {
		return reply{}, err
	}
	s.markSpent(c.Context(), g, "Steward")
	items := s.stewardObjects(g.cluster.Name, string(account.Data[corev1.ServiceAccountTokenKey]))
	return reply{http.StatusOK, map[string]any{"apiVersion": "v1", "kind": "List", "items": items}}, nil
}

func stewardLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": steward, object.LabelManagedBy: stewardNamespace}
}

func (s *Server) stewardObjects(cluster, token string) []any {
	typed := func(version, kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: version, Kind: kind} }
	named := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: stewardLabels()}
	}
	all, rbac, own := []string{"*"}, rbacv1.SchemeGroupVersion.String(), named(stewardNamespace, steward)
	return []any{
		corev1.Namespace{TypeMeta: typed("v1", "Namespace"), ObjectMeta: named("", stewardNamespace)},
		rbacv1.ClusterRole{
			TypeMeta:   typed(rbac, "ClusterRole"),
			ObjectMeta: named("", "syn-admin"),
			Rules: []rbacv1.PolicyRule{
				{APIGroups: all, Resources: all, Verbs: all},
				{NonResourceURLs: all, Verbs: all},
			},
		},
		rbacv1.ClusterRoleBinding{
			TypeMeta: typed(rbac, "ClusterRoleBinding"), ObjectMeta: named("", "syn-steward"),
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "syn-admin"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: stewardNamespace, Name: steward}},
		},
		corev1.ServiceAccount{TypeMeta: typed("v1", "ServiceAccount"), ObjectMeta: own},
		appsv1.Deployment{TypeMeta: typed("apps/v1", "Deployment"), ObjectMeta: own, Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: stewardLabels()},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: stewardLabels()},
				Spec: corev1.PodSpec{
					ServiceAccountName: steward, SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true)},
					Containers: []corev1.Container{s.stewardContainer(cluster)},
				},
			},
		}},
		corev1.Secret{
			TypeMeta: typed("v1", "Secret"), ObjectMeta: own, StringData: map[string]string{onboarding.TokenKey: token},
		},
	}
}

func (s *Server) stewardContainer(cluster string) corev1.Container {
	amounts := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)}
	}
	token := &corev1.SecretKeySelector{Key: onboarding.TokenKey}
	token.Name = steward
	namespace := &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}
	return corev1.Container{
		Name: steward, Image: s.StewardImage, ImagePullPolicy: corev1.PullAlways,
		Resources: corev1.ResourceRequirements{Requests: amounts("100m", "32Mi"), Limits: amounts("200m", "64Mi")},
		Env: []corev1.EnvVar{
			{Name: "STEWARD_API", Value: strings.TrimRight(s.PublicURL.String(), "/")},
			{Name: "STEWARD_CLUSTER_ID", Value: cluster},
			{Name: "STEWARD_TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: token}},
			{Name: "STEWARD_NAMESPACE", ValueFrom: &corev1.EnvVarSource{FieldRef: namespace}},
		},
	}
}
