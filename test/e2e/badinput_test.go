package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
)

func TestSchemaRefusesWithCauseAndCure(t *testing.T) {
	s := parallel(t)
	repo := func(path, name string) string {
		return fmt.Sprintf(
			"tenantRef: {name: t}, gitRepoTemplate: {apiSecretRef: {name: gitea}, path: %q, repoName: %q}", path, name)
	}
	apply := func(name, spec string) outcome {
		manifest := fmt.Sprintf("{apiVersion: pawl.dev/v1alpha1, kind: Cluster, metadata: {name: %s}, spec: {%s}}",
			name, spec)
		return s.command("# YAML\n"+manifest, "kubectl", "create", "--dry-run=server", "-f", "-")
	}
	for spec, says := range map[string]string{
		"displayName: no tenant":                                  "spec.tenantRef: Required value",
		"tenantRef: {name: ../other}":                             "becomes part of a Vault path: use lower-case letters",
		"tenantRef: {name: a/b}":                                  "becomes part of a Vault path",
		"tenantRef: {name: ''}":                                   "becomes part of a Vault path",
		"tenantRef: {name: t}, tokenLifeTime: 7d":                 "for 7 days write 168h",
		"tenantRef: {name: t}, tokenLifeTime: '24'":               "must be a positive duration",
		"tenantRef: {name: t}, tokenLifeTime: 0s":                 "must be a positive duration",
		"tenantRef: {name: t}, tokenLifeTime: -1h":                "must be a positive duration",
		"tenantRef: {name: t}, tokenLifeTime: 99999999999h":       "must be a positive duration",
		"tenantRef: {name: t}, deletionPolicy: archive":           `supported values: "Archive", "Delete", "Retain"`,
		"tenantRef: {name: t}, gitRepoURL: 'https://u:p@h/r'":     "must not hold a password or token",
		"tenantRef: {name: t}, gitRepoURL: 'HTTPS://token@h/r'":   "must not hold a password or token",
		"tenantRef: {name: t}, gitRepoURL: 'https://h/r?token=t'": "must not hold a password or token",
		repo("catalogs", "my repo"):                               "is not a valid repo name: use only up to 100 letters",
		repo("catalogs", "../x"):                                  "is not a valid repo name",
		repo("catalogs", "x.git"):                                 "leave out the ending .git",
		repo("../admin", "x"):                                     "must name an organisation, group or user",
		repo("catalogs/", "x"):                                    "must name an organisation, group or user",
	} {
		assert.Contains(t, apply("c", spec).stderr, says, spec)
	}
	assert.Contains(t, apply(strings.Repeat("c", 64), "tenantRef: {name: t}").stderr, "shorten it to 63 characters")
	for _, spec := range []string{repo("a/b.c", "My_repo-1.x"), "tenantRef: {name: t.x}, tokenLifeTime: 1h30m", "tenantRef: {name: t}, gitRepoURL: 'ssh://git@h:22/r.git'"} {
		assert.Empty(t, apply(strings.Repeat("c", 63), spec).stderr, spec)
	}

	c := s.cluster("c", noRepo)
	assert.Contains(t,
		s.command(
			"",
			"kubectl",
			"patch",
			id(c),
			"--type=merge",
			"-p",
			`{"spec": {"tenantRef": {"name": "other"}}}`,
		).stderr,
		"tenantRef cannot change")
}

func TestBadInputStallsWithCauseAndCure(t *testing.T) {
	t.Parallel()
	credentials := func(changes map[string]string) func(*scene) option {
		return func(s *scene) option { return withSecret(s.credentials("bad", changes)) }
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
			c := s.cluster("c", bad.input(s), deleting)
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
	c := s.cluster("c", withSecret(s.name("late-api")))
	assert.Contains(t, s.await(c, "SecretNotFound"),
		"Secret pawl-system/"+s.name("late-api")+" does not exist: create it with the keys type, endpoint and token")

	credentials := s.credentials("late", map[string]string{"token": ""})
	s.await(c, "InvalidCredentials")
	s.patch(secret(credentials), `{"stringData": {"token": %q}}`, env.GiteaToken())
	s.awaitReady(c)
	require.NotNil(t, s.repo(c.Name))
}

func TestRefusedFinalizerShowsOnTheObject(t *testing.T) {
	s := parallel(t)
	c := s.draft("c", noRepo)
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
		require.ErrorContains(t, env.kube.Create(s.ctx, probe, client.DryRunAll), "no finalizers here")
	})

	s.create(c)
	assert.Contains(t, s.await(c, "KubernetesDenied"), "no finalizers here")
	require.Zero(t, s.command(policy, "kubectl", "delete", "-f", "-").code)
	s.awaitReady(c)
}
