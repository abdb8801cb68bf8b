package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/test/stack"
)

// The least that Commodore can compile: global defaults with one component, which renders one ConfigMap.
const (
	globalDefaults = `
classes: ["${cluster:tenant}.${cluster:name}"]
applications: [hello]
parameters:
  components: {hello: {url: COMPONENT, version: main}}
  kapitan: {secrets: {vaultkv: {auth: token, engine: kv-v2, mount: kv}}}
`
	componentClass = `
parameters:
  kapitan:
    compile: [{input_paths: ["${_base_directory}/main.jsonnet"], input_type: jsonnet, output_path: hello/}]
`
	componentCode = `
local p = (import 'lib/kapitan.libjsonnet').inventory().parameters;
{configmap: {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'hello'},
  data: {text: '%s of %s on %s has Kubernetes 1.%s' % [p.cluster.name, p.cluster.tenant, p.facts.cloud, p.dynamic_facts.kubernetesVersion.minor]}}}
`
)

func TestCommodoreListsTheFleetAndCompilesACatalog(t *testing.T) {
	a := parallel(t).startAPI("a")
	component := a.repoWith("hello", map[string]string{
		"class/defaults.yml": "parameters: {hello: {}}",
		"class/hello.yml":    componentClass,
		"main.jsonnet":       componentCode,
	})
	global := a.repoWith(
		"global",
		map[string]string{"commodore.yml": strings.Replace(globalDefaults, "COMPONENT", component, 1)},
	)
	owner := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: a.Tenant}}
	a.Set(owner, `{gitRepoTemplate: {`+onGitea+`}, globalGitRepoURL: "`+global+`"}`)
	c := a.Cluster("c", withSecret(a.credentialsWithHostKeys(env.GiteaURL())), func(c *v1alpha1.Cluster) {
		c.Spec.Facts = map[string]string{"cloud": "aws", "distribution": "k3s"}
	})
	bare := a.Cluster("bare", noRepo)
	agent, _ := a.installSteward(c)
	require.NoError(t, agent.Report(a.Ctx))
	a.awaitReady(c, bare)
	a.must("pawl", "replay", "tenant/"+a.Tenant)

	home := t.TempDir()
	private, public := keyring.SSHKey(false)
	_, _, err := a.Gitea().CreatePublicKey(gitea.CreateKeyOption{Title: a.Tenant, Key: public})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(home, "key"), []byte(private), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(home, "hosts"), []byte(c.Status.GitHostKeys), 0o600))
	commodore := func(token string, args ...string) string {
		cmd := env.Command(a.Ctx, stack.Commodore, args...)
		cmd.Dir, cmd.Env = t.TempDir(), append(
			cmd.Env,
			"HOME="+home,
			"COMMODORE_API_URL="+a.url,
			"COMMODORE_API_TOKEN="+token,
			"PATH="+filepath.Dir(
				env.Program(stack.JsonnetBundler),
			)+":"+filepath.Dir(
				env.Program("git"),
			)+":"+os.Getenv(
				"PATH",
			),
			"GIT_SSH_COMMAND=ssh -F /dev/null -o IdentitiesOnly=yes -i "+home+"/key -o UserKnownHostsFile="+home+"/hosts",
			"GIT_AUTHOR_NAME=CI",
			"GIT_AUTHOR_EMAIL=ci@example.com",
			"GIT_COMMITTER_NAME=CI",
			"GIT_COMMITTER_EMAIL=ci@example.com",
		)
		printed, err := cmd.CombinedOutput()
		require.NoError(t, err, "`make commodore` installs it\n%s", printed)
		return string(printed)
	}

	listed := commodore(a.adminToken(), "catalog", "list", "--tenant", a.Tenant, "--out", "pretty")
	assert.Regexp(t, `(?s)`+bare.Name+`.*`+c.Name+`.*`+a.Tenant, listed)

	commodore(a.SecretValue(a.Tenant, "token"), "catalog", "compile", c.Name, "--push", "--processes=1")
	a.eventually(func(t *assert.CollectT) { // Gitea takes note of a push in the background.
		manifest, _, err := a.Gitea().GetFile(stack.GiteaOrg, c.Name, "", "manifests/hello/configmap.yaml")
		require.NoError(t, err)
		require.Contains(t, string(manifest), c.Name+" of "+a.Tenant+" on aws has Kubernetes 1.34")
	})
	require.True(t, a.Exists(c))
	require.NotNil(t, c.Status.CompileMeta)
	assert.Contains(t, asJSON(t, c.Status.CompileMeta), component)
	require.NoError(t, agent.Report(a.Ctx), "Steward decodes what Commodore has posted")
	a.checkRepliesAgainstOpenAPI()
}

// repoWith creates a repo that is not Pawl's, and returns its SSH URL.
func (s *scene) repoWith(stem string, files map[string]string) string {
	repo := s.StrangersRepo(s.Uniq(stem))
	for path, content := range files {
		_, _, err := s.Gitea().CreateFile(stack.GiteaOrg, repo.Name, path,
			gitea.CreateFileOptions{Content: base64.StdEncoding.EncodeToString([]byte(content))})
		require.NoError(s, err)
	}
	return repo.SSHURL
}
