package e2e

import (
	"encoding/json"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/archive"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/stack"
)

func protecting(c *v1alpha1.Cluster) {
	c.Annotations = map[string]string{v1alpha1.AnnotationProtectedDelete: "true"}
}

// valuables is what such a Cluster has that no manifest could bring back.
type valuables struct {
	data        valuableData
	credentials valuableCredentials
}

type valuableData struct {
	repoID   int64
	password any
}

type valuableCredentials struct {
	token, bootstrapToken, privateKey, keyInRepo string
}

// valuablesOf also checks that the repo is in use, and that Vault has the token.
func (s *scene) valuablesOf(c *v1alpha1.Cluster) valuables {
	s.Helper()
	repo, keys, token := s.Repo(c.Name), s.deployKeysOf(c), s.SecretValue(c.Name, "token")
	require.False(s, repo.Archived, c.Name)
	require.Len(s, keys, 1, c.Name)
	require.Equal(s, token, s.Stored(vaultPath(c, "steward")).Data["token"], c.Name)
	password := s.Stored(vaultPath(c, "backup")).Data["password"]
	require.NotEmpty(s, password, c.Name)
	return valuables{
		valuableData{repo.ID, password},
		valuableCredentials{
			token,
			s.SecretValue(c.Name+"-bootstrap-token", "token"),
			s.SecretValue(c.Name+"-deploy-key-agent", "privateKey"),
			keys[0].Key,
		},
	}
}

func (s *scene) deployKeysOf(c *v1alpha1.Cluster) []*gitea.DeployKey {
	s.Helper()
	keys, _, err := s.Gitea().ListDeployKeys(stack.GiteaOrg, c.Name, gitea.ListDeployKeysOptions{})
	require.NoError(s, err)
	return keys
}

// readAsAgent reads a Cluster as its agent does.
func (s *scene) readAsAgent(c *v1alpha1.Cluster, token string) error {
	config, err := env.RESTConfig()
	require.NoError(s, err)
	config = rest.AnonymousClientConfig(config)
	config.BearerToken = token
	agent, err := client.New(config, client.Options{Scheme: env.kube.Scheme(), Mapper: env.kube.RESTMapper()})
	require.NoError(s, err)
	return agent.Get(s.Ctx, client.ObjectKeyFromObject(c), &v1alpha1.Cluster{})
}

// The API server remembers its answer about a token for 10 seconds.
func (s *scene) awaitTokenWorks(c *v1alpha1.Cluster, token string) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) { require.NoError(t, s.readAsAgent(c, token), c.Name) })
}

func (s *scene) awaitTokenRefused(c *v1alpha1.Cluster, token string) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		err := s.readAsAgent(c, token)
		require.True(t, apierrors.IsUnauthorized(err), "%s: %v", c.Name, err)
	})
}

func archiveOf(c *v1alpha1.Cluster) *corev1.Secret {
	return secret(archive.HeadName(object.Cluster.Ref("", c.Name), c.Spec.TenantRef.Name))
}

func backupOf(c *v1alpha1.Cluster) *corev1.Secret {
	return secret(archive.BackupName(object.Cluster.Ref("", c.Name)))
}

// awaitNothingLeftOf looks at all that bears an owner's mark in the system namespace, archives included.
func (s *scene) awaitNothingLeftOf(c *v1alpha1.Cluster) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		owners := strings.Fields(s.must("kubectl", "get", "secrets,configmaps,serviceaccounts", "-n", namespace,
			`-o=jsonpath={.items[*].metadata.annotations.pawl\.dev/owner}`))
		require.NotEmpty(t, owners)
		require.NotContains(t, owners, id(c))
	})
}

// ageArchive moves a time that an archive has noted into the past, as the tests cannot move the clock.
func (s *scene) ageArchive(c *v1alpha1.Cluster, annotation string) {
	s.Helper()
	s.Patch(archiveOf(c), `{"metadata": {"annotations": {%q: %q}}}`, annotation,
		time.Now().Add(-time.Minute).UTC().Format(time.RFC3339))
}

// kubectlWith runs a kubectl command on the manifest of a Cluster.
func (s *scene) kubectlWith(c *v1alpha1.Cluster, args ...string) {
	s.Helper()
	c.APIVersion, c.Kind = v1alpha1.GroupVersion.String(), object.Cluster.Name
	o := s.command(asJSON(s, c), "kubectl", append(args, "-f", "-")...)
	require.Zero(s, o.code, o.stderr)
}

func asJSON(t require.TestingT, value any) string {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

// expireSoon lets the bootstrap token end in two seconds, as the tests cannot move the clock.
func (s *scene) expireSoon(c *v1alpha1.Cluster) {
	s.Helper()
	patch := `{"status": {"bootstrapToken": {"validUntil": "` + time.Now().
		Add(2*time.Second).
		UTC().
		Format(time.RFC3339) +
		`"}}}`
	s.must("kubectl", "patch", id(c), "--subresource=status", "--type=merge", "-p", patch)
}
