package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
)

func TestBadInputStallsWithCauseAndCure(t *testing.T) {
	t.Parallel()
	credentials := func(changes map[string]string) func(*scene) option {
		return func(s *scene) option { return withSecret(s.Credentials("bad", changes)) }
	}
	template := func(edit func(*v1alpha1.GitRepoTemplate)) func(*scene) option {
		return func(*scene) option { return func(c *v1alpha1.Cluster) { edit(c.Spec.GitRepoTemplate) } }
	}
	for name, bad := range map[string]struct {
		input        func(*scene) option
		reason, says string
	}{
		"no endpoint":  {credentials(map[string]string{"endpoint": ""}), "InvalidCredentials", `the key "endpoint" of Secret pawl-system/bad-api\d+ is missing or empty: add it`},
		"no token":     {credentials(map[string]string{"token": ""}), "InvalidCredentials", `the key "token" of Secret .* is missing or empty: add it`},
		"unknown type": {credentials(map[string]string{"type": "svn"}), "InvalidCredentials", `the key "type" of Secret .* must be gitea`},
		"no repoName":  {template(func(t *v1alpha1.GitRepoTemplate) { t.RepoName = "" }), "InvalidSpec", "needs apiSecretRef, path and repoName"},
		"wrong token":  {credentials(map[string]string{"token": "0123456789abcdef0123456789abcdef01234567"}), "GitHostDenied", "does not accept the token in Secret .*: replace it"},
		"keys swapped": {credentials(map[string]string{"endpoint": env.GiteaToken()}), "InvalidCredentials", "is not a URL: write it as in"},
		"namespace": {
			template(func(t *v1alpha1.GitRepoTemplate) { t.APISecretRef.Namespace = "kube-system" }), "InvalidSpec", "add its namespace to --secret-namespaces",
		},
		"no organisation": {template(func(t *v1alpha1.GitRepoTemplate) { t.Path = "absent" }), "GitHostRefused", `no organisation "absent".*correct the repo's path`},
		"nested group":    {template(func(t *v1alpha1.GitRepoTemplate) { t.Path = "a/b" }), "Unsupported", "Gitea has no nested groups"},
		"reserved name":   {template(func(t *v1alpha1.GitRepoTemplate) { t.RepoName = "x.wiki" }), "InvalidSpec", "Choose another repoName"},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			c := s.Cluster("c", bad.input(s), deleting)
			assert.Regexp(t, bad.says, s.await(c, bad.reason))
			assert.True(t, meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionStalled))
			s.awaitRun(id(c), enums.WORKFLOW_EXECUTION_STATUS_FAILED)
			// Bad input that made nothing is no obstacle to deleting the Cluster.
			s.deleteAndWait(c)
		})
	}
}

func TestMendingTheSecretWakesTheCluster(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("c", withSecret(s.Uniq("late-api")))
	assert.Contains(t, s.await(c, "SecretNotFound"),
		"Secret pawl-system/"+s.Uniq("late-api")+" does not exist: create it with the keys type, endpoint and token")

	credentials := s.Credentials("late", map[string]string{"token": ""})
	s.await(c, "InvalidCredentials")
	s.Patch(secret(credentials), `{"stringData": {"token": %q}}`, env.GiteaToken())
	s.awaitReady(c)
	require.NotNil(t, s.Repo(c.Name))
}

func TestRefusedFinalizerShowsOnTheObject(t *testing.T) {
	s := parallel(t)
	c := s.Draft("c", noRepo)
	policy := fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [pawl.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [clusters], resourceNames: [%[1]s]}]
  validations: [{expression: "!has(object.metadata.finalizers)", message: no finalizers here, reason: Forbidden}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, c.Name)
	require.Zero(t, s.command(policy, "kubectl", "apply", "-f", "-").code)
	s.eventually(func(t *assert.CollectT) {
		probe := c.DeepCopy()
		probe.Finalizers = []string{v1alpha1.Finalizer}
		require.ErrorContains(t, env.kube.Create(s.Ctx, probe, client.DryRunAll), "no finalizers here")
	})

	s.Create(c)
	assert.Contains(t, s.await(c, "KubernetesDenied"), "no finalizers here")
	require.Zero(t, s.command(policy, "kubectl", "delete", "-f", "-").code)
	s.awaitReady(c)
}
