package e2e

import (
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/test/stack"
)

func TestPlanShowsProblemsBesideTheRest(t *testing.T) {
	r := rehearse(parallel(t))
	repo := func(name, repoName, secret string) string {
		return "{apiVersion: pawl.dev/v1alpha1, kind: GitRepo, metadata: {name: TENANT-" + name + "}, spec: {path: catalogs, repoName: " + repoName + ", apiSecretRef: {name: " + secret + "}}}\n---\n"
	}
	o := r.plan(repo("good", "TENANT-same", "gitea") + repo(
		"rival",
		"TENANT-same",
		"gitea",
	) + repo("lost", "TENANT-lost", "absent") + repo("good", "twice", "gitea") + `
{apiVersion: pawl.dev/v1alpha1, kind: Cluster, metadata: {name: TENANT-early}, spec: {tenantRef: {name: TENANT}}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: TENANT-typo}, spec: {displayNam: x}}
---
{apiVersion: pawl.dev/v1alpha1, kind: Synapse, metadata: {name: chat, namespace: TENANT-absent}, spec: {homeserver: {values: {serverName: a.test}}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: TENANT-bad}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: a-value-that-is-refused}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: TENANT-foreign}}
---
{apiVersion: example.test/v1, kind: Unserved, metadata: {name: u}}
`)
	t.Log("\n" + o.stdout)
	assert.Equal(t, 6, o.code)
	assert.Empty(t, o.stderr)
	r.shows(o.stdout, "+ create repo catalogs/TENANT-same",
		"error: GitRepo TENANT-good would create repo catalogs/TENANT-same too",
		"error: Secret pawl-system/absent does not exist", "error: it is in the files twice",
		"would wait: Tenant TENANT does not exist", `unknown field "spec.displayNam"`,
		`namespaces "TENANT-absent" not found`, "error: the API server answered Invalid for data[.dockerconfigjson]",
		"Skipped ServiceAccount default/TENANT-foreign", "Skipped Unserved.example.test u", "7 problems")
	assert.NotContains(t, o.stdout, "a-value-that-is-refused")
	assert.NotContains(t, o.stdout, "\x1b", "a pipe gets no colour")

	good := repo("good", "TENANT-same", "gitea")
	for _, refusal := range []struct {
		manifest string
		args     []string
		code     int
		says     string
	}{
		{args: []string{"cluster/" + r.NS("absent")}, code: 4, says: "does not exist"},
		{args: []string{"clutser/c"}, code: 2, says: `unknown kind "clutser"`},
		{manifest: "kind: [", code: 2, says: "standard input: document 1"},
		{manifest: good, args: []string{"--system-namespace=default"}, code: 3, says: "run `pawl install`"},
		{manifest: good, args: []string{"--task-queue=nobody"}, code: 3, says: `no worker polls the task queue "nobody"`},
		{manifest: good, args: []string{"--as=nobody"}, code: 6, says: `User "nobody" cannot get`},
	} {
		o := r.plan(refusal.manifest, refusal.args...)
		assert.Equal(t, refusal.code, o.code, "%v: %s", refusal.args, o.stderr)
		assert.Contains(t, o.stdout+o.stderr, refusal.says)
	}
}

func TestPlanRepeatsNoValueThatIsRefused(t *testing.T) {
	r := rehearse(parallel(t))
	const value = "a-value-in-a-refused-object"
	const resource = `{apiVersion: pawl.dev/v1alpha1, kind: GlobalTenantResource, metadata: {name: TENANT},
  spec: {suspend: false, tenantSelector: {matchLabels: {scene: TENANT}}, additionalResources: {items: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: ` + value + `}}]}}}`
	const input = `{apiVersion: v1, kind: ConfigMap, metadata: {name: TENANT, namespace: default}, data: {pin: "73914682"}}`
	r.kubectlMust(resource, "apply")
	t.Cleanup(func() { r.kubectlMust(resource, "delete") })
	r.kubectlMust(input, "apply", "--server-side")

	for says, manifest := range map[string]string{
		`error: strict decoding error: unknown field "spec.suspnd"`: r.edited(resource, "suspend", "suspnd"),
		"must not hold a password or token":                         `{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: TENANT}, spec: {gitRepoURL: "https://me:` + value + `@host/x"}}`,
		".data.pin: expected string":                                r.edited(input, `"73914682"`, "73914682"),
	} {
		o := r.plan(manifest)
		assert.Equal(t, 6, o.code, o.stderr)
		assert.Contains(t, o.stdout, says)
		assert.NotRegexp(t, value+"|73914682", o.stdout)
	}
}

func TestPlanShowsWhatAHeldTeardownWouldDo(t *testing.T) {
	s := parallel(t)
	c := s.Cluster("held")
	s.awaitReady(c)
	object.MarkTeardown(c, false)
	s.Patch(c, `{"metadata": {"annotations": {%q: %q}}}`, v1alpha1.AnnotationTeardown,
		c.Annotations[v1alpha1.AnnotationTeardown])
	s.Delete(c)
	s.await(c, "TeardownHeld")

	o := s.tryPawl("plan", "--delete", id(c))
	assert.Equal(t, 1, o.code, o.stdout+o.stderr)
	assert.Contains(t, o.stdout, "- delete ClusterRoleBinding pawl:cluster:"+c.Name)
	assert.Contains(t, o.stdout, "note: the teardown is held back")
	s.must("pawl", "confirm", id(c))
	s.awaitGone(c)
}

func TestPlanForetellsAdoptionsReplacementsAndDenials(t *testing.T) {
	r := rehearse(parallel(t))
	_, _, err := r.Gitea().
		CreateOrgRepo(stack.GiteaOrg, gitea.CreateRepoOption{Name: r.Tenant, AutoInit: true, Readme: "Default"})
	require.NoError(t, err)
	r.Namespace("a")
	tenant := `{apiVersion: pawl.dev/v1alpha1, kind: Tenant, metadata: {name: TENANT}, spec: {displayName: Goes, creationPolicy: Adopt,
  gitRepoTemplate: {apiSecretRef: {name: gitea}, path: catalogs, repoName: TENANT, displayName: Taken, templateFiles: {README.md: "is there"}},
  additionalResources: {onImmutableChange: Recreate, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {a: one}}]}}}`
	asFlux := func() { r.kubectlMust(tenant, "apply", "--server-side", "--field-manager=flux") }
	r.shows(r.check(tenant, nil, asFlux), "~ update repo catalogs/TENANT (adopted)")

	tenant = r.edited(tenant, "displayName: Goes, ", "", "a: one", "a: two")
	r.shows(r.check(tenant, nil, asFlux), "-   displayName: Goes", "~ update ConfigMap TENANT-a/fixed (recreated)",
		"+   a: two")

	o := r.plan(r.edited(tenant, "onImmutableChange: Recreate, ", "", "a: two", "a: three") + `
---
{apiVersion: pawl.dev/v1alpha1, kind: TenantResource, metadata: {name: r, namespace: TENANT-a}, spec: {additionalResources: {items: [{apiVersion: v1, kind: ConfigMap}]}}}`)
	assert.Equal(t, 6, o.code)
	r.shows(o.stdout, "field is immutable", "error: system:serviceaccount:TENANT-a:default may not")
}
